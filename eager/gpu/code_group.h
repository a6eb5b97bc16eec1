// A quantised row as it lies on a GPU, and its values. A thread takes a group
// of 32 elements. Each field of the groups has a plane of its own in the row,
// so that a warp's loads are aligned and coalesced:
//
//   codes (once, or twice for 8 bits) | high bits | scales | sub-scales
//
// quantized_matrix.cu converts GGUF's blocks to this, and back.
#ifndef EAGER_GPU_CODE_GROUP_H_
#define EAGER_GPU_CODE_GROUP_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

inline constexpr unsigned kGroupSize = 32;
inline constexpr unsigned kPacksInGroup = kGroupSize / kPackSize;

// Place `p` of a group holds its pack `p ^ SwizzleOf(group)`. So neighbouring
// lanes, at one place, read their activations from different banks.
constexpr unsigned SwizzleOf(std::size_t group) {
  return group / 2 % kPacksInGroup;
}

// Moves with one load.
template <unsigned kCount>
struct alignas(4 * kCount) WordVector {
  // 0 past the end. Indexing by a variable would put them in local memory.
  constexpr std::uint32_t operator[](unsigned index) const {
    std::uint32_t word = 0;
    for (unsigned i = 0; i < kCount; ++i)
      word |= words[i] & (i == index ? ~0U : 0);
    return word;
  }

  std::uint32_t words[kCount];
};

// Four of the eight bytes, by the four lowest nibbles of `indices`, each < 8.
INFINI_DEVICE std::uint32_t PermuteBytes(std::uint64_t bytes,
                                         std::uint32_t indices) {
#ifdef INFINI_PERMUTE_BYTES
  return INFINI_PERMUTE_BYTES(bytes, indices);
#else
  std::uint32_t word = 0;
  for (unsigned i = 0; i < 4; ++i)
    word |= (bytes >> (indices >> 4 * i & 7) * 8 & 255) << 8 * i;
  return word;
#endif
}

// An element is `scale * sub_scale * (code - kZero) + offset`. The offset is
// `min`, or `-min * sub_min` where there are sub-scales: kSubScales of them in
// a group, and then eight groups share a scale and a min. With a table, whose
// bytes are kLowTable and then kHighTable, a code is first looked up in it.
template <int kCodeBits, int kZero, bool kHasMin, int kSubScales,
          std::uint64_t kLowTable, std::uint64_t kHighTable>
struct CodeGroup {
  static constexpr bool kHasBytes = kCodeBits == 8;
  static constexpr unsigned kHighBits = kHasBytes ? 0 : kCodeBits - 4;
  static constexpr unsigned kGroupsInBlock = kSubScales > 0 ? 8 : 1;

  // Calls `visit(field, offset)` for each field of group `index`, in a row of
  // `groups`. Returns the row's bytes.
  template <typename Visitor>
  constexpr std::size_t ForEachField(std::size_t groups, std::size_t index,
                                     const Visitor& visit) {
    std::size_t plane = 0;
    const auto next = [&](auto& field, std::size_t sharers) {
      visit(field, plane + index / sharers * sizeof(field));
      plane += groups / sharers * sizeof(field);
    };
    next(codes[0], 1);
    if constexpr (kHasBytes) next(codes[1], 1);
    if constexpr (kHighBits > 0) next(high, 1);
    next(scales, kGroupsInBlock);
    if constexpr (kSubScales > 0) next(sub_scales, 1);
    return plane;
  }

  // Of `row`, only the start and the length count.
  static INFINI_DEVICE CodeGroup Load(const TypedRun<CodeGroup>& row,
                                      std::size_t index) {
    CodeGroup group{};
    group.ForEachField(row.length / kGroupSize, index,
                       [&]<typename Field>(Field& field, std::size_t offset) {
                         field =
                             *reinterpret_cast<const Field*>(row.data + offset);
                       });
    return group;
  }

