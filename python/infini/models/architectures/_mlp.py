"""The Llama family's gated MLP, and a mixture of them. Each gives this rank's term of a sum."""

from dataclasses import dataclass, replace

from infini import ops
from infini.models.architectures._network import Linear
from infini.models.architectures._projections import Projections, Shard
from infini.models.loading._weights import stored_bytes


@dataclass(frozen=True)
class ExpertsConfig:
    count: int
    per_token: int
    intermediate_size: int
    renormalize: bool  # The weights of a token's experts sum to 1.
    layers: frozenset[int]  # The others have a single MLP.


class GatedMlp:
    def __init__(
        self, module: Projections, size: int, bias: bool, gelu_approximation: str | None
    ) -> None:
        self._gate, self._up, self._down = _gate_up_down(module, size, bias)
        self._gelu_approximation = gelu_approximation

    def __call__(self, x: ops.Tensor) -> ops.Tensor:
        gate, up = self._gate(x), self._up(x)
        if self._gelu_approximation is None:
            return self._down(ops.silu(gate) * up)
        return self._down(ops.gelu(gate, self._gelu_approximation) * up)


class MixtureOfExperts:
    """Every rank has a shard of each expert, so no routing can make their work uneven."""

    def __init__(self, module: Projections, config: ExpertsConfig) -> None:
        self._config = config
        self._router = module.weights.take(
            f"{module.prefix}.gate.weight", config.count, module.width
        )
        experts = replace(module, prefix=f"{module.prefix}.experts", experts=(config.count,))
        layers = _gate_up_down(experts, config.intermediate_size, bias=False)
        self._gate, self._up, self._down = (layer.weight for layer in layers)
        expert_bytes = sum(stored_bytes(layer.weight) for layer in layers) // config.count
        self.idle_bytes = expert_bytes * (config.count - config.per_token)

    def __call__(self, x: ops.Tensor) -> ops.Tensor:
        tokens, per_token = x.shape[0], self._config.per_token
        probabilities = ops.softmax(ops.linear(x, self._router).to(ops.float32), -1)
        shares, chosen = ops.topk(probabilities, per_token)
        if self._config.renormalize:
            shares = shares / ops.sum(shares, -1, keepdim=True)

        rows = x.reshape(tokens, 1, x.shape[1])
        gate = ops.grouped_linear(rows, self._gate, chosen)
        up = ops.grouped_linear(rows, self._up, chosen)
        results = ops.grouped_linear(ops.silu(gate) * up, self._down, chosen)
        return ops.sum(results * shares.to(x.dtype).reshape(tokens, per_token, 1), 1)


def _gate_up_down(module: Projections, size: int, bias: bool) -> list[Linear]:
    # Shards end between the blocks of a quantised row.
    down = f"{module.prefix}.down_proj.weight"
    block = module.weights.block_size(down, size)
    if size // block < module.tp.world_size:
        raise ops.NotSupportedError(
            f"{down} cannot be split among {module.tp.world_size} processes: a row has only"
            f" {size // block} blocks of {block}"
        )
    shard = Shard(size, module.tp.shard(size // block, block))
    gate_up = module.column_parallel({"gate_proj": shard, "up_proj": shard}, "gate_up_proj", bias)
    return [*gate_up, module.row_parallel("down_proj", shard, bias)]
