"""What the CPU and GPU benchmarks share."""
