"""Checking messages in OpenAI's form, and giving them the form that templates expect."""

import json
from collections.abc import Mapping
from typing import Any

# Templates know the newer role `developer` by its older name.
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system"}
_NOT_IMPLEMENTED = ("audio", "function_call")


def checked_messages(messages: object) -> list[dict[str, Any]]:
    """Each has a role, and one string as its content."""
    if not isinstance(messages, list | tuple) or not messages:
        raise ValueError("messages must be a list of at least one message")
    return [_message(each, f"messages[{index}]") for index, each in enumerate(messages)]


def _message(given: object, where: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise ValueError(f"{where} must be an object with a role and a content")
    # Templates ask whether a key is there, so one that says nothing must not be.
    message = {key: value for key, value in given.items() if value is not None}
    for key in _NOT_IMPLEMENTED:
        if key in message:
            raise ValueError(f"{where}.{key} is not implemented")
    if not isinstance(message.get("role"), str) or message["role"] not in _ROLES:
        raise ValueError(f"{where}.role must be one of {', '.join(_ROLES)}")
    message["role"] = _ROLES[message["role"]]
    for key in ("name", "tool_call_id", "reasoning_content"):
        if not isinstance(message.get(key, ""), str):
            raise ValueError(f"{where}.{key} must be a string")
    content = message.get("content", "" if message["role"] == "assistant" else None)
    message["content"] = _text(content, f"{where}.content")
    if calls := message.pop("tool_calls", None):
        if not isinstance(calls, list) or message["role"] != "assistant":
            raise ValueError(f"{where}.tool_calls must be a list, in a message of the assistant")
        message["tool_calls"] = [
            _tool_call(call, f"{where}.tool_calls[{index}]") for index, call in enumerate(calls)
        ]
    return message


def _text(content: object, where: str) -> str:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise ValueError(f"{where} must be a string or a list of text parts")
    for index, part in enumerate(content):
        kind = part.get("type") if isinstance(part, Mapping) else None
        if isinstance(kind, str) and kind != "text":
            raise ValueError(f"{where}[{index}]: the type {kind[:40]!r} is not implemented")
        if kind != "text" or not isinstance(part.get("text"), str):
            raise ValueError(f'{where}[{index}] must be {{"type": "text", "text": "..."}}')
    return "".join(part["text"] for part in content)


def _tool_call(call: Any, where: str) -> dict[str, Any]:
    function = call.get("function") if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise ValueError(f"{where} must have a function with a name")
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):  # Templates turn an object into JSON themselves.
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = None
    if not isinstance(arguments, Mapping):
        raise ValueError(f"{where}.function.arguments must be a JSON object")
    plain = {"name": function["name"], "arguments": arguments}
    return {**call, "type": "function", "function": plain}
