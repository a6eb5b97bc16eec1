"""A file that a model lacks, beside one that is only out of reach."""

import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import tiny_models
from huggingface_hub import constants
from huggingface_hub.errors import LocalEntryNotFoundError

from infini import models, ops

NAME, COMMIT = "someone/tiny", "a" * 40
PRESENT = ["modules.json", "sentence_bert_config.json", "tokenizer.json", "model.safetensors"]
ABSENT = [
    "added_tokens.json",
    "config_sentence_transformers.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The hub's cache of a model, offline."""
    cache = tmp_path / "models--someone--tiny"
    (cache / "snapshots").mkdir(parents=True)
    tiny_models.save_sentence_model(cache / "snapshots" / COMMIT)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(COMMIT)
    (cache / ".no_exist" / COMMIT).mkdir(parents=True)
    for file in ABSENT:
        (cache / ".no_exist" / COMMIT / file).touch()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return cache


def assert_loads_whole():
    assert np.linalg.norm(models.load(NAME).embed(["text"])) == pytest.approx(1)


def answer_with(status, monkeypatch):
    """As the client fails when a server gives that status, and no more, for an uncached file."""

    def download(name, file, revision):
        if isinstance(path := huggingface_hub.try_to_load_from_cache(name, file), str):
            return path
        cause = OSError(status)
        cause.response = SimpleNamespace(status_code=status)
        raise LocalEntryNotFoundError(file) from cause

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)


def test_a_cached_model_loads_offline(cache):
    assert_loads_whole()


@pytest.mark.parametrize("file", PRESENT + ABSENT)
def test_a_partly_cached_model_is_refused_offline(file, cache):
    (cache / ("snapshots" if file in PRESENT else ".no_exist") / COMMIT / file).unlink()
    with pytest.raises(FileNotFoundError, match=f"{file} is neither cached nor known to be absent"):
        models.load(NAME)


def test_cached_shards_need_no_word_on_the_single_file(cache):
    (cache / "snapshots" / COMMIT / "model.safetensors").unlink()
    tiny_models.bert().save(cache / "snapshots" / COMMIT, shards=2)
    assert_loads_whole()


def test_of_the_cached_files_only_the_first_costs_a_request(cache, monkeypatch):
    asked, download = [], huggingface_hub.hf_hub_download

    def noted(name, file, revision):
        asked.append(file)
        return download(name, file, revision=revision)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", noted)
    assert_loads_whole()
    assert set(asked) == {"config.json", "adapter_config.json", *ABSENT}


def test_the_listing_of_a_snapshot_tells_what_is_absent(cache, monkeypatch):
    listing = [SimpleNamespace(path=file) for file in PRESENT]
    monkeypatch.setattr(
        huggingface_hub, "get_cached_repo_tree", lambda name, revision: listing, raising=False
    )
    shutil.rmtree(cache / ".no_exist")
    assert_loads_whole()
    (cache / "snapshots" / COMMIT / "modules.json").unlink()
    with pytest.raises(FileNotFoundError, match=r"modules\.json is neither cached"):
        models.load(NAME)


def test_a_mirrors_404_means_absent_also_later_offline(cache, monkeypatch):
    shutil.rmtree(cache / ".no_exist")
    with monkeypatch.context() as online:
        answer_with(404, online)
        assert_loads_whole()
        with pytest.raises(FileNotFoundError, match="neither a folder nor a model"):
            models.load("someone/else")
    assert_loads_whole()


def test_a_servers_failure_does_not_mean_absent(cache, monkeypatch):
    (cache / "snapshots" / COMMIT / "modules.json").unlink()
    answer_with(503, monkeypatch)
    with pytest.raises(FileNotFoundError, match=r"modules\.json is neither cached.*503"):
        models.load(NAME)


@pytest.mark.parametrize("file", PRESENT + ABSENT)
def test_a_dangling_link_is_named(file, tmp_path):
    (tiny_models.save_sentence_model(tmp_path) / file).unlink(missing_ok=True)
    (tmp_path / file).symlink_to("gone")
    with pytest.raises(FileNotFoundError, match=f"{file} is a link to gone, which does not exist"):
        models.load(tmp_path)


def test_a_file_outside_the_model_is_refused(tmp_path):
    index = tiny_models.llama().save(tmp_path, shards=2) / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"norm.weight": "../other"}}))
    with pytest.raises(ValueError, match="outside the model"):
        models.load(tmp_path)


def test_an_adapter_beside_the_weights_is_refused(tmp_path):
    (tiny_models.llama().save(tmp_path) / "adapter_config.json").write_text("{}")
    with pytest.raises(ops.NotSupportedError, match=r"has an adapter_config\.json"):
        models.load(tmp_path)
