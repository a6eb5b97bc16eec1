// Conversions, vectorised among the narrow floats.
#include <algorithm>
#include <cstddef>

#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/routines.h"
#include "eager/cpu/simd/scalar_convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/convert.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

template <typename To, typename From>
void ConvertVectors(void* to, std::ptrdiff_t to_stride, const void* from,
                    std::ptrdiff_t from_stride, std::size_t count) {
  auto* target = static_cast<To*>(to);
  const auto* source = static_cast<const From*>(from);
  if (to_stride == sizeof(To) && from_stride == sizeof(From)) {
    for (; count >= kLanes;
         count -= kLanes, target += kLanes, source += kLanes) {
      Store(Load(source), target);
    }
  }
  if (count > 0)
    ConvertScalars<To, From>(target, to_stride, source, from_stride, count);
}

ConvertRoutine FindVectorised(DataType to, DataType from) {
  if (to == DataType::kFloat32) {
    if (from == DataType::kFloat16) return &ConvertVectors<float, Float16>;
    if (from == DataType::kBFloat16) return &ConvertVectors<float, BFloat16>;
  } else if (from == DataType::kFloat32) {
    if (to == DataType::kFloat16) return &ConvertVectors<Float16, float>;
    if (to == DataType::kBFloat16) return &ConvertVectors<BFloat16, float>;
  }
  return nullptr;
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

ConvertRoutine FindConvertRoutine(DataType to, DataType from) {
  if (auto routine = INFINI_SIMD_DISPATCH(FindVectorised)(to, from))
    return routine;
  return rt::VisitDataType(to, [from]<typename To>(To) {
    return rt::VisitDataType(from, []<typename From>(From) -> ConvertRoutine {
      return &ConvertScalars<To, From>;
    });
  });
}

}  // namespace infini::ops::cpu
#endif
