"""The packages of the optional extra `models`."""

import importlib
from typing import Any


def require(module: str) -> Any:
    """Imports a module of the extra, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"loading this model needs {module} ({error}); it comes with the extra 'models':"
            " pip install 'infiniops[models]'"
        ) from error
