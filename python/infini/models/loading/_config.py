"""Checked access to a model's JSON files."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from infini import ops
from infini.models.loading._printable import printable

Choice = TypeVar("Choice")

MAX_CONTEXT = 1 << 24  # Positions beyond it are not exact in float32.
_MAX_SHOWN = 200  # Characters of a value, which may be a whole vocabulary.


class Config:
    """A JSON object whose errors name the file and the key."""

    def __init__(self, values: object, source: str) -> None:
        if not isinstance(values, Mapping):
            raise ValueError(f"{source} must be a JSON object, not {type(values).__name__}")
        self._values: Mapping[str, Any] = values
        self.source = printable(source)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(_read_json(path), str(path))

    @classmethod
    def read_list(cls, path: Path) -> list[Self]:
        items = _read_json(path)
        if not isinstance(items, list):
            raise ValueError(f"{path} must be a JSON list, not {type(items).__name__}")
        return [cls(item, f"{path}: item {index}") for index, item in enumerate(items)]

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._values if key in self)

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __or__(self, other: "Config") -> "Config":
        return Config({**self._values, **other._values}, f"{self.source} or {other.source}")

    def get(self, key: str, default: Any = None) -> Any:
        """The value, or `default` if it is absent or null."""
        value = self._values.get(key)
        return default if value is None else value

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Config":
        """A key that is null stays so."""
        return Config({**defaults, **self._values}, self.source)

    def is_null(self, key: str) -> bool:
        """Whether the key is there and null, which turns off some options that default to on."""
        return key in self._values and key not in self

    def section(self, key: str) -> "Config":
        return Config(self.get(key, {}), f"{self.source}: {key}")

    def count(
        self, key: str, default: int | None = None, *, minimum: int = 1, maximum: float = math.inf
    ) -> int:
        value = self.get(key, default)
        if type(value) is not int or value < minimum:
            raise self.invalid(key, f"an integer of at least {minimum}")
        if value > maximum:
            raise self.invalid(key, f"at most {maximum}")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        value = self._values.get(key, default)  # No number option takes null for its default.
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise self.invalid(key, "a positive number")
        return float(value)

    def flag(self, key: str, default: bool) -> bool:
        value = False if self.is_null(key) else self.get(key, default)
        if not isinstance(value, bool):
            raise self.invalid(key, "true or false")
        return value

    def text(self, key: str, default: str | None = None) -> str:
        value = self.get(key, default)
        if not isinstance(value, str):
            raise self.invalid(key, "a string")
        return value

    def list_of(self, key: str, *types: type, length: int | None = None) -> list[Any]:
        value = self.get(key)
        is_list = isinstance(value, list) and set(map(type, value)) <= set(types)
        if not is_list or length not in (None, len(value)):
            count = "" if length is None else f"{length} "
            raise self.invalid(key, f"a list of {count}{'strings' if str in types else 'numbers'}")
        return list(value)

    def token_ids(self, key: str) -> frozenset[int]:
        value = self.get(key, [])
        ids = value if isinstance(value, list) else [value]
        if any(type(token) is not int for token in ids):
            raise self.invalid(key, "a token id or a list of them")
        return frozenset(ids)

    def choice(self, key: str, choices: Mapping[str, Choice], default: str | None = None) -> Choice:
        name = self.text(key, default)
        if name not in choices:
            raise self.unsupported(key, *choices)
        return choices[name]

    def allow_only(self, key: str, *implemented: object) -> None:
        """Raises for an option that is set to anything else."""
        if key in self and self.get(key) not in implemented:
            raise self.unsupported(key, *implemented)

    def invalid(self, key: str, expected: str) -> ValueError:
        found = self._shown(key) if key in self else "null" if self.is_null(key) else "missing"
        return ValueError(f"{self.source}: {printable(key)} is {found}, but must be {expected}")

    def unsupported(self, key: str, *implemented: object) -> ops.NotSupportedError:
        others = f" (implemented: {', '.join(map(repr, implemented))})" if implemented else ""
        return ops.NotSupportedError(
            f"{self.source}: {printable(key)} = {self._shown(key)} is not implemented{others}"
        )

    def _shown(self, key: str) -> str:
        text = repr(self.get(key))
        return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _read_json(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{printable(path)} is not valid JSON: {error}") from None
