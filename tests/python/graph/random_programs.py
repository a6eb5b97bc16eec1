"""Seeded programs on square float32 matrices, full of views, aliases and updates in place."""

import random

import numpy as np

from infini import ops

ARGUMENTS = 4


class Memory:
    """What a program works on. Two with one seed have equal contents at different addresses."""

    def __init__(self, seed, side, device):
        values = np.random.default_rng(seed).normal(size=(ARGUMENTS + 1, side + 2, side))
        self.side = side
        self.pools = [ops.tensor(pool, ops.float32, device) for pool in values]
        self.constant = ops.constant(self.pools[-1][:side])

    def window(self, pool, offset):
        flat = self.pools[pool].reshape(-1)
        return flat[offset : offset + self.side**2].reshape(self.side, self.side)


def random_windows(rng, side):
    """Arguments for `Memory.window`. They may be apart, identical or shifted."""
    pools = rng.choice([1, 2, ARGUMENTS + 1])
    offsets = [0, 0, 1, side, 2 * side]
    return [(ARGUMENTS - rng.randrange(pools), rng.choice(offsets)) for _ in range(ARGUMENTS)]


def _view(rng, matrix):
    return rng.choice([matrix, matrix, matrix, matrix.T, matrix[::-1], matrix[:, ::-1]])


def _random_call(rng, readable):
    a, b, c = (_view(rng, rng.choice(readable)) for _ in range(3))
    side = len(a)
    row, number = rng.randrange(side), rng.choice([0.5, -1, 0.3])
    return rng.choice(
        [
            lambda: (ops.add, a, b),
            lambda: (ops.sub, a, b[row], number),
            lambda: (ops.mul, a, ops.tanh(b[:, row, None])),
            lambda: (ops.mul, a, number),
            lambda: (ops.div, a, b * b + 1),
            lambda: (rng.choice([ops.relu, ops.silu, ops.tanh, ops.gelu]), a),
            lambda: (ops.softmax, a, rng.choice([0, 1])),
            lambda: (ops.rms_norm, a, b[row]),
            lambda: (ops.layer_norm, a, b[row], c[0]),
            lambda: (ops.linear, ops.softmax(a), b, c[row]),
            lambda: (ops.matmul, ops.softmax(a), b),
            lambda: (ops.cat, [a[row:], b[:row]], 0),
            lambda: (ops.silu_and_mul, ops.cat([ops.tanh(a), b], 1)),
            lambda: (ops.embedding, ops.argmax(a, 1), b),
            lambda: (ops.cast, a.to(rng.choice([ops.float16, ops.bfloat16])), ops.float32),
            lambda: (ops.copy, a[row].broadcast_to(side, side)),
            lambda: (ops.fill, a, b[row, 0]),
            lambda: (ops.scaled_dot_product_attention, ops.tanh(a), ops.tanh(b), c),
            lambda: (ops.add, a, ops.full(side, number, a.dtype, a.device)),
        ]
    )()


def run_program(seed, memory, arguments):
    """Issues the calls that `seed` stands for, and returns some of the values that they make."""
    rng = random.Random(seed)
    writable = [*arguments, memory.window(ARGUMENTS, 1)]
    for _ in range(rng.randint(2, 14)):
        readable = [*writable, memory.constant]
        target = _view(rng, rng.choice(writable))
        kind = rng.random()
        if kind < 0.15:
            part = rng.choice([np.s_[1:], np.s_[::2], np.s_[:, -1], np.s_[:0]])
            target[part] = rng.choice([0.25, _view(rng, rng.choice(readable))[::-1][part]])
        elif kind < 0.35:
            target += _view(rng, rng.choice(readable))
        else:
            operator, *operands = _random_call(rng, readable)
            if kind < 0.6:
                operator(*operands, out=target)
            else:
                writable.append(operator(*operands))
    return [_view(rng, value) for value in rng.sample(writable, 3)]
