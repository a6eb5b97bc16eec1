"""Tensors, eager operators, and graphs that record and replay them."""

from infini import _operators
from infini._core import (
    Device,
    DType,
    Extent,
    NotSupportedError,
    QueueFullError,
    SymbolicFloat,
    Tensor,
    algorithm_cache_info,
    allocator_info,
    compiler_info,
    constant,
    device_count,
    device_name,
    dnn_info,
    fallback_info,
    find_op,
    from_blocks,
    get_instruction_set,
    get_local_rank,
    get_num_threads,
    get_rank,
    get_world_size,
    graph_passes,
    instruction_sets,
    is_capturing,
    kernel_cache_info,
    quantize,
    set_instruction_set,
    set_num_threads,
    sym_max,
    sym_min,
    synchronize,
    to_blocks,
    weight_formats,
)
from infini._operators import *  # noqa: F403
from infini.ops._batcher import Batcher, BatcherStatistics
from infini.ops._capture import Graph, capture
from infini.ops._compile import CacheInfo, Compiled, compile
from infini.ops._creation import arange, empty, from_dlpack, full, tensor, zeros
from infini.ops._custom import Layout, custom_op
from infini.ops._files import load, load_all, save
from infini.ops._ports import Port, RunInfo
from infini.ops._profile import Profile, StepTime
from infini.ops._types import DeviceLike, DTypeLike, TensorLike
from infini.ops._views import broadcast_to, reshape, slice, transpose

bool = DType.bool
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
uint8 = DType.uint8
uint16 = DType.uint16
uint32 = DType.uint32
uint64 = DType.uint64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64

__all__ = [
    "Batcher",
    "BatcherStatistics",
    "CacheInfo",
    "Compiled",
    "DType",
    "DTypeLike",
    "Device",
    "DeviceLike",
    "Extent",
    "Graph",
    "Layout",
    "NotSupportedError",
    "Port",
    "Profile",
    "QueueFullError",
    "RunInfo",
    "StepTime",
    "SymbolicFloat",
    "Tensor",
    "TensorLike",
    "algorithm_cache_info",
    "allocator_info",
    "arange",
    "bfloat16",
    "bool",
    "broadcast_to",
    "capture",
    "compile",
    "compiler_info",
    "constant",
    "custom_op",
    "device_count",
    "device_name",
    "dnn_info",
    "empty",
    "fallback_info",
    "find_op",
    "float16",
    "float32",
    "float64",
    "from_blocks",
    "from_dlpack",
    "full",
    "get_instruction_set",
    "get_local_rank",
    "get_num_threads",
    "get_rank",
    "get_world_size",
    "graph_passes",
    "instruction_sets",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_capturing",
    "kernel_cache_info",
    "load",
    "load_all",
    "quantize",
    "reshape",
    "save",
    "set_instruction_set",
    "set_num_threads",
    "slice",
    "sym_max",
    "sym_min",
    "synchronize",
    "tensor",
    "to_blocks",
    "transpose",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "weight_formats",
    "zeros",
]
__all__ += _operators.__all__