  // Four codes, one in each byte. Quads `2 * p` and `2 * p + 1` are place `p`.
  constexpr std::uint32_t Quad(unsigned quad) const {
    if constexpr (kHasBytes) {
      return codes[0][quad] | codes[1][quad - 4];
    } else {
      const unsigned at = quad * kHighBits;
      return (codes[0][quad / 2] >> quad % 2 * 4 & 0x0f0f0f0f) |
             (high[at / 8] >> at % 8 & kHighMask) << 4;
    }
  }

  // Only sets bits.
  constexpr void SetQuad(unsigned quad, std::uint32_t bytes) {
    if constexpr (kHasBytes) {
      codes[quad / 4].words[quad % 4] = bytes;
    } else {
      const unsigned at = quad * kHighBits;
      codes[0].words[quad / 2] |= (bytes & 0x0f0f0f0f) << quad % 2 * 4;
      high.words[at / 8] |= (bytes >> 4 & kHighMask) << at % 8;
    }
  }

  // They are exact: no product has more than 24 bits.
  INFINI_DEVICE Pack<float> ValuesAt(unsigned place) const {
    float scale = Widen(rt::Float16{static_cast<std::uint16_t>(scales)});
    float offset = 0;
    if constexpr (kHasMin)
      offset = Widen(rt::Float16{static_cast<std::uint16_t>(scales >> 16)});
    if constexpr (kSubScales > 0) {
      scale *= static_cast<float>(static_cast<std::int8_t>(
          sub_scales >> place * kSubScales / kPacksInGroup * 8));
      if constexpr (kHasMin) offset *= -static_cast<float>(sub_scales >> 8);
    }
    Pack<float> values;
    INFINI_FOR_PACK(i) {
      const float level = LevelAt(place, i);
      values[i] = kHasMin ? std::fma(scale, level, offset) : scale * level;
    }
    return values;
  }

  WordVector<4> codes[kHasBytes ? 2 : 1];
  WordVector<kHighBits == 2 ? 2 : 1> high;
  // A float16 scale, and above it the min.
  std::conditional_t<kHasMin, std::uint32_t, std::uint16_t> scales;
  // A byte for each, in the order of the places, or one and the sub-min.
  std::conditional_t<kHasMin || kSubScales == 2, std::uint16_t, std::uint8_t>
      sub_scales;

 private:
  static constexpr std::uint32_t kHighMask =
      ((1U << kHighBits) - 1) * 0x01010101;

  INFINI_DEVICE float LevelAt(unsigned place, unsigned i) const {
    if constexpr (kLowTable == 0) {
      return LevelOfByte(Quad(2 * place + i / 4), i % 4);
    } else {
      const unsigned nibble = i % 4 * 2 + i / 4;
      return LevelOfByte(LookUp(codes[0][place] >> nibble / 4 * 16),
                         nibble % 4);
    }
  }

  // The table's bytes for the four lowest nibbles.
  static INFINI_DEVICE std::uint32_t LookUp(std::uint32_t nibbles) {
    const std::uint64_t low = PermuteBytes(kLowTable, nibbles & 0x7777);
    const std::uint64_t upper = PermuteBytes(kHighTable, nibbles & 0x7777);
    return PermuteBytes(upper << 32 | low, 0x3210 | (nibbles & 0x8888) >> 1);
  }

  // Converting an integer is several times as slow as adding floats. So the
  // byte becomes the lowest of 2^23, whose unit is 1.
  static INFINI_DEVICE float LevelOfByte(std::uint32_t word, unsigned byte) {
    const std::uint32_t bits =
        PermuteBytes(0x4b00000000000000 | word, 0x7650 | byte);
    float biased;
    memcpy(&biased, &bits, sizeof(biased));
    return biased - (0x1p23F + kZero);
  }
};

template <typename T>
inline constexpr bool kIsCodeGroup = requires {
  T::kGroupsInBlock;
};

// As TypedRun::Load.
template <typename Group>
INFINI_DEVICE Pack<float> LoadValues(const TypedRun<Group>& row,
                                     std::size_t begin) {
  const std::size_t group = begin / kGroupSize;
  return Group::Load(row, group)
      .ValuesAt(begin / kPackSize % kPacksInGroup ^ SwizzleOf(group));
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_CODE_GROUP_H_
