"""Tensor parallelism over the processes that `mpirun` started."""

from dataclasses import dataclass

from infini import ops


@dataclass(frozen=True)
class TensorParallel:
    """This process's rank among those that shard a network. The default is no sharding."""

    rank: int = 0
    world_size: int = 1

    @classmethod
    def choose(cls, parallel: bool) -> "TensorParallel":
        return cls(ops.get_rank(), ops.get_world_size()) if parallel else cls()

    def local_device(self, device: ops.DeviceLike) -> ops.DeviceLike:
        """A GPU named without an index means the GPU of this process's local rank."""
        if (
            self.world_size > 1
            and isinstance(device, str)
            and device != "cpu"
            and ":" not in device
        ):
            return f"{device}:{ops.get_local_rank()}"
        return device

    def shard(self, groups: int, group_size: int = 1) -> slice:
        """This rank's whole groups. With fewer groups than ranks, groups are replicated."""
        first = groups * self.rank // self.world_size
        end = max(groups * (self.rank + 1) // self.world_size, first + 1)
        return slice(first * group_size, end * group_size)

    def all_reduce(self, partial: ops.Tensor) -> ops.Tensor:
        return ops.all_reduce(partial) if self.world_size > 1 else partial

    def broadcast_from_rank0(self, tokens: ops.Tensor) -> None:
        """All ranks take rank 0's tokens: another seed or CPU could make them diverge."""
        if self.world_size > 1:
            ops.broadcast(tokens, out=tokens)
