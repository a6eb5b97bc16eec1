"""Reading a request's parameters, so that none is silently ignored."""

import json
from typing import Any, NoReturn, TypeVar

from infini.serve._errors import ApiError, not_implemented

Value = TypeVar("Value")
_KINDS = {bool: "true or false", str: "a string", list: "a list", dict: "an object"}
_MAX_SHOWN_KEY = 80


class Fields:
    """A JSON object from which parameters are taken. Null is the same as absent."""

    def __init__(self, values: object, path: str = "") -> None:
        if not isinstance(values, dict):
            raise ApiError(f"{path or 'the body'} must be a JSON object", param=path or None)
        self._values = {key: value for key, value in values.items() if value is not None}
        self._prefix = f"{path}." if path else ""

    @classmethod
    def parse(cls, body: bytes) -> "Fields":
        try:
            return cls(json.loads(body, parse_constant=_refuse_constant))
        except RecursionError:
            raise ApiError("the body is nested too deeply") from None
        except ValueError as error:
            raise ApiError(f"the body is not valid JSON: {error}") from None

    def any(self, key: str) -> Any:
        return self._values.pop(key, None)

    def get(self, key: str, kind: type[Value]) -> Value | None:
        value = self.any(key)
        if value is not None and not isinstance(value, kind):
            raise self.invalid(key, _KINDS[kind])
        return value

    def require(self, key: str, kind: type[Value]) -> Value:
        if (value := self.get(key, kind)) is None:
            raise self.invalid(key, _KINDS[kind])
        return value

    def integer(self, key: str, least: int, most: int) -> int | None:
        value = self.any(key)
        if type(value) is float and value.is_integer():
            value = int(value)
        if value is not None and not (type(value) is int and least <= value <= most):
            raise self.invalid(key, f"an integer from {least} to {most}")
        return value

    def number(self, key: str, least: float, most: float) -> float | None:
        value = self.any(key)
        if value is not None and not (type(value) in (int, float) and least <= value <= most):
            raise self.invalid(key, f"a number from {least} to {most}")
        return None if value is None else float(value)

    def choice(self, key: str, *choices: str) -> str:
        """The first is the default."""
        if (value := self.get(key, str)) not in (None, *choices):
            raise self.invalid(key, " or ".join(map(json.dumps, choices)))
        return value or choices[0]

    def section(self, key: str) -> "Fields":
        return Fields(self._values.pop(key, {}), self._prefix + key)

    def ignore(self, *keys: str) -> None:
        for key in keys:
            self.any(key)

    def allow_only(self, defaults: dict[str, tuple[object, ...]]) -> None:
        """For what is not implemented, with the values that ask for nothing."""
        for key, neutral in defaults.items():
            if self.any(key) not in (None, *neutral):
                raise not_implemented(self._prefix + key, f", other than {json.dumps(neutral[0])}")

    def refuse_the_rest(self) -> None:
        for key in self._values:
            raise not_implemented(self._prefix + key[:_MAX_SHOWN_KEY])

    def invalid(self, key: str, expected: str) -> ApiError:
        return ApiError(f"{self._prefix}{key} must be {expected}", param=self._prefix + key)


def texts_or_tokens(fields: Fields, key: str, most: int) -> list[str | list[int]]:
    """A text, a list of token ids, or a list of either."""
    value = fields.any(key)
    if isinstance(value, str) or (isinstance(value, list) and value and type(value[0]) is int):
        value = [value]
    kinds = set(map(type, value)) if isinstance(value, list) else set()
    if kinds != {str} and (kinds != {list} or any(set(map(type, ids)) != {int} for ids in value)):
        raise fields.invalid(key, "a string, a list of token ids, or a list of either")
    if len(value) > most:
        raise fields.invalid(key, f"a list of at most {most} items")
    return list(value)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
