"""A decoder in a file: `infiniops export`, and generating from it in Python and in C."""

import json
import subprocess
from pathlib import Path

import pytest
import tiny_models
import user_decoder
from decoding import PROMPT

from infini import _core, models, ops
from infini.cli import main

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def generate_in_c(tmp_path_factory):
    program, package = tmp_path_factory.mktemp("c") / "generate", Path(_core.__file__).parent
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{package}/include"]
    flags += [f"-L{package}/lib", f"-Wl,-rpath,{package}/lib", "-linfiniops"]
    subprocess.run(["cc", ROOT / "capi/examples/generate.c", *flags, "-o", program], check=True)

    def generate(path, count, prompt):
        command = list(map(str, [program, path, count, *prompt]))
        result = subprocess.run(command, capture_output=True, text=True)
        return result.stderr if result.returncode else list(map(int, result.stdout.split()))

    return generate


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (tiny_models.llama, {}),
        (tiny_models.gpt2, {}),
        (tiny_models.llama, {"dtype": "bfloat16"}),
        (tiny_models.llama, {"quantize": "q8_0"}),
    ],
)
def test_c_gets_the_ids_of_python(make, options, generate_in_c, tmp_path):
    folder, path = make().save(tmp_path / "model"), tmp_path / "decoder.safetensors"
    (plain,) = models.load(folder, **options).generate([PROMPT], 40)
    config = folder / "generation_config.json"
    config.write_text(json.dumps({"repetition_penalty": 0.5}))
    (penalized,) = models.load(folder, **options).generate([PROMPT], 40)
    assert penalized != plain
    end = max(set(penalized), key=penalized.index)
    config.write_text(json.dumps({"repetition_penalty": 0.5, "eos_token_id": [end, 9999]}))

    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    assert main(["export", str(folder), "-o", str(path), *flags]) == 0
    assert generate_in_c(path, 40, PROMPT) == penalized[: penalized.index(end) + 1]
    assert generate_in_c(path, 1, PROMPT) == penalized[:1]
    assert "exceed the model's context of 200" in generate_in_c(path, 194, PROMPT)


def test_the_file_has_no_cache_and_opens_on_any_device(device, tmp_path):
    model, path = models.seeded_llama(tiny_models.LLAMA, cache_tokens=16), tmp_path / "decoder"
    model.step_graph().save(path)
    graph = ops.load(path, device)
    assert graph.get_state("keys.0").shape[0] == 0
    expected = models.seeded_llama(tiny_models.LLAMA).generate([PROMPT], 12)
    assert [models.Engine(graph).submit(PROMPT, 12).result()] == expected


def test_c_runs_a_decoder_that_a_user_wrote(generate_in_c, tmp_path):
    user_decoder.step_graph().save(tmp_path / "decoder")
    assert generate_in_c(tmp_path / "decoder", 20, [3, 1, 4]) == user_decoder.greedy([3, 1, 4], 20)
    assert "outside the vocabulary" in generate_in_c(tmp_path / "decoder", 1, [50])
    assert "usage" in generate_in_c(tmp_path / "decoder", "many", [1])


def test_what_cannot_be_exported(tmp_path, capsys):
    encoder = str(tiny_models.bert().save(tmp_path / "encoder"))
    assert main(["export", encoder, "-o", str(tmp_path / "absent" / "file")]) == 1
    assert "no folder" in capsys.readouterr().err
    assert main(["export", encoder, "-o", str(tmp_path / "file")]) == 1
    assert "is an encoder" in capsys.readouterr().err
    assert not (tmp_path / "file").exists()
