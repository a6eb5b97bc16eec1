"""Who may call the server, its limits, and how requests and the process end."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import chat_models
import openai
import pytest
from chat_models import HELLO, Script
from serving import Served, error_of, serving, wait_until

from infini import models, serve
from infini.cli import main
from infini.serve import _grammar

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
SHORT = {"prompt": "a", "max_tokens": 1}
LONG_CONTEXT = 2**17
ENDLESS = {"prompt": "a", "max_tokens": LONG_CONTEXT - 16, "ignore_eos": True}  # For minutes.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return chat_models.save(tmp_path_factory.mktemp("chat"), context=LONG_CONTEXT)


@pytest.fixture
def model(folder):
    return models.load(folder, max_batch=1)


def load_of(model):
    statistics = model.statistics()
    return statistics.running, statistics.waiting


def wait_until_idle(served, model):
    wait_until(lambda: served.metric("requests_in_progress") == 0 and load_of(model) == (0, 0))
    assert model.statistics().pages_used == 0


def test_the_api_key(model):
    with serving(model, api_key="s3cret") as served:
        assert served.complete("a").choices
        with pytest.raises(openai.AuthenticationError) as raised:
            served.client.with_options(api_key="s3cre").models.list()
        assert raised.value.code == "invalid_api_key"
        for headers in ({}, {"Authorization": "Basic s3cret"}, {"Authorization": "Bearer \xe9"}):
            assert served.fetch(COMPLETIONS, SHORT, headers).status == 401
        assert [served.fetch(path).status for path in ("/health", "/metrics", "/x")] == [
            200,
            401,
            401,
        ]
        proxied = {"Authorization": "bearer s3cret", "Host": "llm.example"}
        assert served.fetch(COMPLETIONS, SHORT, proxied).status == 200
    with pytest.raises(ValueError, match="not empty"):
        serve.Settings(api_key="")


def test_a_web_page_cannot_call_unless_it_is_allowed(model):
    page = "http://localhost:3000"
    with serving(model, allowed_origins=(page,)) as served:
        for headers, status in (
            ({"Origin": "https://page.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "rebound.example:8000"}, 403),
            ({"Host": "localhost.example"}, 403),
            ({"Content-Type": "text/plain"}, 400),
            ({"Host": "localhost:8000", "Content-Type": "application/json; charset=utf-8"}, 200),
            ({"Host": "[::1]:8000"}, 200),
            ({"Origin": page}, 200),
        ):
            response = served.fetch(COMPLETIONS, SHORT, headers)
            assert response.status == status, headers
            allowed = response.headers["access-control-allow-origin"]
            assert allowed == (page if page in headers.values() else None)
        assert served.fetch("/metrics", None, {"Host": "rebound.example"}).status == 403
        asking = {"Origin": page, "Access-Control-Request-Method": "POST"}
        assert served.fetch(CHAT, None, asking, "OPTIONS").status == 200
        assert model.statistics().prompt_tokens == 3 * 2


def test_the_limit_of_a_body(model):
    body = json.dumps(SHORT).encode().ljust(serve.Settings().max_body_bytes)
    with serving(model) as served:
        assert served.fetch(COMPLETIONS, body).status == 200
        for too_large in (body + b" ", iter([body, b" "])):  # The second states no length.
            response = served.fetch(COMPLETIONS, too_large)
            assert (response.status, "16,777,216" in error_of(response)["message"]) == (413, True)


@pytest.mark.parametrize("stream", [False, True])
def test_clients_that_leave_free_their_pages_and_their_places(stream, model):
    with serving(model, max_requests=3) as served:
        running = served.send(COMPLETIONS, ENDLESS | {"stream": stream})
        wait_until(lambda: model.statistics().generated_tokens > 0)
        queued = served.send(COMPLETIONS, ENDLESS | {"stream": stream, "n": 2})
        wait_until(lambda: load_of(model) == (1, 2))
        with pytest.raises(openai.RateLimitError, match="queue is full") as raised:
            served.complete("a")
        assert raised.value.response.headers["retry-after"] == "1"
        queued.close()
        wait_until(lambda: load_of(model) == (1, 0))
        running.close()
        served.send(COMPLETIONS, b"{", {"Content-Length": "99"}).close()
        wait_until(lambda: served.metric("requests_total", status="499") == 3)
        wait_until_idle(served, model)
        assert served.metric("sequences_total", reason="cancelled") == 3
        assert served.fetch(COMPLETIONS, SHORT | {"n": 3}).status == 200
        assert served.fetch(COMPLETIONS, SHORT | {"n": 4}).status == 400


def test_a_request_that_takes_too_long(model):
    with serving(model, timeout=0.2) as served:
        response = served.fetch(COMPLETIONS, ENDLESS)
        assert (response.status, error_of(response)["code"]) == (504, "timeout")
        with pytest.raises(openai.APIError, match=r"took more than 0\.2 s"):
            list(served.complete("a", stream=True, extra_body=ENDLESS))
        wait_until_idle(served, model)


@pytest.mark.parametrize("slow", ["mask", "prompt"])
def test_slow_work_for_one_request_stalls_no_other(slow, folder, monkeypatch):
    model, entered, go_on = models.load(folder), threading.Event(), threading.Event()
    owner, name = (
        (_grammar.Constraint, "mask_after") if slow == "mask" else (model._chat_template, "encode")
    )
    original = getattr(owner, name)

    def held(*arguments):
        if slow == "prompt" or arguments[-1] is not None:
            entered.set()
            go_on.wait()
        return original(*arguments)

    monkeypatch.setattr(owner, name, held)
    body = {"messages": HELLO, "max_tokens": 2, "response_format": {"type": "json_object"}}
    with serving(model) as served, closing(served.send(CHAT, body)) as first:
        try:
            entered.wait()
            assert served.complete("a", max_tokens=50).usage.completion_tokens == 50
        finally:
            go_on.set()
        assert first.getresponse().status == 200


def test_a_failure_reaches_its_client_and_no_prompt_reaches_the_log(model, monkeypatch, caplog):
    def fail(*arguments):
        raise OverflowError(HELLO[0]["content"])

    Script(model, monkeypatch, "a")
    monkeypatch.setattr(chat_models._Recital, "poll", fail)
    with serving(model) as served:
        for stream in (False, True):
            with pytest.raises(openai.APIError, match="OverflowError: Hello"):
                list(served.chat(HELLO, stream=stream))
        wait_until(lambda: served.metric("requests_total", status="500") == 2)
    assert "OverflowError" in caplog.text
    assert "Hello" not in caplog.text


def handle_interrupts():
    """A job in a shell's background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def command(*arguments, **variables):
    line = [sys.executable, "-m", "infini", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(
        line,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
        preexec_fn=handle_interrupts,
    ) as process:
        try:
            port = re.search(r"at http://127\.0\.0\.1:(\d+)/v1$", process.stderr.readline())[1]
            yield process, Served(int(port), variables.get("INFINI_API_KEY"))
        finally:
            process.kill()


def test_sigterm_drains_the_running_and_the_queued(folder):
    with command(folder, "--max-batch", 1, INFINI_API_KEY="key") as (process, served):
        assert served.fetch("/v1/models").status == 401
        assert served.client.models.list().data[0].id == folder.name
        key = {"Authorization": "Bearer key"}
        body = ENDLESS | {
            "max_tokens": 300,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        blocker = served.send(COMPLETIONS, ENDLESS | {"stream": True}, key)
        with closing(blocker), blocker.getresponse() as blocking:
            queued = served.send(COMPLETIONS, body, key).getresponse()
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: not served.is_listening())
            assert all(blocking.readline() for _ in range(100))
        *_, usage, done = queued.read().decode().strip().split("\n\n")
        assert json.loads(usage.removeprefix("data: "))["usage"]["completion_tokens"] == 300
        assert (done, process.wait(), process.stderr.read()) == ("data: [DONE]", 0, "")


def test_a_second_interrupt_stops_at_once_and_tells_the_clients(folder):
    with command(folder) as (process, served):
        stream = served.complete("a", stream=True, extra_body=ENDLESS)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: not served.is_listening())
        process.send_signal(signal.SIGINT)
        with pytest.raises(openai.APIError, match="the server was stopped"):
            list(stream)
        assert (process.wait(), process.stderr.read()) == (130, "")


