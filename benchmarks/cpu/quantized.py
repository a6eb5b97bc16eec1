"""This library's contenders on quantised GGUF files, and the limit of reading one."""

from dataclasses import replace

import numpy as np

from benchmarks.common.arrays import Array
from benchmarks.common.contender import Contender
from benchmarks.cpu import gguf_file, limits, model_cases
from benchmarks.cpu.divergence import WINDOW_TOKENS, Divergence
from benchmarks.cpu.setting import Setting
from infini import models, ops


def _load(setting: Setting, name: str) -> models.Model:
    ops.set_num_threads(setting.threads)
    return models.load(gguf_file.path(setting, name))


def model(setting: Setting, workload: str, name: str) -> Contender:
    return model_cases.WORKLOADS[workload](
        replace(setting, gguf=name), _load(setting, name).session, model_cases.INT8_TOLERANCE
    )


def batch16(setting: Setting, name: str) -> Contender:
    loaded = _load(setting, name)
    return model_cases.batch16(
        replace(setting, gguf=name),
        lambda first_tokens, count: loaded.generate([[token] for token in first_tokens], count),
        model_cases.INT8_TOLERANCE,
    )


def divergence(setting: Setting, name: str) -> Divergence:
    session = _load(setting, name).session(WINDOW_TOKENS)

    def logits(tokens: list[int]) -> Array:
        session.prefill(tokens[:1])
        rows = [session.logits()]
        for token in tokens[1:]:
            session.step(token)
            rows.append(session.logits())
        return np.stack(rows)

    return Divergence(setting, name, logits)


def read_limit(setting: Setting, name: str) -> dict[str, Contender]:
    """A step reads all of the file, since the head is tied."""
    return limits.read(setting, gguf_file.path(setting, name).stat().st_size)
