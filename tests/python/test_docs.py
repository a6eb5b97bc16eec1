"""Runs the Python examples of the manual. The blocks of one page share their variables."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/capture.md",
        "docs/optimization.md",
        "docs/sizes.md",
        "docs/batcher.md",
        "docs/custom-operators.md",
    ],
)
def test_examples_run(page):
    text = (ROOT / page).read_text()
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert len(blocks) == text.count("```python")
    if not blocks:
        pytest.skip("the page has no Python example")
    variables = {"__name__": "example"}
    for block in blocks:
        # Padded, so that a traceback gives the line on the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, ROOT / page, "exec"), variables)
