"""Language models that generate and embed by replaying one recorded step.

Imports go one way: `loading` reads files, `architectures` builds networks from them, and the
modules here schedule requests on a network.
"""

from infini.models._load import load
from infini.models._model import Model
from infini.models._seeded import seeded_llama
from infini.models._session import Session

__all__ = ["Model", "Session", "load", "seeded_llama"]
