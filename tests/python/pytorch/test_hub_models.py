"""Published models, unchanged, beside PyTorch's eager mode."""

import pytest
import torch
import transformers

from infini import ops
from infini.torch import Report, export

pytestmark = pytest.mark.reference

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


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


def test_minilm_in_a_file_takes_any_batch_and_length(tmp_path):
    model = transformers.AutoModel.from_pretrained(MINILM).eval()
    axes = dict.fromkeys(("input_ids", "attention_mask"), ("batch", "seq"))
    export(model, sentences(2, 8), axes=axes).save(tmp_path / "minilm")
    graph = ops.load(tmp_path / "minilm")
    for shape in [(1, 5), (3, 40)]:
        inputs = sentences(*shape)
        for name, result in graph.run(**inputs).items():
            assert_near(torch.from_dlpack(result), model(**inputs)[name])
    with ops.Batcher(graph) as batcher:
        result = batcher.submit(**inputs).result()["pooler_output"]
    assert_near(torch.from_dlpack(result), model(**inputs).pooler_output)
