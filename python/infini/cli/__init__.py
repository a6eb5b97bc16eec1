"""The `infiniops` command. `_main` parses the arguments; each sub-command has its own module."""

from infini.cli._main import main

__all__ = ["main"]