def test_the_command_fails_before_it_loads(capsys, monkeypatch):
    with serve.bind("127.0.0.1", 0) as taken:
        taken.listen()
        assert main(["serve", "/absent", "--port", str(taken.getsockname()[1])]) == 1
    assert "in use" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "infini.serve._app", None)
    monkeypatch.delitem(sys.modules, "infini.serve")
    monkeypatch.delattr("infini.serve")
    assert main(["serve", "/absent"]) == 1
    assert "pip install 'infiniops[serve]'" in capsys.readouterr().err


def test_soak(folder):
    """Every request that is waited for gets what it gives alone, or a time-out, or a 429."""
    deadline = time.monotonic() + float(os.environ.get("INFINI_SOAK_SECONDS", 3))
    rng = random.Random(0)
    starts = ["".join(rng.choices("abcdef ", k=40)) for _ in range(4)]
    bodies = [
        {
            "prompt": rng.choice(starts) + "".join(rng.choices("xyz", k=rng.randrange(80))),
            **{"max_tokens": rng.randrange(1, 120), "temperature": 1, "seed": seed},
            **(
                {"response_format": {"type": "json_object"}, "max_tokens": 20}
                if seed % 8 == 0
                else {}
            ),
        }
        for seed in range(32)
    ]
    with serving(models.load(folder)) as alone:
        texts = [json.loads(alone.fetch(COMPLETIONS, b).text)["choices"][0]["text"] for b in bodies]
    model = models.load(folder, cache_tokens=320, max_batch=6)
    # The engine never gets to this prompt, so that time-outs do not depend on the machine's speed.
    submit, stuck = model.submit, model.encode("stuck")
    model.submit = lambda prompt, *a, **k: submit(
        prompt, *a, **k | {"masked": k["masked"] or prompt == stuck}
    )

    def ask(served, rng, share_stuck):
        index, stream = rng.randrange(len(bodies)), rng.random() < 0.5
        body = {"prompt": "stuck"} if rng.random() < share_stuck else bodies[index]
        with closing(served.send(COMPLETIONS, body | {"stream": stream})) as connection:
            if rng.random() < 0.3:
                time.sleep(rng.random() * 0.02)
                return "left"
            response = connection.getresponse()
            text = response.read().decode()
        events = text.removesuffix("data: [DONE]\n\n").split("data: ")
        parts = [json.loads(event) for event in events if event]
        if "error" in parts[-1]:
            return parts[-1]["error"]["code"]
        assert "".join(part["choices"][0]["text"] for part in parts) == texts[index]
        assert [bool(part["choices"][0]["finish_reason"]) for part in parts].count(True) == 1
        return "answered"

    def has_seen_all():
        return len(seen) == 4 and model.statistics().preemptions > 0

    def client(served, seed):
        rng, outcomes = random.Random(seed), Counter()
        while time.monotonic() < deadline + (0 if has_seen_all() else 120):
            outcomes[outcome := ask(served, rng, 0.3 if seed < 2 else 0)] += 1
            seen.add(outcome)
            assert outcome in ("answered", "left", "timeout", "queue_full")
            time.sleep(0.02 if outcome == "queue_full" else 0)
        return outcomes

    seen = set()
    with serving(model, max_requests=10, timeout=0.5) as served, ThreadPoolExecutor(12) as clients:
        outcomes = sum(clients.map(client, [served] * 12, range(12)), Counter())
        wait_until(lambda: served.metric("requests_total") == outcomes.total())
        wait_until_idle(served, model)
        assert served.metric("requests_total", status="500") == 0
    assert has_seen_all()
    # No page is lost: one request can still have all of them.
    assert len(model.generate([[1] * 300], 20)[0]) == 20
    print(dict(outcomes), model.statistics())
