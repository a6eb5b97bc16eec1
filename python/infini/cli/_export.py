"""`infiniops export`: saves a decoder's step graph, for C."""

import argparse

from infini.cli._loading import load_model


def run_export(arguments: argparse.Namespace) -> int:
    if not arguments.output.parent.is_dir():  # First, so that a bad path costs no download.
        raise FileNotFoundError(f"there is no folder {arguments.output.parent}")
    load_model(arguments).step_graph().save(arguments.output)
    return 0
