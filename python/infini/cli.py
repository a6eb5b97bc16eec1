"""The `infiniops` command."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

from infini import __version__, models, ops
from infini._demo import run_demo

# As shells report a process that these signals ended. Windows has no name for SIGPIPE.
_INTERRUPTED = 128 + signal.SIGINT
_PIPE_CLOSED = 128 + 13


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        if arguments.threads is not None:
            ops.set_num_threads(arguments.threads)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ImportError, MemoryError, OSError, RuntimeError, ValueError) as error:
        message = " ".join(str(error).split()) or type(error).__name__
        print(f"infiniops: error: {message}", file=sys.stderr)
        return 1
    return status


def _generate(arguments: argparse.Namespace) -> int:
    model = models.load(arguments.model, device=arguments.device, revision=arguments.revision)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The model may write what the locale cannot.
    for piece in model.stream(arguments.prompt, arguments.max_new_tokens):
        print(piece, end="", flush=True)
    print()
    return 0


def _demo(arguments: argparse.Namespace) -> int:
    return 0 if run_demo(arguments.device) else 1


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive 32-bit integer")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--device", default="cpu", help="where to run (default: %(default)s)")
    common.add_argument(
        "--threads", type=_count, metavar="N", help="CPU threads (default: one for each core)"
    )

    parser = argparse.ArgumentParser(
        prog="infiniops", description="Run language models by replaying one recorded step."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    demo = commands.add_parser(
        "demo", parents=[common], help="compare eager calls with replay on a built-in decoder"
    )
    demo.set_defaults(run=_demo)

    generate = commands.add_parser("generate", parents=[common], help="continue a text, greedily")
    generate.add_argument("model", metavar="MODEL", help="a Hugging Face name or a folder")
    generate.add_argument("prompt", metavar="PROMPT", help="the text to continue")
    generate.add_argument(
        "-n",
        "--max-new-tokens",
        type=_count,
        default=64,
        metavar="N",
        help="stop after this many tokens (default: %(default)s)",
    )
    generate.add_argument("--revision", help="a branch, tag or commit on the hub")
    generate.set_defaults(run=_generate)
    return parser
