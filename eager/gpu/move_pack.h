// Copying one pack of elements, from any dtype to any other.
#ifndef EAGER_GPU_MOVE_PACK_H_
#define EAGER_GPU_MOVE_PACK_H_

#include <cstddef>

#include "eager/gpu/packs.h"

namespace infini::ops::gpu {

template <typename C>
INFINI_DEVICE void StoreConverted(const Run& to, std::size_t begin,
                                  const Pack<C>& pack) {
  VisitComputeType(to.dtype,
                   [&](auto zero) { to.StoreAs<decltype(zero)>(begin, pack); });
}

// The unsigned type of the same size, which moves bits unchanged.
constexpr DataType BitsOf(DataType dtype) {
  if (dtype == DataType::kFloat16 || dtype == DataType::kBFloat16)
    return DataType::kUInt16;
  return dtype == DataType::kFloat32 ? DataType::kUInt32 : dtype;
}

// Outlined: it holds every pair of dtypes.
static INFINI_DEVICE_OUTLINED void MovePack(Run to, Run from,
                                            std::size_t begin) {
  if (to.dtype == from.dtype) to.dtype = from.dtype = BitsOf(to.dtype);
  VisitComputeType(from.dtype, [&](auto zero) {
    auto pack = from.Load<decltype(zero)>(begin);
    if (to.dtype == DataType::kBool || from.dtype == DataType::kBool) {
      INFINI_FOR_PACK(i) pack[i] = pack[i] != 0;
    }
    StoreConverted(to, begin, pack);
  });
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MOVE_PACK_H_
