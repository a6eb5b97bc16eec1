"""Inference operators that are recorded once and replayed: see `infini.ops` and `infini.models`."""

from infini._core import version as __version__

__all__ = ["__version__"]
