"""How far each back end is tested. The manual has the same table, and a test compares them."""

from typing import NamedTuple


class BackEnd(NamedTuple):
    name: str
    option: str
    ran_on_hardware: str
    ran_emulated: str
    only_compiled: str


_NOTHING = "nothing"
_ON_A_MOCK = "runtime, graphs and all kernels, on a mock of the SDK"

BACK_ENDS = (
    BackEnd(
        "cpu",
        "WITH_CPU",
        "AVX-512, AVX2, portable; MPI",
        "NEON, under qemu-user",
        "convolutions for AVX-512; quantised matmuls for AVX-512 and VNNI",
    ),
    BackEnd(
        "nvidia",
        "WITH_NVIDIA",
        _NOTHING,
        "runtime, graphs, all kernels, and the calls of cuBLASLt, cuDNN and NCCL",
        "the same by nvcc and NVRTC, against CUDA 13.0, cuDNN 9 and NCCL 2.28",
    ),
    BackEnd("iluvatar", "WITH_ILUVATAR", _NOTHING, _ON_A_MOCK, _NOTHING),
    BackEnd("metax", "WITH_METAX", _NOTHING, _ON_A_MOCK, _NOTHING),
    BackEnd("moore", "WITH_MOORE", _NOTHING, _ON_A_MOCK, _NOTHING),
    BackEnd(
        "cambricon",
        "WITH_CAMBRICON",
        _NOTHING,
        "runtime, graphs and its operators, on mocks of CNRT and CNNL",
        _NOTHING,
    ),
    BackEnd(
        "ascend",
        "WITH_ASCEND",
        _NOTHING,
        "runtime, graphs and its operators, on mocks of ACL and aclnn",
        "the runtime, against the real headers of ACL 1.17",
    ),
)
