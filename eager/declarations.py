"""Every operator, declared once.

The generator derives the C and C++ functions, the Python binding and its stub, and the reference
from these signatures. `generator/schema.py` explains the vocabulary.
"""

from generator.schema import DataType, InOut, Like, Out, Scalar, Tensor, elementwise, operator

# Arithmetic


@operator(
    forms={"": "input other", "Alpha": ...},
    functors=("Add", "AddScaled"),
)
def add(input: Tensor, other: Tensor | Scalar, alpha: Scalar = 1, *, out: Out) -> None:
    """`input + alpha * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(functors=("Sub", "SubScaled"))
def sub(input: Tensor, other: Tensor | Scalar, alpha: Scalar = 1, *, out: Out) -> None:
    """`input - alpha * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(functors=("Mul",))
def mul(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(
    forms={"": "input other", "Rounded": ...},
    functors=("Div", "DivTrunc", "DivFloor"),
    checked=("other",),
)
def div(
    input: Tensor, other: Tensor | Scalar, rounding_mode: str | None = None, *, out: Out
) -> None:
    """`input / other`, broadcast, in one numeric dtype.

    `rounding_mode` is `"trunc"` or `"floor"`. Without one, integers give float32. With one, an
    integer division by zero is an error.
    """


# Comparing and choosing


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def eq(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input == other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def ne(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input != other`, broadcast, as bool. True where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def lt(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input < other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def le(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input <= other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def gt(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input > other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def ge(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input >= other`, broadcast, as bool. False where either is NaN."""


@operator(
    in_place=("condition", "input", "other"),
    mixes=dict.fromkeys(("condition", "input", "other"), 0),
)
def where(condition: Tensor, input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input` where the bool or uint8 `condition` is true, and else `other`, all broadcast."""


# Activations


@elementwise(integers=True)
def relu(input: Tensor, *, out: Out) -> None:
    """Replaces negative values with zero. Keeps NaN and -0.0."""


@elementwise()
def silu(input: Tensor, *, out: Out) -> None:
    """`input * sigmoid(input)`."""


@elementwise()
def tanh(input: Tensor, *, out: Out) -> None:
    """The hyperbolic tangent."""


@operator(functors=("Gelu", "GeluTanh"))
def gelu(input: Tensor, approximate: str = "none", *, out: Out) -> None:
    """The Gaussian error linear unit: exact with `"none"`, or approximated with `"tanh"`."""


@operator(functors=("SiluMul",), elementwise=False, mixes={"input": 1})
def silu_and_mul(input: Tensor, *, out: Out) -> None:
    """`silu` of the first half of the last axis, times the second half."""


# Moving data


@operator(forms={"": "input", "To": ...}, elementwise=True)
def cast(input: Tensor, dtype: DataType | None = None, *, out: Out) -> None:
    """Converts to `dtype`, which defaults to `out`'s.

    Floats round to nearest even. A float becomes an integer by truncation and saturates; NaN
    becomes 0. Integers wrap around.
    """


@operator(elementwise=True)
def copy(src: Tensor, non_blocking: bool = False, *, out: Out) -> None:
    """Copies `src`, broadcast to `out`'s shape, in one dtype. `non_blocking` has no effect.

    Row-major tensors of one shape can also be copied between the host and a GPU.
    """


@operator(elementwise=True)
def fill(input: Like, value: Tensor | Scalar, *, out: Out) -> None:
    """Sets all of `out` to `value`, a number or a tensor of one element.

    `input` gives the shape and the dtype, and is not read.
    """


@operator()
def arange(start: Scalar, end: Scalar, step: Scalar = 1, *, out: Out) -> None:
    """The values from `start` up to, but without, `end`.

    The dtype is `out`'s. Allocated, it is int64 for integer arguments and float32 otherwise.
    """


@operator(mixes={"tensors": "dim"})
def cat(tensors: list[Tensor], dim: int = 0, *, out: Out) -> None:
    """Joins tensors of one dtype along `dim`."""


@operator(
    forms={
        "": "input weight",
        "Full": ...,
        "Legacy": "input weight padding_idx scale_grad_by_freq sparse",
    },
    packed=("weight",),
    written_with={"weight": "max_norm"},
    checked=("input",),
    mixes={"input": 0},
)
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    out: Out,
) -> None:
    """Gathers the rows of `weight` that the int32 or int64 `input` names.

    `out` may have another float dtype than `weight`. Of the options, only `max_norm` affects
    values: as in PyTorch, selected rows whose norm exceeds it are rescaled, in `weight` too.
    """


@operator(checked=("index",), mixes={"input": "dim", "index": 0})
def index_select(input: Tensor, index: Tensor, dim: int = 0, *, out: Out) -> None:
    """Gathers the slices of `input` along `dim` that the int32 or int64 vector `index` names."""


# Matrix products


@operator(packed=("weight",), family="product", mixes={"input": 1})
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Out) -> None:
    """`input @ weight.T + bias`, with `weight` `[N, K]` and `bias` `[N]`.

    The operands may mix float32, float16 and bfloat16. Sums are float32; `out` has `input`'s dtype.
    """


@operator(packed=("other",), family="product", mixes={"input": 1, "other": 2})
def matmul(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The matrix product, with NumPy's rules for vectors and batch axes. Dtypes as in `linear`."""


@operator(forms={"": "a b", "Full": ...}, packed=("b",), family="product", mixes={"a": 0, "b": 2})
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    trans_a: bool | None = None,
    trans_b: bool | None = None,
    *,
    y: Out,
) -> None:
    """`alpha * a @ b` for matrices, or batches of them, each optionally transposed.

    `c` must be absent, so `beta` has no effect and `y` is not read. Dtypes as in `linear`.
    """


# Rows


@operator(
    forms={"": "input weight", "Eps": ...}, in_place=("input",), family="norm", mixes={"input": 1}
)
def rms_norm(input: Tensor, weight: Tensor, eps: float = 1e-6, *, out: Out) -> None:
    """`input / sqrt(mean(input ** 2) + eps) * weight` over the last axis."""


@operator(in_place=("input",), family="norm", mixes={"input": 1})
def layer_norm(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    out: Out,
) -> None:
    """`(input - mean) / sqrt(variance + eps) * weight + bias` over the last axis."""


@operator(in_place=("input",), mixes={"input": "dim"})
def softmax(input: Tensor, dim: int = -1, dtype: DataType | None = None, *, out: Out) -> None:
    """Softmax along `dim`, as `dtype` if given. A row that is all -inf gives NaN."""


@operator(mixes={"input": 0})
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Out) -> None:
    """The int64 index of the first NaN, or else the first maximum, along `dim` or over all."""


@operator(mixes={"input": 0})
def sum(
    input: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: DataType | None = None,
    *,
    out: Out,
) -> None:
    """The sum over the axes in `dim`, or over all if it names none.

    `input` is first converted to `dtype`, which defaults to its own for floats and else to int64.
    Floats are added in float64 and rounded once; integers wrap around. Zeros at the end of a
    reduced axis do not change a result's bits.
    """


@operator(forms={"": ..., "All": "input dtype"}, mixes={"input": 0})
def mean(
    input: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: DataType | None = None,
    *,
    out: Out,
) -> None:
    """`sum`, divided by the number of terms before it is rounded. Integers need a float `dtype`."""


@operator(mixes={"logits": 1, "temperature": 0, "top_k": 0, "top_p": 0, "state": 1})
def sample(
    logits: Tensor, temperature: Tensor, top_k: Tensor, top_p: Tensor, state: InOut, *, out: Out
) -> None:
    """Draws an int64 token from each row of `softmax(logits / temperature)`, for `[B, V]` logits.

    The float32 `temperature` and `top_p` and the int32 or int64 `top_k` are `[B]`. Tokens rank by
    logit, and equal ones by lower index. If `top_k` is positive, that many stay. Then, if `top_p`
    lies strictly between 0 and 1, the fewest stay that hold that share of what is left. A row gets
    `argmax`'s answer if its temperature is not positive or its maximum is not finite.

    A row of the int64 or uint64 `state` `[B, 2]` is a seed and a counter for Philox4x64-10. Every
    call adds 1 to every counter. A token depends only on its own row of each argument.
    """


# Attention


@operator(
    forms={"": "positions query key cos_sin_cache head_size is_neox", "Full": ...},
    packed=("cos_sin_cache",),
    checked=("positions",),
    mixes={"positions": 0, "query": 1, "key": 1},
)
def rotary_embedding(
    positions: Tensor,
    query: InOut,
    key: InOut | None,
    cos_sin_cache: Tensor,
    head_size: int,
    is_neox: bool = True,
    rope_dim_offset: int = 0,
    inverse: bool = False,
) -> None:
    """Rotates `query` and `key` in place by the angles of their `positions`, `[T]` or `[B, S]`.

    Both end in `[heads * head_size]` or `[heads, head_size]`. A row of `cos_sin_cache` `[P, R]`
    holds R/2 cosines, then R/2 sines, for the R channels from `rope_dim_offset` on. `is_neox` pairs
    channel i with i + R/2; otherwise neighbours pair.
    """


@operator(
    checked=("slot_mapping",), mixes={"key": 2, "value": 2, "slot_mapping": 0}, skips="slot_mapping"
)
def reshape_and_cache_flash(
    key: Tensor,
    value: Tensor,
    slot_mapping: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    kv_cache_dtype: str,
    key_cache: InOut,
    value_cache: InOut,
) -> None:
    """Writes `key` and `value` `[T, H, D]` into caches `[blocks, block_size, H, D]`.

    Token t goes to slot `slot_mapping[t]`, counted across blocks; a negative slot is skipped. The
    caches may have another float dtype. `kv_cache_dtype` must be `"auto"`, which uses no scales.
    """


@operator(
    forms={"": "query key value", "Full": ...},
    mixes=dict.fromkeys(("query", "key", "value", "attn_mask"), 2),
)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    out: Out,
) -> None:
    """PyTorch's attention on `[B, H, L, D]`, `[H, L, D]` or `[L, D]`.

    The causal mask is aligned top-left. A bool or uint8 `attn_mask` attends where true; a float one
    is added. A fully masked row gives zeros. `dropout_p` must be 0.
    """


@operator(
    forms={"": "q k_cache v_cache out", "Full": ...},
    written_with={"k_cache": "k", "v_cache": "v"},
    checked=("cache_seqlens", "cache_batch_idx", "cache_leftpad", "block_table"),
    mixes={
        "q": 3,
        "k": 3,
        "v": 3,
        "cache_seqlens": 0,
        "cache_leftpad": 0,
        "block_table": 1,
        "alibi_slopes": 1,
    },
)
def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: Tensor | int | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: list[int] = [-1, -1],  # noqa: B006
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    out: Out,
    softmax_lse: Out | None,
) -> None:
    """FlashAttention's decoding call: `q` `[B, Sq, H, D]` attends to a key and value cache.

    The caches are `[B, S, Hkv, D]`, or `[pages, page_size, Hkv, D]` with an int32 `block_table`
    `[B, max_pages]`, of any float dtype and page size. `cache_seqlens` (an int, int32 `[B]`, or
    absent for the whole cache) counts the cached keys; new `k` and `v` are first written after
    them. Masks are aligned bottom-right. A fully masked row gives zeros, and +inf in the float32
    `softmax_lse` `[B, H, Sq]`. `num_splits` has no effect.
    """


