"""This library beside its peers on the CPU. `workloads.py` says who runs what."""
