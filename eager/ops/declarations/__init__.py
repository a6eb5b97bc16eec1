"""Every operator, declared once, in a module that has the stem of its other files.

The generator derives the C and C++ functions, the Python binding and its stub, and the reference
from these signatures. `generator/schema.py` explains the vocabulary.
"""

import importlib
import pkgutil

for _topic in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_topic.name}")
