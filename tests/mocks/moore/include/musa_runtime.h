// A double of MUSA's runtime.
#ifndef TESTS_DOUBLES_MOORE_INCLUDE_MUSA_RUNTIME_H_
#define TESTS_DOUBLES_MOORE_INCLUDE_MUSA_RUNTIME_H_

#define DOUBLE(name) musa##name
#include "tests/doubles/cuda_language.h"
#include "tests/doubles/cuda_runtime_names.h"

using musaDeviceProp = emuDeviceProp;
using musaPointerAttributes = emuPointerAttributes;
DOUBLE_CONSTANT(HostAlloc);
DOUBLE_CONSTANT(HostAllocPortable);
DOUBLE_CONSTANT(HostAllocMapped);
inline constexpr auto musaGraphInstantiate = emuGraphInstantiateWithFlags;

inline int __shfl_xor_sync(std::uint32_t lanes, int value, int other,
                           unsigned width) {
  return ShuffleWholeWarp(lanes, value, other, width);
}

#endif  // TESTS_DOUBLES_MOORE_INCLUDE_MUSA_RUNTIME_H_
