"""Small helpers for writing source text."""

import textwrap
from collections.abc import Iterable

NOTICE = "Generated from eager/ops/declarations. Do not edit."


def comment(text: str, marker: str = "// ") -> str:
    """`text` as a comment within 80 columns, paragraph by paragraph."""
    paragraphs = (
        textwrap.fill(paragraph, 80, initial_indent=marker, subsequent_indent=marker)
        for paragraph in text.split("\n\n")
    )
    return f"\n{marker.rstrip()}\n".join(paragraphs)


def call(head: str, items: Iterable[str], tail: str = "") -> str:
    """`head(items)tail`, with an item a line if it is too long for one."""
    listed = list(items)
    line = f"{head}({', '.join(listed)}){tail}"
    if len(line) <= 80:
        return line
    return f"{head}(\n    " + ",\n    ".join(listed) + f"){tail}"


def source(includes: Iterable[str], namespace: str, blocks: Iterable[str]) -> str:
    """A C++ file."""
    lines = "\n".join(f"#include {name}" for name in includes)
    body = "\n\n".join(blocks)
    if namespace:
        body = f"namespace {namespace} {{\n\n{body}\n\n}}  // namespace {namespace}"
    return f"// {NOTICE}\n{lines}\n\n{body}\n"


def guarded(guard: str, text: str) -> str:
    return f"#ifndef {guard}\n#define {guard}\n\n{text}\n#endif  // {guard}\n"
