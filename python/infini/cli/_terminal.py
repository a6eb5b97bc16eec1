"""Printing what a model writes."""

import io
import re
import sys

from infini import ops
from infini.models.loading._printable import printable

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # All but tab, LF and CR.


def print_piece(piece: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "replace":
        sys.stdout.reconfigure(errors="replace")  # The model may write what the locale cannot.
    # Escape control characters for a terminal. Under mpirun even a file looks like one.
    if sys.stdout.isatty() and ops.get_world_size() == 1:
        piece = _CONTROL.sub(lambda match: printable(match[0]), piece)
    print(piece, end="", flush=True)


def note(text: str) -> None:
    print(f"infiniops: {text}", file=sys.stderr, flush=True)
