"""`infiniops generate`: streams the continuation of a prompt."""

import argparse
import itertools
import zlib

from infini import ops
from infini.cli._loading import load_model, sampling_options
from infini.cli._terminal import note, print_piece


def run_generate(arguments: argparse.Namespace) -> int:
    _require_one_request(arguments)
    model = load_model(arguments, parallel=True)
    pieces = model.stream(arguments.prompt, arguments.max_new_tokens, **sampling_options(arguments))
    is_blank = True
    # Every rank takes each step, and all get the same text.
    for piece in itertools.chain(pieces, "\n"):
        is_blank &= not piece.strip()
        if ops.get_rank() == 0:
            print_piece(piece)
    if is_blank and ops.get_rank() == 0 and model._require_tokenizer().chat_template is not None:
        note(
            "the model added nothing. `generate` only continues a text; to ask this chat model a"
            " question, use `infiniops chat MODEL [MESSAGE]`"
        )
    return 0


def _require_one_request(arguments: argparse.Namespace) -> None:
    """Tasks that a launcher started on work of their own must not be taken for one model."""
    request = ascii((arguments.model, arguments.prompt, arguments.max_new_tokens))
    if len(set(ops.all_gather(ops.tensor([zlib.crc32(request.encode())])).tolist())) > 1:
        raise ValueError("the ranks share one model, so they need the same MODEL, PROMPT and -n")
