"""Sharing a network's layers among the processes that `mpirun` started."""

from dataclasses import dataclass

from infini import ops


@dataclass(frozen=True)
class Split:
    """This process's place among those that share a network. By default it has all of it."""

    rank: int = 0
    ranks: int = 1

    @classmethod
    def choose(cls, parallel: bool) -> "Split":
        return cls(ops.get_rank(), ops.get_world_size()) if parallel else cls()

    def own_device(self, device: ops.DeviceLike) -> ops.DeviceLike:
        """A GPU that is named without an index stands for one GPU to each rank."""
        if self.ranks > 1 and isinstance(device, str) and device != "cpu" and ":" not in device:
            return f"{device}:{ops.get_local_rank()}"
        return device

    def share(self, groups: int, group_size: int = 1) -> slice:
        """This rank's whole groups. With fewer groups than ranks, several ranks have the same."""
        first = groups * self.rank // self.ranks
        end = max(groups * (self.rank + 1) // self.ranks, first + 1)
        return slice(first * group_size, end * group_size)

    def total(self, partial: ops.Tensor) -> ops.Tensor:
        return ops.all_reduce(partial) if self.ranks > 1 else partial

    def agree_on(self, tokens: ops.Tensor) -> None:
        """Rank 0 chooses, since another seed or another CPU could part the ranks' ways."""
        if self.ranks > 1:
            ops.broadcast(tokens, out=tokens)
