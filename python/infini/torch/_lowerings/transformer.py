"""The fused operators of nn.MultiheadAttention and nn.TransformerEncoderLayer in eval mode."""

import math

from infini import ops
from infini.ops import DType, Tensor
from infini.torch._lowerings.table import lowers, require

_KEY_PADDING = 1  # The `mask_type` of a mask [batch, keys].


@lowers("_native_multi_head_attention")
def _multi_head_attention(
    _: DType,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, ...]:
    require(query is key is value, "only self-attention is supported")
    batch, length, _width = query.shape
    projected = ops.linear(query, qkv_weight, qkv_bias)
    q, k, v = projected.reshape(batch, length, 3, heads, width // heads).permute(2, 0, 3, 1, 4)
    visible = None
    if mask is not None:
        require(mask_type is not None, "its mask has no type")
        # Here PyTorch adds no float mask, but hides whatever is not 0.
        visible = ops.logical_not(mask[:, None, None] if mask_type == _KEY_PADDING else mask)

    mixed = ops.empty((batch, length, heads, width // heads), query.dtype, query.device)
    weights = []
    if need_weights:
        scores = (q * (width // heads) ** -0.5) @ k.transpose()
        shares = (scores if visible is None else ops.where(visible, scores, -math.inf)).softmax()
        mixed.transpose(1, 2)[...] = shares @ v
        weights = [shares.mean(1) if average_attn_weights else shares]
    else:
        ops.scaled_dot_product_attention(q, k, v, attn_mask=visible, out=mixed.transpose(1, 2))
    return ops.linear(mixed.flatten(2), out_weight, out_bias), *weights


@lowers("_transformer_encoder_layer_fwd")
def _encoder_layer(
    dtype: DType,
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        layers = qkv_weight, qkv_bias, out_weight, out_bias
        return _multi_head_attention(
            dtype, x, x, x, width, heads, *layers, mask, need_weights=False, mask_type=mask_type
        )[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = ops.linear(x, up_weight, up_bias)
        return ops.linear(ops.gelu(hidden) if use_gelu else hidden.relu(), down_weight, down_bias)

    blocks = (attend, norm_weight_1, norm_bias_1), (feed_forward, norm_weight_2, norm_bias_2)
    for block, weight, bias in blocks:
        if norm_first:
            x = x + block(ops.layer_norm(x, weight, bias, eps))
        else:
            x = ops.layer_norm(x + block(x), weight, bias, eps)
    return x
