#ifndef EAGER_CORE_ALLOCATION_H_
#define EAGER_CORE_ALLOCATION_H_

#include <cstddef>
#include <memory>

#include "infini/ops/memory.h"

namespace infini::ops {

// The alignment of every allocation: a cache line, and the widest vector.
inline constexpr std::size_t kAlignment = 64;

constexpr std::size_t DivideUp(std::size_t count, std::size_t divisor) {
  return (count + divisor - 1) / divisor;
}

constexpr std::size_t AlignUp(std::size_t bytes,
                              std::size_t alignment = kAlignment) {
  return DivideUp(bytes, alignment) * alignment;
}

// The `data()` of an opaque tensor.
inline void* OffsetAsData(std::size_t offset) {
  return reinterpret_cast<void*>(offset);
}

// For work on `stream`. Throws std::bad_alloc.
std::shared_ptr<Storage> AllocateStorage(
    std::size_t bytes, Device device, void* stream = nullptr,
    Storage::Kind kind = Storage::Kind::kWritable);

// A tensor with the layout of `like`, whose first byte is that of `storage`.
OwnedTensor PlaceIn(const Storage& storage, const Tensor& like);

}  // namespace infini::ops

#endif  // EAGER_CORE_ALLOCATION_H_
