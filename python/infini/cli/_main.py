"""Parses the arguments, runs a sub-command, and turns errors into an exit status."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from infini import __version__, ops
from infini.cli._chat import run_chat
from infini.cli._demo import run_demo
from infini.cli._embed import open_output, read_texts, write_vectors
from infini.cli._export import run_export
from infini.cli._generate import run_generate
from infini.cli._info import FACTS, print_info
from infini.cli._inspect import describe_file
from infini.cli._loading import load_model
from infini.cli._serve import API_KEY_VARIABLE, run_serve
from infini.models.loading._printable import printable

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
        message = printable(" ".join(str(error).split())) or type(error).__name__
        print(f"infiniops: error: {message}", file=sys.stderr)
        return 1
    return status


def _embed(arguments: argparse.Namespace) -> int:
    path = arguments.output
    texts = read_texts(arguments.file, arguments.encoding)
    if path and path.is_file() and arguments.file != "-" and path.samefile(arguments.file):
        raise ValueError(f"{path} is the input, so the vectors would replace the texts")
    with open_output(path) as output:  # First, so that a bad path costs no download.
        model = load_model(arguments)
        write_vectors(model, texts, output, npy=path is not None and path.suffix.lower() == ".npy")
    return 0


def _inspect(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print("\n".join(describe_file(arguments.file)))
    return 0


def _demo(arguments: argparse.Namespace) -> int:
    return 0 if run_demo(arguments.device) else 1


def _info(arguments: argparse.Namespace) -> int:
    print_info(arguments.fact)
    return 0


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive 32-bit integer")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It may quote file names that a shell expanded.


def _parser() -> argparse.ArgumentParser:
    common = _Parser(add_help=False)
    common.add_argument("--device", default="cpu", help="where to run (default: %(default)s)")
    common.add_argument(
        "--threads", type=_count, metavar="N", help="CPU threads (default: one for each core)"
    )

    loading = _Parser(add_help=False, parents=[common])
    loading.add_argument(
        "model", metavar="MODEL", help="a Hugging Face name, a folder or a GGUF file"
    )
    loading.add_argument(
        "--file", dest="gguf_file", metavar="NAME", help="a GGUF file in the repository or folder"
    )
    loading.add_argument(
        "--quantize", metavar="FORMAT", help="quantise the weights as they load: q8_0 or q4_0"
    )
    loading.add_argument(
        "--context-length", type=int, metavar="N", help="the most tokens of one sequence"
    )
    loading.add_argument("--revision", help="a branch, tag or commit on the hub")
    loading.add_argument(
        "--dtype",
        choices=("float32", "float16", "bfloat16"),
        default="float32",
        help="of the activations; weights are rounded to a 16-bit one (default: %(default)s)",
    )

    parser = _Parser(
        prog="infiniops", description="Run language models by replaying one recorded step."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    demo = commands.add_parser(
        "demo", parents=[common], help="show what replay and batching gain on a built-in decoder"
    )
    demo.set_defaults(run=_demo)

    info = commands.add_parser("info", help="show where the libraries are, and what they run on")
    info.add_argument("fact", nargs="?", choices=FACTS, help="print only this value")
    info.set_defaults(run=_info, threads=None)

    _add_generate(
        commands.add_parser(
            "generate", parents=[loading], help="continue a text; under mpirun, tensor-parallel"
        )
    )
    _add_chat(commands.add_parser("chat", parents=[loading], help="talk to an instruct model"))
    _add_serve(commands.add_parser("serve", parents=[loading], help="serve OpenAI's HTTP API"))
    _add_embed(commands.add_parser("embed", parents=[loading], help="turn texts into vectors"))
    _add_export(commands.add_parser("export", parents=[loading], help="save a decoder, for C"))

    inspect = commands.add_parser(
        "inspect", help="check a saved graph, and list its inputs, outputs, operators and memory"
    )
    inspect.add_argument("file", type=Path, metavar="FILE", help="what graph.save wrote")
    inspect.set_defaults(run=_inspect, threads=None)
    return parser


def _add_generate(generate: argparse.ArgumentParser) -> None:
    generate.add_argument("prompt", metavar="PROMPT", help="the text to continue")
    generate.add_argument(
        "-n",
        "--max-new-tokens",
        type=_count,
        default=64,
        metavar="N",
        help="stop after this many tokens (default: %(default)s)",
    )
    _add_sampling(
        generate,
        "Without these, decoding is greedy. With one of the first four, the model's"
        " generation_config.json gives the others.",
    )
    generate.set_defaults(run=run_generate)


def _add_chat(chat: argparse.ArgumentParser) -> None:
    message = chat.add_argument(
        "message",
        metavar="[MESSAGE]",
        help="answer only this; by default, each line of standard input is a turn",
    )
    message.required = False  # With nargs="?", Python 3.11 would not take it after an option.
    chat.add_argument("--system", metavar="TEXT", help="the system prompt")
    chat.add_argument(
        "-n",
        "--max-new-tokens",
        type=_count,
        metavar="N",
        help="end a reply after this many tokens (default: when the context is full)",
    )
    chat.add_argument(
        "--stop", action="append", metavar="TEXT", help="end a reply before this; may be repeated"
    )
    _add_sampling(chat, "The defaults are those of the model's generation_config.json.")
    chat.set_defaults(run=run_chat)


def _add_serve(serve: argparse.ArgumentParser) -> None:
    serve.add_argument("--host", default="127.0.0.1", help="to listen on (default: %(default)s)")
    serve.add_argument(
        "--port", type=_port, default=8000, metavar="N", help="0 is any (default: %(default)s)"
    )
    serve.add_argument("--name", help="the model's id in the API (default: from MODEL)")
    serve.add_argument(
        "--api-key",
        metavar="KEY",
        help=f"that clients must send (default: ${API_KEY_VARIABLE}, which `ps` does not show)",
    )
    serve.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="a web page that may call the server, as http://localhost:3000; may be repeated",
    )
    limits = serve.add_argument_group("limits")
    for flag, default, meaning in (
        ("--max-batch", 32, "sequences that generate at once (default: %(default)s)"),
        ("--cache-tokens", None, "size of the KV cache (default: the context, or at least 8192)"),
        ("--max-requests", None, "running or queued; past it, clients get 429 (default: 256)"),
        ("--max-body-bytes", None, "of a request (default: 16 MiB)"),
    ):
        limits.add_argument(flag, type=_count, default=default, metavar="N", help=meaning)
    limits.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="for each request (default: 3600)"
    )
    serve.set_defaults(run=run_serve)


def _add_sampling(command: argparse.ArgumentParser, defaults: str) -> None:
    sampling = command.add_argument_group("sampling", defaults)
    sampling.add_argument("--temperature", type=float, metavar="T", help="divide the logits by T")
    sampling.add_argument("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    sampling.add_argument(
        "--top-p",
        type=float,
        metavar="P",
        help="draw from the fewest tokens that hold this share of the probability",
    )
    sampling.add_argument(
        "--min-p",
        type=float,
        metavar="P",
        help="draw from the tokens with this share of the likeliest one's probability",
    )
    sampling.add_argument("--seed", type=int, help="makes the draws repeatable")


def _add_embed(embed: argparse.ArgumentParser) -> None:
    embed.add_argument("file", metavar="FILE", help="one text on each line; - is standard input")
    embed.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .npy file; any other, and standard output by default, gets a JSON list a line",
    )
    embed.add_argument(
        "--encoding",
        type=_encoding,
        metavar="NAME",
        help="of FILE (default: UTF-8, or what its byte order mark says)",
    )
    embed.set_defaults(run=_embed)


def _add_export(export: argparse.ArgumentParser) -> None:
    export.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the graph file to write"
    )
    export.set_defaults(run=run_export)
