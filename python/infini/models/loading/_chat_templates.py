"""Finding a model's chat templates."""

from pathlib import Path

from infini.models.loading._config import Config
from infini.models.loading._files import ModelFiles
from infini.models.loading._printable import printable


def read_chat_templates(files: ModelFiles, tokenizer_config: Config) -> dict[str, str]:
    """By name. As in transformers, files of their own come before `tokenizer_config.json`."""
    # Only a chat needs them, so a model that was cached without them still loads offline.
    if default := files.find_if_reachable("chat_template.jinja"):
        tool_use = files.find_if_reachable("additional_chat_templates/tool_use.jinja")
        paths = {"default": default, "tool_use": tool_use}
        return {name: _read_text(path) for name, path in paths.items() if path}
    if "chat_template" in tokenizer_config:
        return _listed(tokenizer_config)
    of_processor = files.find_if_reachable("chat_template.json")
    return _listed(Config.read(of_processor)) if of_processor else {}


def _listed(config: Config) -> dict[str, str]:
    listed = config.get("chat_template")
    if isinstance(listed, list):
        items = [Config(item, f"{config.source}: chat_template") for item in listed]
        return {item.text("name"): item.text("template") for item in items}
    if isinstance(listed, dict):
        return {name: config.section("chat_template").text(name) for name in listed}
    return {"default": config.text("chat_template")}


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(f"{printable(path)} is not valid UTF-8: {error}") from None
