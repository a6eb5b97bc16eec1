"""A server on a free port of the loopback interface, in a thread of the test."""

import http.client
import json
import socket
import threading
import time
import warnings
from contextlib import closing, contextmanager

import openai
from prometheus_client.parser import text_string_to_metric_families

from infini import serve
from infini.serve._server import server_of

_PATIENCE_SECONDS = 300  # It only ends a test that hangs.


class Served:
    def __init__(self, port, api_key=None):
        self.port = port
        self.client = openai.OpenAI(
            base_url=f"http://127.0.0.1:{port}/v1",
            api_key=api_key or "unused",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )

    def chat(self, messages, **options):
        return self.client.chat.completions.create(model="any", messages=messages, **options)

    def complete(self, prompt, **options):
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return self.client.completions.create(model="any", prompt=prompt, **options)

    def send(self, path, body=None, headers=(), method=None):
        """Its connection, to read the answer from or to drop."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, _PATIENCE_SECONDS)
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        method = method or ("GET" if body is None else "POST")
        connection.request(method, path, data, {"Content-Type": "application/json"} | dict(headers))
        return connection

    def fetch(self, *arguments, **options):
        with closing(self.send(*arguments, **options)) as connection:
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def metric(self, name, **labels):
        """The sum over the samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.fetch("/metrics").text)
            for sample in family.samples
            if sample.name == f"infiniops_{name}" and labels.items() <= sample.labels.items()
        )

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def serving(model, **settings):
    server = server_of(serve.create_app(model, serve.Settings(**settings)))
    with serve.bind("127.0.0.1", 0) as listener:
        listener.listen()
        served = Served(listener.getsockname()[1], settings.get("api_key"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with served.client:
                yield served
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def error_of(response):
    error = json.loads(response.text)["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error
