"""The model that a command's options name."""

import argparse
from typing import Any

from infini import models


def load_model(arguments: argparse.Namespace, **more: Any) -> models.Model:
    return models.load(
        arguments.model,
        device=arguments.device,
        revision=arguments.revision,
        dtype=arguments.dtype,
        file=arguments.gguf_file,
        quantize=arguments.quantize,
        context_length=arguments.context_length,
        **more,
    )


def sampling_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("temperature", "top_k", "top_p", "min_p", "seed")
    return {name: getattr(arguments, name) for name in names}