@operator(
    forms={"": "q k v cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k out", "Full": ...},
    checked=("cu_seqlens_q", "cu_seqlens_k", "block_table"),
)
def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    alibi_slopes: Tensor | None = None,
    block_table: Tensor | None = None,
    max_seqlen_q: int = 0,
    max_seqlen_k: int = 0,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: list[int] = [-1, -1],  # noqa: B006
    softcap: float = 0.0,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    out: Out,
    softmax_lse: Out | None,
    s_dmask: Out | None,
) -> None:
    """FlashAttention's packed call: `q` `[T, H, D]` holds B sequences, one after the other.

    `cu_seqlens_q` and `cu_seqlens_k` `[B + 1]` are the running sums of their lengths, from 0. A
    length may be 0. `k` and `v` are packed too, `[Tk, Hkv, D]`, or are `[pages, page_size, Hkv, D]`
    with a `block_table` `[B, max_pages]`. Rows of `q` past the last sequence are filler, and count
    as fully masked. Masks and options are those of `flash_attn_with_kvcache`, and on the CPU a
    query gets the same bits from both.

    `return_attn_probs` adds the float32 `softmax_lse` `[H, T]` and an empty `s_dmask`. `dropout_p`
    must be 0. `max_seqlen_q`, `max_seqlen_k` and `deterministic` have no effect.
    """
