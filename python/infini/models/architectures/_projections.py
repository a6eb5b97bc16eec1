"""Linear layers, sharded as in Megatron-LM: by outputs going into a block, by inputs coming out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from infini.models.architectures._network import Linear
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._weights import Stored, Weights


@dataclass(frozen=True)
class Shard:
    """This rank's part of an axis."""

    whole: int
    own: slice


@dataclass(frozen=True)
class Projections:
    """Those of one module. `experts` is the leading shape of each weight: nothing, or `(E,)`."""

    weights: Weights
    prefix: str
    width: int
    tp: TensorParallel
    experts: tuple[int, ...] = ()

    def column_parallel(self, parts: Mapping[str, Shard], fused: str, bias: bool) -> list[Linear]:
        """Siblings, which a checkpoint may have joined by rows under the name `fused`.

        Each gets a constant of its own, since a matmul is fastest on a whole one.
        """
        matrices = list(map(self.weights.matrix, self._rows(parts, fused, "weight", self.width)))
        if not bias:
            return [Linear(matrix, None) for matrix in matrices]
        offsets = map(self.weights.constant, self._rows(parts, fused, "bias"))
        return list(map(Linear, matrices, offsets))

    def row_parallel(self, name: str, inputs: Shard, bias: bool) -> Linear:
        """Gives this rank's term of a sum."""
        weights, path = self.weights, f"{self.prefix}.{name}"
        matrix = weights.matrix(
            weights.fetch(f"{path}.weight", *self.experts, self.width, inputs.whole), inputs.own
        )
        offset = weights.take(f"{path}.bias", self.width) if bias else None
        return Linear(matrix, offset if self.tp.rank == 0 else None)  # The sum needs it once.

    def _rows(
        self, parts: Mapping[str, Shard], fused: str, kind: str, *columns: int
    ) -> Iterator[Stored]:
        def fetch(name: str, rows: int) -> Stored:
            return self.weights.fetch(f"{self.prefix}.{name}.{kind}", *self.experts, rows, *columns)

        if not self.weights.has(f"{self.prefix}.{fused}.{kind}"):
            yield from (fetch(name, part.whole).rows(part.own) for name, part in parts.items())
            return
        rest = fetch(fused, sum(part.whole for part in parts.values()))
        for part in parts.values():
            yield rest.rows(part.own)
            rest = rest.rows(slice(part.whole, None))
