"""Running a chat template, which is a stranger's program, within limits of time and size.

Jinja's sandbox keeps a template away from Python's internals, but lets it loop and allocate.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from contextvars import ContextVar
from datetime import datetime
from functools import wraps
from types import GeneratorType
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

MAX_CHARACTERS = 2**25  # Of the output, and of any value on the way to it.
MAX_SECONDS = 5  # Of the thread's CPU time, so a busy machine refuses nothing.
_MAX_INTEGER_BITS = 4096
_HUGE_WIDTH = re.compile(r"[%:][^\w\s]{0,3}\d{8}")  # In a format string.
_CHECK = "checked value"  # The name of a filter, which no template can spell.

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class SandboxedTemplate:
    """Renders as transformers' `apply_chat_template` does.

    Attributes:
        literals: The strings in the template's source.
    """

    def __init__(self, source: str) -> None:
        environment = _Environment()
        try:
            tree = environment.parse(source)
            self.literals = {node.data for node in tree.find_all(nodes.TemplateData)} | {
                node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)
            }
            checked = _AddChecks().visit(tree).set_environment(environment)
            self._template = environment.from_string(checked)
        except (TemplateError, RecursionError, SyntaxError) as error:
            raise ValueError(f"the model's chat template is not valid: {error}") from None

    def render(self, variables: Mapping[str, object]) -> str:
        """Raises whatever the template's expressions raise."""
        before = _deadline.set(time.thread_time() + MAX_SECONDS)
        try:
            return _concat(self._template.generate(variables))
        finally:
            _deadline.reset(before)


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes no output."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,  # Or it would run parts of the template as it compiles them.
            extensions=[_GenerationTag, loopcontrols],
        )
        self.concat = _concat  # type: ignore[method-assign]
        self.filters["tojson"] = _to_json
        self.filters = {name: _checked_filter(name, each) for name, each in self.filters.items()}
        self.filters[_CHECK] = _checked
        del self.globals["lipsum"]
        self.globals["raise_exception"] = _raise_exception
        self.globals["strftime_now"] = lambda format: datetime.now().strftime(format)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        if isinstance(owner, str | bytes | int):
            _check_arguments(function.__name__, (owner, *args, *kwargs.values()))
        return _checked(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            _check_arguments("format", (left, *(right if isinstance(right, tuple) else [right])))
        elif operator == "*" and isinstance(left, int) != isinstance(right, int):
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            _require_size(0 if isinstance(repeated, float) else count * _size(repeated))
        elif operator in ("*", "**") and isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            if (
                bits * right if operator == "**" else bits + right.bit_length()
            ) > _MAX_INTEGER_BITS:
                raise SecurityError(f"it made a number of more than {_MAX_INTEGER_BITS} bits")
        return _checked(super().call_binop(context, operator, left, right))


class _AddChecks(NodeTransformer):
    """Checks what the environment has no hook for: loops, `~` and literal containers."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.For):
            node.body.insert(0, nodes.ExprStmt(_check_of(nodes.Const(None)), lineno=node.lineno))
        is_tuple_value = isinstance(node, nodes.Tuple) and node.ctx == "load"
        if is_tuple_value or isinstance(node, nodes.Concat | nodes.List | nodes.Dict):
            return _check_of(node)
        return node


def _check_of(node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, _CHECK, [], [], None, None, lineno=node.lineno or 1)


def _checked(value: Any) -> Any:
    if isinstance(value, GeneratorType):
        return _checked_items(value)
    _size(value)
    return value


def _checked_items(items: Iterable[Any]) -> Iterator[Any]:
    total = 0
    for item in items:
        total += _size(item)
        _require_size(total)
        yield item


def _concat(pieces: Iterable[str]) -> str:
    return "".join(_checked_items(pieces))


def _size(value: object) -> int:
    """About the length of its text. It raises past either limit."""
    if time.thread_time() > _deadline.get():
        raise SecurityError(f"it ran for more than {MAX_SECONDS} s")
    total, pending = 0, [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes):
            total += len(item)
        elif isinstance(item, dict):
            pending += (*item, *item.values())
        elif isinstance(item, list | tuple | MappingView):
            pending += item  # type: ignore[arg-type]
        total += 4
        _require_size(total)
    return total


def _require_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise SecurityError(f"it made a value of more than {MAX_CHARACTERS:,} characters")


def _checked_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if name == "join":  # Its items must be counted before it runs.
            args = tuple(list(arg) if isinstance(arg, GeneratorType) else arg for arg in args)
        _check_arguments(name, (*args, *kwargs.values()))
        return _checked(function(*args, **kwargs))

    return checked


def _check_arguments(name: str, arguments: tuple[Any, ...]) -> None:
    """Raises before a filter or method that would multiply the size of its arguments."""
    texts = [argument for argument in arguments if isinstance(argument, str)]
    width = max((argument for argument in arguments if isinstance(argument, int)), default=0)
    if name in ("batch", "center", "ljust", "rjust", "slice", "to_bytes", "zfill"):
        _require_size(width)
    elif name in ("expandtabs", "indent") and texts:
        lines = texts[0].count("\n") + texts[0].count("\t") + 1
        _require_size(lines * max([width, *map(len, texts[1:])]))
    elif name == "replace" and len(texts) == 3:
        _require_size(texts[0].count(texts[1]) * len(texts[2]))
    elif name == "join":
        sized = (each for each in arguments if isinstance(each, str | list | tuple | dict | range))
        _require_size(math.prod(map(len, sized)))
    elif name in ("format", "format_map") and texts:
        _require_size(MAX_CHARACTERS + 1 if _HUGE_WIDTH.search(texts[0]) else 0)
        _require_size(width if "*" in texts[0] or ":{" in texts[0] else 0)


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML, and sorts the keys."""
    _require_size(indent if isinstance(indent, int) else 0)
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    return encoder.encode(value) if indent is None else _concat(encoder.iterencode(value))


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)
