"""Faults that lie in a tensor's contents, and so show only when a kernel runs."""

import numpy as np
import pytest

from arrays import assert_same_bits
from infini import ops

from .case import listed
from .cases import BY_NAME
from .cases.attention import FLASH, PACKED, angles, lengths
from .cases.sampling import SEEDED
from .driver import Call, check, verify


def longs(*values):
    return listed(values, np.int64)


# A valid case, the argument whose contents are invalid, those contents, and the offending value.
FAULTS = [
    *[
        ("gather", "index", listed([[0, 1, 2]] * 4 + [[3, 4, bad]], np.int64), bad)
        for bad in (7, -1, 2**32)
    ],
    ("gather-rank0", "index", listed(1, np.int64), 1),
    *[(f"{SEEDED}-indices", "indices", listed([0, 1, bad], np.int32), bad) for bad in (2, -1)],
    *[
        ("embedding", "input", longs([0] * 5, [1, 2, 3, 4, bad]), bad)
        for bad in (35, -1, 2**32, -(2**63))
    ],
    *[("grouped_linear", "indices", longs(0, 1, bad), bad) for bad in (4, -1, 2**32)],
    *[("grouped_linear-uneven", "indices", longs(*[1] * 71, bad), bad) for bad in (3, -1, 2**32)],
    ("embedding-int32", "input", lengths(0, 1, 2, 3, 2**31 - 1, 0), 2**31 - 1),
    ("embedding-max-norm-2.0", "input", longs(0, 1, 2, 3, 4, 5, 18), 18),
    *[("rotary_embedding", "positions", longs(1, 2, bad), bad) for bad in (20, -1, 2**32)],
    *[("reshape_and_cache_flash", "slot_mapping", longs(0, 1, 2, bad), bad) for bad in (15, 2**32)],
    *[(f"{FLASH}-lengths", "cache_seqlens", lengths(3, bad), bad) for bad in (13, -1, 2**31 - 1)],
    (f"{FLASH}-int64-lengths", "cache_seqlens", longs(3, 2**63 - 1), 2**63 - 1),
    (f"{FLASH}-append", "cache_seqlens", lengths(3, 10), 10),
    (f"{FLASH}-page-append", "cache_seqlens", lengths(3, 13), 13),
    *[(f"{FLASH}-leftpad", "cache_leftpad", lengths(0, bad), bad) for bad in (5, -1)],
    *[(f"{FLASH}-append-batch-idx", "cache_batch_idx", lengths(0, bad), bad) for bad in (2, -1)],
    *[(f"{FLASH}-page5", "block_table", lengths([0, 1, 2], [3, 4, bad]), bad) for bad in (7, -1)],
    (f"{FLASH}-page-append", "block_table", lengths([0, 1, 2], [3, 7, 4]), 7),
    *[("index_select", "index", longs(0, 1, bad, 3, 4), bad) for bad in (7, -1, 2**32)],
    *[("index_copy", "index", longs(0, 1, bad, 3, 4), bad) for bad in (7, -1, 2**32)],
    *[("scatter", "index", longs(*[[0, 1, 2]] * 4, [3, 4, bad]), bad) for bad in (7, -1, 2**32)],
    ("scatter_reduce-nan", "index", longs(0, 1, 2, 1, 0, 1), 2),
    (PACKED, "cu_seqlens_q", lengths(0, 3, 4, 11), 11),
    (PACKED, "cu_seqlens_q", lengths(0, 5, 4, 10), 5),
    (PACKED, "cu_seqlens_q", lengths(0, -3, 4, 10), -3),
    (PACKED, "cu_seqlens_q", lengths(1, 3, 4, 10), 1),
    (PACKED, "cu_seqlens_k", lengths(0, 5, 12, 19), 19),
    (f"{PACKED}-int64-starts", "cu_seqlens_k", longs(0, 5, 2**63 - 1, 18), 2**63 - 1),
    (f"{PACKED}-pages", "cu_seqlens_k", lengths(0, 5, 15, 18), 10),
    *[
        (f"{PACKED}-pages", "block_table", lengths([0, 1, 2], [3, 4, bad], [5, 6, 7]), bad)
        for bad in (10, -1)
    ],
]

each_fault = pytest.mark.parametrize(
    ("name", "argument", "contents", "value"),
    FAULTS,
    ids=[f"{name}-{argument}-{value}" for name, argument, _, value in FAULTS],
)


def faulty_call(valid, changes, device):
    expected = valid.expect(valid.draw())
    call = Call(valid.operator, valid.but(**changes).draw(), device)
    call.give_outputs(expected)
    return call, expected


@each_fault
def test_an_index_out_of_range_is_reported_once(name, argument, contents, value, device):
    valid = BY_NAME[name]
    call, _ = faulty_call(valid, {argument: contents}, device)
    with pytest.raises(IndexError, match=rf"{valid.operator}: {argument} .*{value}\b"):
        call.invoke()
        ops.synchronize()
    call.assert_canaries_intact()
    check(valid, device)


@each_fault
def test_on_the_cpu_an_index_out_of_range_stops_all_writes(name, argument, contents, value):
    call, _ = faulty_call(BY_NAME[name], {argument: contents}, "cpu")
    with pytest.raises(IndexError):
        call.invoke()
    call.assert_untouched()


@each_fault
def test_a_replay_reports_the_index_and_recovers(name, argument, contents, value, device):
    valid = BY_NAME[name]
    call, expected = faulty_call(valid, {argument: contents}, device)
    with ops.capture() as graph:
        call.invoke()
    with pytest.raises(IndexError, match=rf"{valid.operator}: {argument} .*{value}\b"):
        graph.replay()
        ops.synchronize()
    call.assert_canaries_intact()

    call.overwrite(valid.draw())
    graph.replay()
    verify(call.read(expected), expected, valid)


def test_a_position_beyond_the_rotary_tables(device):
    short = {name: lambda draw, table=table: table(draw)[:11] for name, table in angles(5).items()}
    call, _ = faulty_call(BY_NAME[f"{FLASH}-rotary"], short, device)
    with pytest.raises(IndexError, match=rf"{FLASH}: .*rotary_cos .*11"):
        call.invoke()
        ops.synchronize()
    call.assert_canaries_intact()


@pytest.mark.parametrize("mode", ["trunc", "floor"])
def test_an_integer_divisor_of_zero(mode, device):
    numbers = ops.tensor([5, 3, 0], device=device)
    with pytest.raises(ValueError, match=r"div: other .*zero"):
        ops.div(numbers, numbers, rounding_mode=mode)
        ops.synchronize()


def test_pages_and_keys_beyond_a_sequence_may_hold_junk(device):
    case = BY_NAME[f"{FLASH}-page5"].but(
        cache_seqlens=lengths(7, 0), block_table=lengths([4, 2, 0], [1, 3, 5])
    )
    clean = check(case, device)["out"]
    arguments = case.draw()
    arguments["block_table"][0, 2] = -1
    arguments["block_table"][1] = 2**31 - 1
    for cache in (arguments["k_cache"], arguments["v_cache"]):
        cache[[0, 1, 3, 5, 6]] = cache[2, 2:] = np.nan
    assert_same_bits(Call(FLASH, arguments, device).invoke().numpy(), clean)
