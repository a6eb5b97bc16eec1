"""The benchmarks. Run `python -m benchmarks.cpu` or `python -m benchmarks.gpu` from the root."""
