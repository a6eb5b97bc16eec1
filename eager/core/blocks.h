// The blocks of the quantised formats. Each format only says where its fields
// lie, and one reader and one writer serve them all. An element's value is
//
//   scale * sub_scale * level(code) + min * sub_min
//
// `scale` and `min` are float16, for the whole block. Blocks of 256 have small
// integer sub-scales, for each group of elements; there `min` is subtracted.
#ifndef EAGER_CORE_BLOCKS_H_
#define EAGER_CORE_BLOCKS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "infini/ops/quantization.h"

namespace infini::ops::blocks {

// `count` bits of byte `at`, from bit `shift` up.
struct Bits {
  int at = 0;
  int shift = 0;
  int count = 0;
  // Codes come in quads: those of four neighbouring elements. They lie alike in
  // four consecutive bytes, or if this is set are four bits of one byte.
  bool in_one_byte = false;
};

// An integer, whose `high` bits may lie apart.
struct Field {
  Bits low;
  Bits high;
};

// What a format has, unless it says otherwise.
struct Defaults {
  static constexpr int kSize = 32;   // Elements in a block.
  static constexpr int kGroup = 32;  // Those that share a sub-scale.
  static constexpr int kCodeBits = 4;
  // The code whose level is 0. Fields of 8 bits are signed instead.
  static constexpr int kZero = 0;
  static constexpr int kSubZero = 0;        // The same, for sub-scales.
  static constexpr bool kHasTable = false;  // Levels are unevenly spaced.
  static constexpr int kScaleAt = 0;
  static constexpr bool kHasMin = false;
  static constexpr int kMinAt = 2;
};

// Sixteen bytes hold elements 0-15 in their low nibbles, and 16-31 above.
constexpr Bits Nibble(int at, int i) { return {at + i % 16, 4 * (i / 16), 4}; }

constexpr Bits FifthBit(int at, int i) {
  return {at + i / 8, i % 8, 1, /*in_one_byte=*/true};
}

struct Q8_0 : Defaults {
  static constexpr int kBytes = 34;
  static constexpr int kCodeBits = 8;
  static constexpr Field Code(int i) { return {{2 + i, 0, 8}}; }
};

struct Q4_0 : Defaults {
  static constexpr int kBytes = 18;
  static constexpr int kZero = 8;
  static constexpr Field Code(int i) { return {Nibble(2, i)}; }
};

struct Q4_1 : Defaults {
  static constexpr int kBytes = 20;
  static constexpr bool kHasMin = true;
  static constexpr Field Code(int i) { return {Nibble(4, i)}; }
};

struct Q5_0 : Defaults {
  static constexpr int kBytes = 22;
  static constexpr int kCodeBits = 5;
  static constexpr int kZero = 16;
  static constexpr Field Code(int i) { return {Nibble(6, i), FifthBit(2, i)}; }
};

struct Q5_1 : Defaults {
  static constexpr int kBytes = 24;
  static constexpr int kCodeBits = 5;
  static constexpr bool kHasMin = true;
  static constexpr Field Code(int i) { return {Nibble(8, i), FifthBit(4, i)}; }
};

struct IQ4_NL : Q4_0 {
  static constexpr int kZero = 0;
  static constexpr bool kHasTable = true;
};

struct Q4_K : Defaults {
  static constexpr int kSize = 256;
  static constexpr int kBytes = 144;
  static constexpr bool kHasMin = true;
  static constexpr Field Code(int i) {
    return {{16 + i / 64 * 32 + i % 32, i / 32 % 2 * 4, 4}};
  }
  // Sixteen numbers of six bits, in bytes 4-15.
  static constexpr Field SubScale(int group) {
    return group < 4 ? Field{{4 + group, 0, 6}}
                     : Field{{8 + group, 0, 4}, {group, 6, 2}};
  }
  static constexpr Field SubMin(int group) {
    return group < 4 ? Field{{8 + group, 0, 6}}
                     : Field{{8 + group, 4, 4}, {4 + group, 6, 2}};
  }
};

struct Q5_K : Q4_K {
  static constexpr int kBytes = 176;
  static constexpr int kCodeBits = 5;
  static constexpr Field Code(int i) {
    const Bits low = Q4_K::Code(i).low;
    return {{32 + low.at, low.shift, 4}, {16 + i % 32, i / 32, 1}};
  }
};

struct Q6_K : Defaults {
  static constexpr int kSize = 256;
  static constexpr int kGroup = 16;
  static constexpr int kBytes = 210;
  static constexpr int kCodeBits = 6;
  static constexpr int kZero = 32;
  static constexpr int kScaleAt = 208;
  static constexpr Field Code(int i) {
    return {{i / 128 * 64 + i % 64, i / 64 % 2 * 4, 4},
            {128 + i / 128 * 32 + i % 32, i / 32 % 4 * 2, 2}};
  }
  static constexpr Field SubScale(int group) { return {{192 + group, 0, 8}}; }
};

struct IQ4_XS : Defaults {
  static constexpr int kSize = 256;
  static constexpr int kBytes = 136;
  static constexpr int kSubZero = 32;
  static constexpr bool kHasTable = true;
  static constexpr Field Code(int i) {
    return {Nibble(8 + i / 32 * 16, i % 32)};
  }
  static constexpr Field SubScale(int group) {
    return {{4 + group / 2, group % 2 * 4, 4},
            {2 + group / 4, group % 4 * 2, 2}};
  }
};

template <typename Format>
inline constexpr bool kHasSubScales = Format::kSize > 32;

// Calls `visit(Q8_0())`, or likewise. `format` is not kPlain.
template <typename Visitor>
decltype(auto) Visit(WeightFormat format, const Visitor& visit) {
  switch (format) {
    case WeightFormat::kQ4_0:
      return visit(Q4_0());
    case WeightFormat::kQ4_1:
      return visit(Q4_1());
    case WeightFormat::kQ5_0:
      return visit(Q5_0());
    case WeightFormat::kQ5_1:
      return visit(Q5_1());
    case WeightFormat::kQ4_K:
      return visit(Q4_K());
    case WeightFormat::kQ5_K:
      return visit(Q5_K());
    case WeightFormat::kQ6_K:
      return visit(Q6_K());
    case WeightFormat::kIQ4_NL:
      return visit(IQ4_NL());
    case WeightFormat::kIQ4_XS:
      return visit(IQ4_XS());
    default:
      return visit(Q8_0());
  }
}

// Blocks are not aligned.
template <typename T>
T Load(const std::uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

inline int Read(const std::uint8_t* block, Field field) {
  const auto read = [block](Bits bits) {
    return block[bits.at] >> bits.shift & ((1 << bits.count) - 1);
  };
  return read(field.low) | read(field.high) << field.low.count;
}

inline constexpr std::uint32_t kEachByte = 0x01010101;

// The codes of a quad, one in each byte. `field` is that of the first.
inline std::uint32_t ReadQuad(const std::uint8_t* block, Field field) {
  const auto read = [block](Bits bits) {
    const std::uint32_t spread =
        bits.in_one_byte ? (block[bits.at] >> bits.shift & 15U) * 0x204081
                         : Load<std::uint32_t>(block + bits.at) >> bits.shift;
    return spread & ((1U << bits.count) - 1) * kEachByte;
  };
  return read(field.low) | read(field.high) << field.low.count;
}

// The writers only set bits, so a block starts as zeros.
inline void Write(std::uint8_t* block, Field field, int value) {
  const auto write = [block](Bits bits, int part) {
    block[bits.at] |= (part & ((1 << bits.count) - 1)) << bits.shift;
  };
  write(field.low, value);
  if (field.high.count > 0) write(field.high, value >> field.low.count);
}

inline void WriteQuad(std::uint8_t* block, Field field, std::uint32_t codes) {
  const auto write = [block](Bits bits, std::uint32_t part) {
    part &= ((1U << bits.count) - 1) * kEachByte;
    if (bits.in_one_byte) {
      block[bits.at] |= part * 0x10204080 >> 28 << bits.shift;
    } else {
      part = part << bits.shift | Load<std::uint32_t>(block + bits.at);
      std::memcpy(block + bits.at, &part, sizeof(part));
    }
  };
  write(field.low, codes);
  if (field.high.count > 0) write(field.high, codes >> field.low.count);
}

// The sixteen levels of IQ4 as signed bytes, lowest first: -127, -104, -83,
// -65, -49, -35, -22, -10, then 1, 13, 25, 38, 53, 69, 89, 113.
inline constexpr std::uint64_t kNegativeLevels = 0xf6eaddcfbfad9881;
inline constexpr std::uint64_t kPositiveLevels = 0x7159453526190d01;

template <typename Format>
int LevelOf(int code) {
  if constexpr (Format::kHasTable) {
    return static_cast<std::int8_t>(
        (code < 8 ? kNegativeLevels : kPositiveLevels) >> code % 8 * 8);
  }
  return static_cast<std::int8_t>(code) - Format::kZero;
}

// A group's values are `scale * level + offset`.
struct Scaling {
  float scale;
  float offset;
};

template <typename Format>
Scaling ScalingOf(const std::uint8_t* block, int group) {
  Scaling scaling = {Load<Float16>(block + Format::kScaleAt).ToFloat(), 0};
  if constexpr (Format::kHasMin)
    scaling.offset = Load<Float16>(block + Format::kMinAt).ToFloat();
  if constexpr (kHasSubScales<Format>) {
    scaling.scale *= static_cast<float>(
        static_cast<std::int8_t>(Read(block, Format::SubScale(group))) -
        Format::kSubZero);
    if constexpr (Format::kHasMin)
      scaling.offset *= -static_cast<float>(Read(block, Format::SubMin(group)));
  }
  return scaling;
}

// The values of elements `first` to `first + 3`, for a multiple of 4.
template <typename Format>
void DequantizeQuad(const std::uint8_t* block, int first, Scaling scaling,
                    float* values) {
  const std::uint32_t codes = ReadQuad(block, Format::Code(first));
  for (int i = 0; i < 4; ++i) {
    const int level = LevelOf<Format>(static_cast<int>(codes >> 8 * i & 255));
    values[i] = scaling.scale * static_cast<float>(level);
    if constexpr (Format::kHasMin) values[i] += scaling.offset;
  }
}

}  // namespace infini::ops::blocks

#endif  // EAGER_CORE_BLOCKS_H_
