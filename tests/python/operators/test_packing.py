"""Packed sequences and padded sums: neither neighbours nor padding show in a result."""

import numpy as np
import pytest

from arrays import VIEWS, Guarded, assert_same_bits, bfloat16
from infini import ops

from .case import random
from .cases.attention import packed, packed_pages
from .driver import Call, check, verify


@pytest.mark.parametrize("threads", [1, 2, 9])
@pytest.mark.parametrize("paged", [False, True], ids=["packed-keys", "paged-keys"])
@pytest.mark.parametrize(
    "options",
    [{}, {"causal": True}, {"window_size": (70, 2), "softcap": 3.0}],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize(("heads", "key_heads", "width"), [(9, 3, 64), (12, 12, 32), (2, 2, 500)])
def test_a_query_gets_the_bits_of_a_cached_call(
    heads, key_heads, width, options, paged, threads, set_threads, instruction_set
):
    queries, keys = (1, 37, 1, 0, 2, 1, 7, 1), (200, 130, 64, 5, 65, 1, 7, 129)
    shared = {name: random(sum(keys), key_heads, width) for name in "kv"}
    if paged:
        shared = packed_pages(16, 13, len(keys), key_heads, width, bfloat16)
    given = packed("", queries, keys, q=random(sum(queries) + 3, heads, width), **shared).draw()
    set_threads(threads)
    out, log_sums, _ = ops.flash_attn_varlen_func(**given, **options, return_attn_probs=True)

    for b, length in enumerate(keys):
        rows = slice(*given["cu_seqlens_q"][b : b + 2])
        own_keys = slice(*given["cu_seqlens_k"][b : b + 2])
        alone, alone_log_sums = ops.flash_attn_with_kvcache(
            given["q"][None, rows],
            *(given[name] if paged else given[name][None, own_keys] for name in "kv"),
            block_table=given["block_table"][b : b + 1] if paged else None,
            cache_seqlens=length,
            return_softmax_lse=True,
            **options,
        )
        assert_same_bits(out.numpy()[rows], alone.numpy()[0])
        assert_same_bits(log_sums.numpy()[:, rows], alone_log_sums.numpy()[0])


@pytest.mark.parametrize("queries", [(1, 0, 0), (0, 0, 1), (0, 0, 0)])
@pytest.mark.parametrize("paged", [False, True], ids=["packed-keys", "paged-keys"])
@pytest.mark.parametrize(("heads", "key_heads"), [(9, 3), (60, 1)])
def test_one_row_has_the_bits_that_it_has_among_others(heads, key_heads, paged, queries):
    """Alone, its keys are split among threads."""
    keys = (200, 5, 130)
    shared = {name: random(sum(keys), key_heads, 32) for name in "kv"}
    if paged:
        shared = packed_pages(16, 13, len(keys), key_heads, 32)
    given = packed("", queries, keys, q=random(2, heads, 32), **shared).draw()
    options = {"causal": True, "return_attn_probs": True}
    out, log_sums, _ = ops.flash_attn_varlen_func(**given, **options)
    alone = ops.flash_attn_varlen_func(**given | {"q": given["q"][:1]}, **options)
    assert_same_bits(alone[0].numpy(), out.numpy()[:1])
    assert_same_bits(alone[1].numpy(), log_sums.numpy()[:, :1])


@pytest.mark.parametrize("width", [10, 130])
def test_one_recording_serves_any_lengths(width, device):
    def case(queries, keys):
        tensors = {"q": random(36, 2, width), **packed_pages(8, 5, 4, 1, width)}
        return packed("", queries, keys, **tensors, causal=True, return_attn_probs=True)

    first = case((1, 0, 0, 0), (1, 0, 0, 0))
    call = Call(first.operator, first.draw(), device)
    call.give_outputs(first.expect(first.draw()))
    with ops.capture() as graph:
        call.invoke()
    for queries in [(36, 0, 0, 0), (1, 1, 1, 1), (15, 17, 4, 0), (0, 0, 0, 0), (0, 5, 0, 25)]:
        current = case(queries, [count + 4 for count in queries])
        expected = current.expect(current.draw())
        call.overwrite(current.draw() | {name: each.junk() for name, each in expected.items()})
        graph.replay()
        verify(call.read(expected), expected, queries)


@pytest.mark.parametrize("paged", [False, True], ids=["packed-keys", "paged-keys"])
def test_padding_and_idle_sequences_may_hold_junk(paged, device):
    case = packed("", (6, 0, 2), (6, 3, 4), padding=5, **packed_pages(4, 3) if paged else {})
    clean = check(case, device)["out"]
    given = case.draw()
    given["q"][8:] = np.nan
    if paged:
        given["block_table"][1] = given["block_table"][:, 2] = -1
    else:
        given["k"][6:9] = given["v"][6:9] = given["k"][13:] = given["v"][13:] = np.nan
    assert_same_bits(Call(case.operator, given, device).invoke().numpy(), clean)
    assert not clean[8:].any()


@pytest.mark.parametrize("dim", [[0], [1], [2], [0, 2], [1, 2], [0, 1, 2]], ids=str)
def test_a_sum_ignores_strides_trailing_zeros_and_other_rows(dim, device):
    # Only float64 shows the order of a sum in its last bits.
    values = np.random.default_rng(0).normal(size=(9, 3, 37))
    expected = ops.sum(ops.tensor(values, device=device), dim, keepdim=True).numpy()
    for view, extra in zip(VIEWS, (1, 7, 2, 30, 5), strict=True):
        padded = np.pad(values, [(0, extra * (axis in dim)) for axis in range(3)])
        assert_same_bits(ops.sum(Guarded(padded, device, view).tensor, dim, True).numpy(), expected)
    first = tuple(slice(None if axis in dim else 1) for axis in range(3))
    assert_same_bits(
        ops.sum(ops.tensor(values[first], device=device), dim, True).numpy(), expected[first]
    )


def test_a_long_sum_ignores_trailing_zeros(device):
    values = np.random.default_rng(0).normal(size=(2, 1030))
    for length in (1, 31, 500, 1030):
        own = ops.sum(ops.tensor(values[:, :length], device=device), 1).numpy()
        padded = np.pad(values[:, :length], [(0, 0), (0, 2100 - length)])
        assert_same_bits(ops.sum(ops.tensor(padded, device=device), 1).numpy(), own)
