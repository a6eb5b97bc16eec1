"""`infiniops generate`: streams the continuation of a prompt."""

import argparse
import io
import itertools
import re
import sys
import zlib

from infini import models, ops
from infini.models.loading._printable import printable

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # All but tab, LF and CR.


def run_generate(arguments: argparse.Namespace) -> int:
    _require_one_request(arguments)
    model = models.load(
        arguments.model,
        device=arguments.device,
        revision=arguments.revision,
        dtype=arguments.dtype,
        parallel=True,
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The model may write what the locale cannot.
    pieces = model.stream(
        arguments.prompt,
        arguments.max_new_tokens,
        temperature=arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        seed=arguments.seed,
    )
    # Escape control characters for a terminal. Under mpirun even a file looks like one.
    if sys.stdout.isatty() and ops.get_world_size() == 1:
        pieces = (_CONTROL.sub(lambda match: printable(match[0]), piece) for piece in pieces)
    # Every rank takes each step, and all get the same text.
    for piece in itertools.chain(pieces, "\n"):
        if ops.get_rank() == 0:
            print(piece, end="", flush=True)
    return 0


def _require_one_request(arguments: argparse.Namespace) -> None:
    """Tasks that a launcher started on work of their own must not be taken for one model."""
    request = ascii((arguments.model, arguments.prompt, arguments.max_new_tokens))
    if len(set(ops.all_gather(ops.tensor([zlib.crc32(request.encode())])).tolist())) > 1:
        raise ValueError("the ranks share one model, so they need the same MODEL, PROMPT and -n")
