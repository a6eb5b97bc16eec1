"""The routes, and the life of a request."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from infini import ops
from infini.models import Model
from infini.serve._decoder import Decoder, Job
from infini.serve._encoder import Encoder
from infini.serve._errors import ApiError, bad_request, internal_error
from infini.serve._fields import Fields
from infini.serve._generation import Generation
from infini.serve._guard import Guard
from infini.serve._http import Exchange, error_response, to_json
from infini.serve._metrics import Metrics
from infini.serve._responses import Responses
from infini.serve._settings import Settings

Result = TypeVar("Result")
_Handler = Callable[[Exchange, bytes, float], Coroutine[Any, Any, None]]

_CLIENT_LEFT = 499  # As nginx logs it.
_ERROR_SECONDS = 5  # For a client to take an error, if it has stopped reading.
_EMBEDDED_AT_ONCE = 64  # Texts. A client that leaves costs no more than these.
# Each kind of work has threads of its own, so that none waits behind another.
_PREPARING_THREADS = 4
_MASK_THREADS = 4
_EMBEDDING_THREADS = 32  # They mostly wait, while the model batches their texts.


def create_app(model: Model, settings: Settings | None = None) -> Starlette:
    """An ASGI application that serves `model`."""
    settings = settings or Settings()
    service = _Service(model, settings)
    posts: dict[str, _Handler] = {
        "/v1/chat/completions": partial(service.generate, Decoder.chat),
        "/v1/completions": partial(service.generate, Decoder.completion),
        "/v1/embeddings": service.embed,
    }
    routes = [
        *(
            Route(path, _Post(service, path, each), methods=["POST"])
            for path, each in posts.items()
        ),
        Route("/v1/models", service.list_models),
        Route("/v1/models/{name:path}", service.show_model),
        Route("/health", service.health),
        Route("/metrics", service.show_metrics),
    ]
    middleware = [Middleware(Guard, settings)]
    if origins := settings.allowed_origins:
        cors = Middleware(CORSMiddleware, origins, allow_methods=["*"], allow_headers=["*"])
        middleware.insert(0, cors)
    return Starlette(
        routes=routes, middleware=middleware, exception_handlers={HTTPException: _no_route}
    )


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"{error.detail}: {request.method} {request.scope['path'][:200]}"
    response = error_response(ApiError(message, error.status_code))
    response.headers.update(error.headers or {})
    return response


@dataclass(frozen=True)
class _Post:
    """Starlette hands the raw connection to an endpoint that is not a function."""

    service: "_Service"
    path: str
    handler: _Handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.service.answer(self.path, self.handler, Exchange(scope, receive, send))


class _Service:
    def __init__(self, model: Model, settings: Settings) -> None:
        self._model = model
        self._settings = settings
        self._served = Encoder(model) if _embeds(model) else Decoder(model)
        self._created = int(time.time())
        self._in_progress = 0
        decoder = model if isinstance(self._served, Decoder) else None
        self._metrics = Metrics(decoder, lambda: self._in_progress)
        self._preparing_threads = ThreadPoolExecutor(_PREPARING_THREADS, "prepare")
        self._mask_threads = ThreadPoolExecutor(_MASK_THREADS, "mask")
        self._embedding_threads = ThreadPoolExecutor(_EMBEDDING_THREADS, "embed")

    async def answer(self, path: str, handler: _Handler, exchange: Exchange) -> None:
        start = time.monotonic()
        try:
            with self._admitted(1):
                body = await exchange.body(self._settings.max_body_bytes)
                async with asyncio.timeout(self._settings.timeout):
                    await exchange.while_connected(handler(exchange, body, start))
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            with suppress(TimeoutError):
                await asyncio.wait_for(exchange.send_error(self._reported(error)), _ERROR_SECONDS)
        status = exchange.status if exchange.is_complete else _CLIENT_LEFT
        self._metrics.requests.labels(path, status).inc()
        if status == 200:
            self._metrics.duration.labels(path).observe(time.monotonic() - start)

    async def generate(
        self, read: Callable[[Decoder, Fields], Job], exchange: Exchange, body: bytes, start: float
    ) -> None:
        if not isinstance(decoder := self._served, Decoder):
            raise ApiError("the model is an encoder: it embeds, but does not generate")
        job = await self._prepare(lambda: read(decoder, Fields.parse(body)))
        choices = len(job.prompts) * len(job.samplings)
        if choices > (limit := self._settings.max_requests):  # So a retry would not help.
            raise ApiError(f"the server takes at most {limit} choices at once", param="n")
        generation = Generation(decoder, job, self._mask_threads)
        responses = Responses(decoder, job, self._settings.name)
        with ExitStack() as stack:
            stack.enter_context(self._admitted(choices - 1))
            stack.callback(self._end, generation, start)
            with _as_bad_request():
                generation.submit()
            if job.is_streamed:
                await _stream(exchange, job, generation, responses)
            else:
                deltas = [delta async for delta in generation.deltas()]
                whole = partial(responses.whole, deltas, generation.usage())
                await exchange.send_json(
                    to_json(whole())
                    if job.logprobs is None
                    else await self._prepare(lambda: to_json(whole()))
                )

    async def embed(self, exchange: Exchange, body: bytes, start: float) -> None:
        if not isinstance(encoder := self._served, Encoder):
            raise ApiError("the model is a decoder: it generates, but does not embed")
        job = await self._prepare(lambda: encoder.job(Fields.parse(body)))
        loop, indices = asyncio.get_running_loop(), range(len(job.inputs))
        items = []
        for first in indices[::_EMBEDDED_AT_ONCE]:
            part = indices[first : first + _EMBEDDED_AT_ONCE]
            items += await loop.run_in_executor(self._embedding_threads, encoder.items, job, part)
        count = sum(map(len, job.inputs))
        usage = {"prompt_tokens": count, "total_tokens": count}
        head = to_json({"object": "list", "model": self._settings.name, "usage": usage})
        await exchange.send_json(f'{head[:-1]},"data":[{",".join(items)}]}}')

    async def list_models(self, request: Request) -> Response:
        return _json_response({"object": "list", "data": [self._description()]})

    async def show_model(self, request: Request) -> Response:
        if request.path_params["name"] != self._settings.name:
            message = f"the only model here is {self._settings.name}"
            return error_response(ApiError(message, 404, param="model", code="model_not_found"))
        return _json_response(self._description())

    async def health(self, request: Request) -> Response:
        return _json_response({"status": "ok"})

    async def show_metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def _description(self) -> dict[str, object]:
        return {
            "id": self._settings.name,
            "object": "model",
            "created": self._created,
            "owned_by": "infiniops",
            "max_model_len": self._served.max_length,
        }

    def _reported(self, error: Exception | asyncio.CancelledError) -> ApiError:
        if isinstance(error, asyncio.CancelledError):
            return ApiError("the server was stopped", 503)
        if isinstance(error, TimeoutError):
            message = f"the request took more than {self._settings.timeout:g} s"
            return ApiError(message, 504, code="timeout")
        return error if isinstance(error, ApiError) else internal_error(error)

    def _end(self, generation: Generation, start: float) -> None:
        generation.cancel()
        if generation.first_token_time is not None:
            self._metrics.first_token.observe(generation.first_token_time - start)

    async def _prepare(self, work: Callable[[], Result]) -> Result:
        with _as_bad_request():
            return await asyncio.get_running_loop().run_in_executor(self._preparing_threads, work)

    @contextmanager
    def _admitted(self, count: int) -> Iterator[None]:
        limit = self._settings.max_requests
        if self._in_progress + count > limit:
            raise ApiError(f"the queue is full, at {limit} requests", 429, code="queue_full")
        self._in_progress += count
        try:
            yield
        finally:
            self._in_progress -= count


async def _stream(
    exchange: Exchange, job: Job, generation: Generation, responses: Responses
) -> None:
    await exchange.send_events(list(map(to_json, responses.first_chunks())))
    async for delta in generation.deltas():
        await exchange.send_events(list(map(to_json, responses.chunks(delta))))
    usage = [to_json(responses.usage_chunk(generation.usage()))] if job.streams_usage else []
    await exchange.send_events([*usage, "[DONE]"], is_last=True)


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except (ValueError, ops.NotSupportedError) as error:
        raise bad_request(error) from None
    except RecursionError:
        raise ApiError("the body is nested too deeply") from None


def _embeds(model: Model) -> bool:
    try:
        model.embed([])
    except ops.NotSupportedError:
        return False
    return True


def _json_response(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")
