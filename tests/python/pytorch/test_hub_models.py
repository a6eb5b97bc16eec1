"""Published models, unchanged, beside PyTorch's eager mode."""

import pytest
import torch
import transformers

from infini import ops
from infini.torch import Report, export

pytestmark = pytest.mark.reference

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def assert_near(ours, theirs):
    """The documented tolerance: 1e-5 of the largest value."""
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5 * theirs.abs().max().item())


def compiled(model, **options):
    return torch.compile(model, backend="infiniops", options={"strict": True} | options)


def sentences(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, length // 2 :] = 0
    return {"input_ids": torch.randint(1000, 30000, (batch, length)), "attention_mask": mask}


@pytest.mark.parametrize(
    ("name", "kind", "output"),
    [
        (MINILM, transformers.AutoModel, "last_hidden_state"),
        ("distilbert/distilgpt2", transformers.AutoModelForCausalLM, "logits"),
    ],
    ids=["MiniLM", "distilgpt2"],
)
def test_a_text_model_needs_no_fallback(name, kind, output):
    model, report = kind.from_pretrained(name).eval(), Report()
    fast = compiled(model, report=report)
    for shape in [(1, 9), (3, 14), (5, 6)]:
        inputs = sentences(*shape)
        assert_near(fast(**inputs)[output], model(**inputs)[output])
    assert report.segments == 2  # For the first shape, and for any.


def test_resnet_50():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    images = torch.randn(2, 3, 224, 224)
    assert_near(compiled(model.eval())(images).logits, model(images).logits)


def test_resnet_18_in_a_file_takes_any_picture(tmp_path):
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]
    )
    model = transformers.ResNetForImageClassification(config).eval()
    axes = {"pixel_values": ("batch", None, "height", "width")}
    export(model, torch.randn(1, 3, 64, 64), axes=axes).save(tmp_path / "resnet")
    graph = ops.load(tmp_path / "resnet")
    for batch, *size in [(1, 1, 1), (2, 1, 70), (1, 32, 32), (3, 33, 17), (1, 224, 301)]:
        images = torch.randn(batch, 3, *size)
        assert_near(torch.from_dlpack(graph.run(images)["logits"]), model(images).logits)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (MINILM, transformers.AutoModel),
        ("distilbert/distilgpt2", transformers.AutoModelForCausalLM),
        pytest.param(SMOL, transformers.AutoModelForCausalLM, marks=pytest.mark.slow),
    ],
    ids=["MiniLM", "distilgpt2", "SmolLM2"],
)
def test_a_text_model_in_a_file_takes_any_batch_and_length(name, kind, tmp_path):
    model = kind.from_pretrained(name, dtype=torch.float32, use_cache=False).eval()
    axes = dict.fromkeys(("input_ids", "attention_mask"), ("batch", "seq"))
    export(model, sentences(2, 8), axes=axes).save(tmp_path / "model")
    graph = ops.load(tmp_path / "model")
    for shape in [(1, 1), (1, 2), (1, 5), (3, 1), (3, 40)]:
        inputs = sentences(*shape)
        inputs["attention_mask"][:, 0] = 1
        expected = model(**inputs)
        for output, result in graph.run(**inputs).items():
            assert_near(torch.from_dlpack(result), expected[output])
    with ops.Batcher(graph) as batcher:
        result = batcher.submit(**inputs).result()[output]
    assert_near(torch.from_dlpack(result), expected[output])
