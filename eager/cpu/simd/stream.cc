// Stores that pass the caches by.
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/stream.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void Stream(void* to, std::ptrdiff_t size, const void* from,
            std::ptrdiff_t /*from_stride*/, std::size_t count) {
  // Narrow, because these stores must be aligned and malloc gives 16 bytes.
  constexpr hn::CappedTag<std::uint32_t, 4> kWords;
  constexpr std::size_t kBytes = sizeof(std::uint32_t) * hn::MaxLanes(kWords);
  const std::size_t bytes = count * static_cast<std::size_t>(size);
  if ((reinterpret_cast<std::uintptr_t>(to) | bytes) % kBytes != 0) {
    std::memcpy(to, from, bytes);
    return;
  }
  auto* target = static_cast<std::uint32_t*>(to);
  const auto* source = static_cast<const std::uint32_t*>(from);
  const std::size_t words = bytes / sizeof(*source);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < words; i += hn::Lanes(kWords))
    hn::Stream(hn::LoadU(kWords, source + i), kWords, target + i);
}

ConvertRoutine Find() { return &Stream; }

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

ConvertRoutine FindStreamRoutine() { return INFINI_SIMD_DISPATCH(Find)(); }

void FinishStreaming() { hwy::FlushStream(); }

}  // namespace infini::ops::cpu
#endif
