"""Collectives."""

from ..expected import output


def all_reduce(input, reduction="sum"):
    return output(input, input.dtype)


def all_gather(input, dim=0):
    return output(input, input.dtype)


def broadcast(input, root=0):
    return output(input, input.dtype)
