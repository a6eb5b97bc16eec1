// A mock of MACA's runtime.
#ifndef TESTS_MOCKS_METAX_INCLUDE_MCR_MC_RUNTIME_H_
#define TESTS_MOCKS_METAX_INCLUDE_MCR_MC_RUNTIME_H_

#define MOCK(name) mc##name
#include "tests/mocks/cuda_language.h"
#include "tests/mocks/cuda_runtime_names.h"

using mcDeviceProp_t = emuDeviceProp;
using mcPointerAttribute_t = emuPointerAttributes;
inline constexpr auto mcMallocHost = emuHostAlloc;
inline constexpr auto mcMallocHostPortable = emuHostAllocPortable;
inline constexpr auto mcMallocHostMapped = emuHostAllocMapped;

inline emuError_t mcGraphInstantiate(emuGraphExec_t* exec, emuGraph_t graph,
                                     void* /*failed_node*/, char* /*log*/,
                                     std::size_t /*log_bytes*/) {
  return emuGraphInstantiateWithFlags(exec, graph, 0);
}

inline int __shfl_xor_sync(std::uint64_t lanes, int value, int other,
                           unsigned width) {
  return ShuffleWholeWarp(lanes, value, other, width);
}

#endif  // TESTS_MOCKS_METAX_INCLUDE_MCR_MC_RUNTIME_H_
