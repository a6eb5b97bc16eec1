// Loading packs of several queries, keys or values at once.
#ifndef EAGER_GPU_ATTENTION_ROWS_H_
#define EAGER_GPU_ATTENTION_ROWS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "eager/core/accessor.h"
#include "eager/gpu/packs.h"

namespace infini::ops::gpu {

// The offset of a row that must not be read. It loads as zeros.
inline constexpr std::ptrdiff_t kNoRow =
    std::numeric_limits<std::ptrdiff_t>::min();

// The rows of a tensor of four axes, whose last holds the channels.
class Rows {
 public:
  INFINI_DEVICE Rows(Frame frame, const Accessor& tensor, std::size_t width)
      : tensor_(tensor), base_(tensor.At(frame)), width_(width) {}

  // Loads the pack at channel `begin` of the row at each `offset_of(i)`. All
  // decisions come first, so that the loads are in flight together.
  template <unsigned kCount, typename OffsetOf>
  INFINI_DEVICE void Load(std::size_t begin, const OffsetOf& offset_of,
                          Pack<float> (&packs)[kCount]) const {
    bool is_loaded = false;
    VisitStoredType<float>(tensor_.dtype(), [&](auto zero) {
      if (tensor_.stride(3) != sizeof(zero) || !IsAligned() ||
          begin + kPackSize > width_)
        return;
      LoadWhole<decltype(zero)>(begin, offset_of, packs);
      is_loaded = true;
    });
    if (!is_loaded) LoadOneByOne(begin, offset_of, packs);
  }

 private:
  template <typename T, unsigned kCount, typename OffsetOf>
  INFINI_DEVICE void LoadWhole(std::size_t begin, const OffsetOf& offset_of,
                               Pack<float> (&packs)[kCount]) const {
    // As words, which stay whole in their registers until all have arrived.
    struct alignas(Pack<T>) Words {
      std::uint32_t bits[sizeof(Pack<T>) / 4];
    };
    const std::byte* const first = base_ + begin * sizeof(T);
    Words words[kCount] = {};
    INFINI_DEVICE_UNROLL for (unsigned row = 0; row < kCount; ++row) {
      if (const std::ptrdiff_t offset = offset_of(row); offset != kNoRow)
        words[row] = *reinterpret_cast<const Words*>(first + offset);
    }
    INFINI_DEVICE_UNROLL for (unsigned row = 0; row < kCount; ++row) {
      Pack<T> stored;
      memcpy(static_cast<void*>(&stored), &words[row], sizeof(stored));
      INFINI_FOR_PACK(i) packs[row][i] = Convert<float>(stored[i]);
    }
  }

  // Shifts the elements in from the last, so that the loop can stay rolled and
  // the packs in registers. Unrolled, this rare path would set the kernels'
  // size and register counts.
  template <unsigned kCount, typename OffsetOf>
  INFINI_DEVICE void LoadOneByOne(std::size_t begin, const OffsetOf& offset_of,
                                  Pack<float> (&packs)[kCount]) const {
    for (Pack<float>& pack : packs) pack = {};
#ifdef __CUDACC__
#pragma unroll 1
#endif
    for (std::size_t end = std::min(width_, begin + kPackSize); end > begin;
         --end) {
      const std::byte* const first =
          base_ + static_cast<std::ptrdiff_t>(end - 1) * tensor_.stride(3);
      INFINI_DEVICE_UNROLL for (unsigned row = 0; row < kCount; ++row) {
        INFINI_DEVICE_UNROLL for (unsigned i = kPackSize - 1; i > 0; --i) {
          packs[row][i] = packs[row][i - 1];
        }
        const std::ptrdiff_t offset = offset_of(row);
        packs[row][0] =
            offset != kNoRow ? LoadElement(first + offset, tensor_.dtype()) : 0;
      }
    }
  }

  INFINI_DEVICE bool IsAligned() const {
    const std::ptrdiff_t bits = reinterpret_cast<std::intptr_t>(base_) |
                                tensor_.stride(0) | tensor_.stride(1) |
                                tensor_.stride(2);
    return (bits & (alignof(Pack<float>) - 1)) == 0;
  }

  const Accessor& tensor_;
  const std::byte* base_;
  std::size_t width_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_ATTENTION_ROWS_H_
