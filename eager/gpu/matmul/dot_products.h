// A lane's share of the dot products of a GEMV, for plain and quantised
// weights.
#ifndef EAGER_GPU_MATMUL_DOT_PRODUCTS_H_
#define EAGER_GPU_MATMUL_DOT_PRODUCTS_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/gpu/code_group.h"
#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

// A Pack as it is loaded. Two 16-bit elements share a register until their use.
template <typename T>
struct alignas(16) RawPack {
  INFINI_DEVICE float operator[](unsigned i) const {
    if constexpr (kIsHalf<T>) {
      return Widen(T{static_cast<std::uint16_t>(words[i / 2] >> i % 2 * 16)});
    } else {
      return words[i];
    }
  }

  std::conditional_t<kIsHalf<T>, std::uint32_t, T> words[2 * sizeof(T)];
};

template <typename T, unsigned kCount>
INFINI_DEVICE bool AreVectorizable(const TypedRun<T> (&runs)[kCount]) {
  bool all = true;
  INFINI_DEVICE_UNROLL for (const TypedRun<T>& run : runs) {
    all &=
        run.stride == sizeof(T) &&
        reinterpret_cast<std::uintptr_t>(run.data) % alignof(RawPack<T>) == 0;
  }
  return all;
}

// For a run that is vectorizable.
template <typename T>
INFINI_DEVICE RawPack<T> PackOf(const TypedRun<T>& run, std::size_t pack) {
  return reinterpret_cast<const RawPack<T>*>(run.data)[pack];
}

// The compiler moves no load across this. The whole warp must reach it.
INFINI_DEVICE void PinLoads() {
#ifdef INFINI_KEEP_LOADS_AHEAD
  INFINI_KEEP_LOADS_AHEAD();
#endif
}

// The dot products of up to kRows rows with kColumns columns of weights. Lane l
// adds up packs l, l + kWarpWidth and so on.
template <unsigned kRows, unsigned kColumns, typename Input, typename Weight>
struct DotProducts {
  template <unsigned kLoads>
  INFINI_DEVICE void Compute() {
    const bool is_vectorizable =
        AreVectorizable(rows) && AreVectorizable(weights);
    const std::size_t k_size = weights[0].length;
    if (is_vectorizable) AddWholePacks<kLoads>(k_size / kPackSize);
    if (!is_vectorizable || k_size % kPackSize != 0)
      AddElements(is_vectorizable ? k_size / kPackSize : 0, k_size);
  }

  // A lane issues kLoads 16-byte loads of weights before it uses any, to cover
  // their latency. All runs are vectorizable.
  template <unsigned kLoads>
  INFINI_DEVICE void AddWholePacks(std::size_t packs) {
    constexpr unsigned kFit = kLoads * 16 / sizeof(RawPack<Weight>) / kColumns;
    constexpr unsigned kAhead = kFit > 0 ? kFit : 1;
    for (std::size_t base = 0; base < packs; base += kAhead * kWarpWidth) {
      const std::size_t first = base + ThreadIndex() % kWarpWidth;
      RawPack<Weight> ahead[kAhead][kColumns];
      INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) {
        // Past the end it loads the last pack again, so that none is a branch.
        const std::size_t pack = first + j * kWarpWidth;
        INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
          ahead[j][c] = PackOf(weights[c], pack < packs ? pack : packs - 1);
        }
      }
      PinLoads();
      INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) {
        const std::size_t pack = first + j * kWarpWidth;
        INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
          const RawPack<Input> values =
              PackOf(rows[r], pack < packs ? pack : packs - 1);
          INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
            float sum = sums[r][c];
            INFINI_FOR_PACK(i) sum = std::fma(values[i], ahead[j][c][i], sum);
            sums[r][c] = pack < packs ? sum : sums[r][c];
          }
        }
      }
    }
  }

  // From `first_pack` on, an element at a time.
  INFINI_DEVICE void AddElements(std::size_t first_pack, std::size_t k_size) {
    const std::size_t skipped = (ThreadIndex() - first_pack) % kWarpWidth;
    for (std::size_t k = (first_pack + skipped) * kPackSize; k < k_size;) {
      INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kRows * kColumns; ++i) {
        float& sum = sums[i / kColumns][i % kColumns];
        sum = std::fma(Convert<float>(rows[i / kColumns].At(k)),
                       Convert<float>(weights[i % kColumns].At(k)), sum);
      }
      if (++k % kPackSize == 0) k += (kWarpWidth - 1) * kPackSize;
    }
  }

  TypedRun<Input> rows[kRows];
  TypedRun<Weight> weights[kColumns];
  float sums[kRows][kColumns];
};

// The same with quantised weights, whose values it multiplies as float32. Lane
// l adds up groups l, l + kWarpWidth and so on, each in the order of its
// places.
template <unsigned kRows, unsigned kColumns, typename Input, typename Group>
struct GroupDotProducts {
  template <unsigned kLoads>
  INFINI_DEVICE void Compute() {
    const std::size_t groups = weights[0].length / kGroupSize;
    // A group is two to four loads.
    constexpr unsigned kFit = kLoads / 2 / kColumns;
    if (AreVectorizable(rows))
      return AddGroups < kFit == 0 ? 1 : kFit > (groups);
    // The same sums, a pack at a time.
    for (std::size_t item = ThreadIndex() % kWarpWidth * kPacksInGroup;
         item < groups * kPacksInGroup;) {
      AddStridedPack((item ^ SwizzleOf(item / kPacksInGroup)) * kPackSize);
      if (++item % kPacksInGroup == 0) item += (kWarpWidth - 1) * kPacksInGroup;
    }
  }

  template <unsigned kAhead>
  INFINI_DEVICE void AddGroups(std::size_t groups) {
    for (std::size_t base = 0; base < groups; base += kAhead * kWarpWidth) {
      const std::size_t first = base + ThreadIndex() % kWarpWidth;
      Group ahead[kAhead][kColumns];
      INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) {
        const std::size_t group = first + j * kWarpWidth;
        INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
          ahead[j][c] =
              Group::Load(weights[c], group < groups ? group : groups - 1);
        }
      }
      PinLoads();
      INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) {
        const std::size_t group = first + j * kWarpWidth;
        INFINI_DEVICE_UNROLL for (unsigned p = 0; p < kPacksInGroup; ++p) {
          if (group < groups) AddPlace(ahead[j], group, p);
          // A whole group of each row would take all the registers.
          if constexpr (kRows > 1) PinLoads();
        }
      }
    }
  }

  INFINI_DEVICE void AddPlace(const Group (&loaded)[kColumns],
                              std::size_t group, unsigned place) {
    const std::size_t pack = group * kPacksInGroup + (place ^ SwizzleOf(group));
    RawPack<Input> inputs[kRows];
    INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
      inputs[r] = PackOf(rows[r], pack);
    }
    INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
      const Pack<float> values = loaded[c].ValuesAt(place);
      INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
        INFINI_FOR_PACK(i)
        sums[r][c] = std::fma(inputs[r][i], values[i], sums[r][c]);
      }
    }
  }

  INFINI_DEVICE void AddStridedPack(std::size_t begin) {
    INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
      const Pack<float> values = LoadValues(weights[c], begin);
      INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
        INFINI_FOR_PACK(i)
        sums[r][c] = std::fma(Convert<float>(rows[r].At(begin + i)), values[i],
                              sums[r][c]);
      }
    }
  }

  TypedRun<Input> rows[kRows];
  TypedRun<Group> weights[kColumns];
  float sums[kRows][kColumns];
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_DOT_PRODUCTS_H_
