// A mock of CoreX's runtime.
#ifndef TESTS_MOCKS_ILUVATAR_INCLUDE_CUDA_RUNTIME_H_
#define TESTS_MOCKS_ILUVATAR_INCLUDE_CUDA_RUNTIME_H_

#define MOCK(name) cuda##name
#include "tests/mocks/cuda_language.h"
#include "tests/mocks/cuda_runtime_names.h"

using cudaDeviceProp = emuDeviceProp;
using cudaPointerAttributes = emuPointerAttributes;
MOCK_CONSTANT(HostAlloc);
MOCK_CONSTANT(HostAllocPortable);
MOCK_CONSTANT(HostAllocMapped);

inline emuError_t cudaGraphInstantiate(emuGraphExec_t* exec, emuGraph_t graph,
                                       void* /*failed_node*/, char* /*log*/,
                                       std::size_t /*log_bytes*/) {
  return emuGraphInstantiateWithFlags(exec, graph, 0);
}

inline int __shfl_xor_sync(std::uint32_t lanes, int value, int other,
                           unsigned width) {
  return ShuffleWholeWarp(lanes, value, other, width);
}

#endif  // TESTS_MOCKS_ILUVATAR_INCLUDE_CUDA_RUNTIME_H_
