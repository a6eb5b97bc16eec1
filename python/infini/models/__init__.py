"""Language models that generate and embed by replaying one recorded step.

Imports go one way: `loading` reads files, `architectures` builds networks from them, and the
modules here record a network's step and hand it to the engine or the batcher.
"""

from infini.models._engine import Engine
from infini.models._load import load
from infini.models._model import Model
from infini.models._request import Request, Token
from infini.models._sampling import Sampling
from infini.models._seeded import seeded_llama
from infini.models._session import Session
from infini.models._statistics import EngineStatistics

__all__ = [
    "Engine",
    "EngineStatistics",
    "Model",
    "Request",
    "Sampling",
    "Session",
    "Token",
    "load",
    "seeded_llama",
]
