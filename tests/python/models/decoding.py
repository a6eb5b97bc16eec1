import itertools

import numpy as np

PROMPT = [5, 17, 3, 200, 41, 9, 0]


def decode(model, prompt=PROMPT, steps=20, *, replay=(True,), **prefill_options):
    """The tokens and logits of a prefill and `steps` steps, which cycle through `replay`."""
    session = model.session(len(prompt) + steps)
    tokens, logits = [session.prefill(prompt, **prefill_options)], [session.logits()]
    for replayed in itertools.islice(itertools.cycle(replay), steps):
        tokens.append(session.step(replay=replayed))
        logits.append(session.logits())
    return tokens, np.stack(logits)


def assert_same_bits(actual, expected):
    assert actual[0] == expected[0]
    assert np.isfinite(expected[1]).all()
    np.testing.assert_array_equal(actual[1].view(np.uint32), expected[1].view(np.uint32))


def interrupt_call(monkeypatch, owner, method, number):
    """Ctrl-C comes at that call of the method, counted from 0."""
    calls, original = itertools.count(), getattr(owner, method)

    def interrupted(*arguments):
        if next(calls) == number:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, method, interrupted)
