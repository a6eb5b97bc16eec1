"""Runs the examples of the manual. The blocks of one page share their variables."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from infini import _core
from infini.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(page, languages=("python",)):
    text = (ROOT / page).read_text()
    blocks = re.finditer(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    blocks = [block for block in blocks if block[1] in languages]
    assert len(blocks) == sum(text.count(f"```{language}") for language in languages) > 0
    variables = {"__name__": "example"}
    for block in blocks:
        if block[1] == "sh":
            subprocess.run(["bash", "-ec", block[2]], check=True)
            continue
        # Padded, so that a traceback gives the line on the page.
        source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
        exec(compile(source, ROOT / page, "exec"), variables)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/capture.md",
        "docs/optimization.md",
        "docs/sizes.md",
        "docs/batcher.md",
        "docs/quantization.md",
        "docs/generation.md",
        "docs/custom-operators.md",
        "docs/processes.md",
        pytest.param("docs/models.md", marks=pytest.mark.reference),
        pytest.param("docs/chat.md", marks=pytest.mark.reference),
        pytest.param("docs/serve.md", marks=pytest.mark.reference),
        pytest.param("docs/torch.md", marks=pytest.mark.reference),
    ],
)
def test_examples_run(page):
    run_examples(page)


def test_c_and_cxx_are_quoted_from_programs_that_the_tests_run():
    programs = ["".join(path.read_text().split()) for path in ROOT.glob("*/examples/*.c*")]
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    blocks = re.findall(r"^```c(?:pp)?\n(.*?)^```", pages, re.DOTALL | re.MULTILINE)
    assert len(blocks) > 5
    for block in blocks:
        lines = ["".join(line.split()) for line in block.splitlines()]
        assert any(all(line in program for line in lines) for program in programs), block


def test_getting_started_in_c(tmp_path, monkeypatch, capfd):
    (tmp_path / "capi").symlink_to(ROOT / "capi")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    run_examples("docs/c.md", ("sh",))
    assert capfd.readouterr().out == "11 22 33\n"


def test_loops_in_python_and_from_a_file_in_c(tmp_path, monkeypatch, capfd):
    (tmp_path / "capi").symlink_to(ROOT / "capi")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    run_examples("docs/loops.md", ("python", "sh"))
    assert capfd.readouterr().out == "1.000 2.000 3.000\n"


@pytest.mark.reference
def test_the_way_from_a_model_to_a_c_server(tmp_path, monkeypatch):
    for name in ("serve.c", "example.h"):
        shutil.copy(ROOT / "capi/examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    run_examples("docs/deploy.md", ("python", "sh"))


def test_the_table_of_back_ends_is_what_info_says(capsys):
    page = (ROOT / "docs/back-ends.md").read_text()
    expected = []
    for row in re.findall(r"^\| (\w+) \| `(WITH_\w+)` \| (.*) \| (.*) \| (.*) \|$", page, re.M):
        name, option, hardware, emulated, compiled = row
        state = "built" if name in _core.back_ends() else "not built"
        expected += [f"{name}: {state} ({option})", f"  ran on hardware: {hardware}"]
        expected += [f"  ran emulated: {emulated}", f"  only compiled: {compiled}"]
    assert main(["info", "status"]) == 0
    assert capsys.readouterr().out.splitlines() == expected
    toolchains = {path.stem for path in ROOT.glob("cmake/toolchains/*")}
    assert {line.partition(":")[0] for line in expected[::4]} == {"cpu", "nvidia", *toolchains}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_quoted_paths_exist(page):
    tops = r"\.ci|benchmarks|capi|cmake|docs|eager|graph|python|runtime|tests"
    paths = re.findall(rf"`((?:{tops})/[\w./*-]*)`", page.read_text())
    patterns = [re.sub("NAME|STEM", "*", path).rstrip("/") for path in paths]
    assert [pattern for pattern in patterns if not any(ROOT.glob(pattern))] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_no_merge_conflict_is_left(page):
    assert re.findall(r"^[<=>]{7}.*", page.read_text(), re.MULTILINE) == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
