// Dot products of bytes, four to each lane of 32 bits. Highway 1.0 has none, so
// each instruction set gets a few lines of its own. All give the same integers.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_BYTE_DOTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_BYTE_DOTS_INL_H_
#undef EAGER_CPU_SIMD_BYTE_DOTS_INL_H_
#else
#define EAGER_CPU_SIMD_BYTE_DOTS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "eager/core/blocks.h"
#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

using Quads = hn::Vec<hn::ScalableTag<std::int32_t>>;

HWY_INLINE Quads SplatQuad(std::uint32_t quad) {
  return hn::Set(kInts, static_cast<std::int32_t>(quad));
}

// A way to take dot products has these members. Weights' codes are signed
// bytes, or else unsigned and of at most 6 bits; activations' are signed.
//
//   Add<kSigned>(sum, codes, activations)
//   Finish<kSigned>(sum)  gives the 32-bit lanes.
//   kSumsPairs            whether a sum of unsigned codes is two halves of 16
//                         bits, for each quad's first and second pair. They
//                         wrap around, so only their final values must fit.
//   kFlipsSign            whether Add takes signed codes as 128 more.
struct DotDefaults {
  static constexpr bool kSumsPairs = false;
  static constexpr bool kFlipsSign = false;
  template <bool kSigned>
  static HWY_INLINE Quads Finish(Quads sum) {
    return sum;
  }
};

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

#if HWY_TARGET == HWY_AVX2
#define INFINI_X86(name) _mm256_##name
#else
#define INFINI_X86(name) _mm512_##name
#endif

struct BaseDot : DotDefaults {
  static constexpr bool kSumsPairs = true;

  template <bool kSigned>
  static HWY_INLINE Quads Add(Quads sum, Quads codes, Quads activations) {
    if constexpr (kSigned) {
      // Full unsigned bytes would saturate, so the sign changes sides.
      sum += Finish<false>({INFINI_X86(maddubs_epi16)(
          INFINI_X86(abs_epi8)(codes.raw), WithSign(activations, codes).raw)});
    } else {
      sum.raw = INFINI_X86(add_epi16)(
          sum.raw, INFINI_X86(maddubs_epi16)(codes.raw, activations.raw));
    }
    // Or GCC would regroup the additions, and run out of registers.
    asm volatile("" : "+v"(sum.raw));
    return sum;
  }

  template <bool kSigned>
  static HWY_INLINE Quads Finish(Quads sum) {
    if constexpr (kSigned) return sum;
    return {INFINI_X86(madd_epi16)(sum.raw, INFINI_X86(set1_epi16)(1))};
  }

  static HWY_INLINE Quads WithSign(Quads bytes, Quads signs) {
#if HWY_TARGET == HWY_AVX2
    return {_mm256_sign_epi8(bytes.raw, signs.raw)};
#else
    return {_mm512_mask_sub_epi8(bytes.raw, _mm512_movepi8_mask(signs.raw),
                                 _mm512_setzero_si512(), bytes.raw)};
#endif
  }
};

// VNNI. As assembly it needs no target of its own.
struct FastDot : DotDefaults {
  static constexpr bool kFlipsSign = true;

  static bool IsAvailable() {
    return HWY_TARGET == HWY_AVX2 ? HasAvxVnni() : HasAvx512Vnni();
  }

  template <bool kSigned>
  static HWY_INLINE Quads Add(Quads sum, Quads codes, Quads activations) {
    if constexpr (kSigned) codes = codes ^ SplatQuad(0x80808080);
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0"
        : "+x"(sum.raw)
        : "x"(codes.raw), "x"(activations.raw));
#else
    asm("vpdpbusd %2, %1, %0"
        : "+v"(sum.raw)
        : "v"(codes.raw), "v"(activations.raw));
#endif
    return sum;
  }
};

#undef INFINI_X86

#elif HWY_TARGET == HWY_NEON

struct BaseDot : DotDefaults {
  template <bool kSigned>
  static HWY_INLINE Quads Add(Quads sum, Quads codes, Quads activations) {
    const int8x16_t a = vreinterpretq_s8_s32(codes.raw);
    const int8x16_t b = vreinterpretq_s8_s32(activations.raw);
    // A pair fits 16 bits, since no activation is -128.
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)),
                                       vmull_high_s8(a, b));
    return Quads(vpadalq_s16(sum.raw, pairs));
  }
};

// The dot product extension. As assembly it needs no target of its own.
struct FastDot : DotDefaults {
  static bool IsAvailable() { return HasNeonDotProduct(); }

  template <bool kSigned>
  static HWY_INLINE Quads Add(Quads sum, Quads codes, Quads activations) {
    asm(
#ifndef __ARM_FEATURE_DOTPROD
        ".arch armv8.2-a+crypto+dotprod\n\t"
#endif
        "sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(codes.raw), "w"(activations.raw));
    return sum;
  }
};

#else

struct BaseDot : DotDefaults {
  static bool IsAvailable() { return true; }

  template <bool kSigned>
  static HWY_INLINE Quads Add(Quads sum, Quads codes, Quads activations) {
    std::int8_t a[kLanes][4];
    std::int8_t b[kLanes][4];
    std::int32_t dots[kLanes] = {};
    std::memcpy(a, &codes, sizeof(a));
    std::memcpy(b, &activations, sizeof(b));
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < 4; ++i) dots[lane] += a[lane][i] * b[lane][i];
    }
    return sum + hn::LoadU(kInts, dots);
  }
};

using FastDot = BaseDot;

#endif

// Replaces each byte, a code of IQ4, with its level.
HWY_INLINE Quads LookUpLevels(Quads codes) {
  alignas(16) static constexpr std::uint64_t kLevels[] = {
      blocks::kNegativeLevels, blocks::kPositiveLevels};
  const auto* levels = reinterpret_cast<const std::uint8_t*>(kLevels);
#if HWY_TARGET == HWY_SCALAR
  std::uint8_t bytes[4];
  std::memcpy(bytes, &codes, sizeof(bytes));
  for (std::uint8_t& byte : bytes) byte = levels[byte];
  return SplatQuad(blocks::Load<std::uint32_t>(bytes));
#else
  const hn::ScalableTag<std::uint8_t> bytes;
  return hn::TableLookupBytes(hn::LoadDup128(bytes, levels), codes);
#endif
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
