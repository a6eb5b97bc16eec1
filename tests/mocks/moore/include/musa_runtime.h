// A mock of MUSA's runtime.
#ifndef TESTS_MOCKS_MOORE_INCLUDE_MUSA_RUNTIME_H_
#define TESTS_MOCKS_MOORE_INCLUDE_MUSA_RUNTIME_H_

#define MOCK(name) musa##name
#include "tests/mocks/cuda_language.h"
#include "tests/mocks/cuda_runtime_names.h"

using musaDeviceProp = emuDeviceProp;
using musaPointerAttributes = emuPointerAttributes;
MOCK_CONSTANT(HostAlloc);
MOCK_CONSTANT(HostAllocPortable);
MOCK_CONSTANT(HostAllocMapped);
inline constexpr auto musaGraphInstantiate = emuGraphInstantiateWithFlags;

inline int __shfl_xor_sync(std::uint32_t lanes, int value, int other,
                           unsigned width) {
  return ShuffleWholeWarp(lanes, value, other, width);
}

#endif  // TESTS_MOCKS_MOORE_INCLUDE_MUSA_RUNTIME_H_
