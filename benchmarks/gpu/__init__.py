"""This library beside PyTorch on a GPU."""
