"""What the sampling operators draw, how often, and what their draws do not depend on."""

import numpy as np
import pytest

from arrays import bfloat16
from infini import ops

from .case import listed, random
from .cases.sampling import SEEDED, sampling, seeded
from .driver import Call, check
from .references.sampling import chance_of, token_probabilities

# Temperature, top-k and top-p.
SETTINGS = [(1, 0, 1), (0.6, 5, 1), (1.5, 0, 0.8), (0.8, 50, 0.9), (2, 3000, 0.95), (0, 0, 1)]


def draw(logits, settings, state, device="cpu"):
    temperature, top_k, top_p = zip(*settings, strict=True)
    return ops.sample(
        ops.tensor(logits, device=device).broadcast_to(len(settings), logits.shape[-1]),
        ops.tensor(temperature, ops.float32, device),
        ops.tensor(top_k, ops.int32, device),
        ops.tensor(top_p, ops.float32, device),
        ops.tensor(np.array(state), device=device),
    ).numpy()


@pytest.mark.parametrize("varied", ["seed", "counter"])
@pytest.mark.parametrize("setting", SETTINGS[:4], ids=str)
def test_frequencies_meet_the_probabilities(setting, varied, device):
    draws = 40_000 if device == "cpu" else 200
    logits = np.random.default_rng(0).normal(size=12).astype(np.float32)
    state = np.zeros((draws, 2), np.int64)
    state[:, int(varied == "counter")] = np.arange(draws)
    counts = np.bincount(draw(logits, [setting] * draws, state, device), minlength=len(logits))
    probabilities = token_probabilities(logits, *setting)
    deviation = np.sqrt(draws * probabilities * (1 - probabilities))
    assert np.all(abs(counts - draws * probabilities) <= 4.5 * deviation)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
@pytest.mark.parametrize("tokens", [127, 128, 129, 4097, 49_152])
def test_each_draw_inverts_the_distribution(tokens, dtype, device, instruction_set):
    rng = np.random.default_rng(tokens)
    settings = SETTINGS * (4 if device == "cpu" else 1)
    logits = rng.normal(0, 3, (len(settings), tokens)).astype(dtype)
    logits[:, ::7] = -np.inf
    state = rng.integers(2**63, size=(len(settings), 2))
    drawn = draw(logits, settings, state, device)
    for token, row, setting, words in zip(drawn, logits, settings, state, strict=True):
        probabilities = token_probabilities(row, *np.float32(setting[:1]), *setting[1:])
        before = probabilities[:token].sum()
        assert probabilities[token] > 0
        assert before - 1e-6 <= chance_of(*words) <= before + probabilities[token] + 1e-6


@pytest.mark.parametrize(("top_k", "top_p"), [(3, 1), (0, 0.375), (6, 0.5)])
def test_of_equal_logits_the_first_stay(top_k, top_p, device):
    logits = np.array([-np.inf, -0.0, 0, -0.0, 0, 0, 0, 0, 0], np.float32)
    state = [(seed, 0) for seed in range(30)]
    assert set(draw(logits, [(1, top_k, top_p)] * 30, state, device)) == {1, 2, 3}


@pytest.mark.parametrize("temperature", [0, 1e-45, 1, 5e37, np.inf])
@pytest.mark.parametrize(
    "special",
    [
        {},
        {5: np.nan},
        {3: np.inf, 130: np.nan, 140: np.nan},
        {131: np.inf, 139: np.inf},
        {0: 1, 149: -3e38},
    ],
    ids=str,
)
def test_extreme_logits_and_temperatures(special, temperature, device, instruction_set):
    row = np.full(150, -np.inf, np.float32)
    row[list(special)] = list(special.values())
    if temperature < np.inf or 149 not in special:
        case = sampling(
            "", 150, [temperature] * 3, (0, 9, 0), (1, 1, 0.9), logits=listed([row] * 3)
        )
        check(case, device)
    else:
        assert draw(row, [(temperature, 0, 1)], [(0, 0)], device)[0] in special


def test_no_rows(device):
    check(sampling("", temperature=(), top_k=(), top_p=(), logits=random(0, 5)), device)


def test_a_token_does_not_depend_on_its_company(set_threads, device):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(len(SETTINGS), 9000)).astype(np.float32)
    state = rng.integers(2**63, size=(len(SETTINGS), 2))
    set_threads(1)
    alone = [draw(logits[i], [SETTINGS[i]], state[i : i + 1], device)[0] for i in range(len(state))]
    set_threads(2)
    assert draw(logits[::-1], SETTINGS[::-1], state[::-1], device).tolist() == alone[::-1]


def test_replays_go_on_with_the_stream_of_draws(device):
    # With 16 equal logits, a token is the first four bits of its chance.
    logits, ones = ops.zeros((1, 16), device=device), ops.tensor([1.0], ops.float32, device)
    top_k, state = ops.tensor([0], device=device), ops.tensor([[42, 0]], device=device)
    with ops.capture() as graph:
        token = graph.output(ops.sample(logits, ones, top_k, ones, state))
    for counter in range(10):
        assert state.tolist() == [[42, counter]]
        graph.replay()
        assert token.item() == int(16 * chance_of(42, counter))


def draw_seeded(shares, count, device, top_k=0, top_p=1, **options):
    """`count` draws from one distribution."""
    return ops.top_k_top_p_sampling_from_logits(
        ops.tensor(np.log([shares]), ops.float32, device),
        ops.tensor([top_k] * count, device=device),
        ops.tensor([top_p] * count, ops.float32, device),
        ops.zeros((count,), ops.int32, device=device),
        **options,
    )


@pytest.mark.parametrize(("order", "kept"), [("top_k_first", {3, 1}), ("joint", {3, 1, 0})])
def test_the_order_decides_what_top_p_is_a_share_of(order, kept, device):
    # The best two hold 0.6 of all, and 0.75 of the best three.
    shares = [0.2, 0.25, 0.1, 0.35, 0.1]
    drawn = draw_seeded(shares, 60, device, 3, 0.7, filter_apply_order=order, seed=0)
    assert set(drawn.tolist()) == kept


def test_only_the_same_seed_and_offset_repeat(device):
    def draws(**options):
        return tuple(draw_seeded([1] * 16, 20, device, **options).tolist())

    assert draws(seed=7) == draws(seed=7, offset=0)
    assert len({draws(seed=7), draws(seed=8), draws(seed=7, offset=1), draws(), draws()}) == 5


def test_a_call_without_a_seed_is_not_recorded(device):
    call = Call(SEEDED, seeded("", seed=None).draw(), device)
    with pytest.raises(ValueError, match=f"^{SEEDED}: seed .*sample"), ops.capture():
        call.invoke()


@pytest.mark.parametrize("recorded", [False, True], ids=["eager", "replayed"])
def test_check_nan(recorded, device, instruction_set):
    logits = np.zeros((3, 1100), np.float32)
    logits[1, 1090] = np.nan
    case = seeded("", logits=listed(logits))
    assert check(case, device)["out"][1] == 1090
    check(case.but(check_nan=True, indices=listed([0, 2, 2], np.int32)), device)

    call = Call(SEEDED, case.but(check_nan=True).draw(), device)
    call.give_outputs(case.expect(case.draw()))
    with ops.capture() as graph:
        call.invoke()
    with pytest.raises(ValueError, match=f"{SEEDED}: logits holds NaN"):
        graph.replay() if recorded else call.invoke()
        ops.synchronize()
    if device == "cpu":
        call.assert_untouched()
