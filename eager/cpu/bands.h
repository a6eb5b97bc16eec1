// A band is a block of adjacent rows that is vectorised across the rows. Where
// a row's elements are far apart, as in a matrix's column, kernels traverse a
// band line by line: a line holds the elements of all its rows at one position.
#ifndef EAGER_CPU_BANDS_H_
#define EAGER_CPU_BANDS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "eager/core/numbers.h"
#include "eager/cpu/loops.h"

namespace infini::ops::cpu {

class Bands {
 public:
  // Lines long enough to stream from memory, whose sums stay in the L1 cache.
  static constexpr std::size_t kMaxWidth = 512;

  struct Band {
    LoopNest<2>::Offsets offsets;  // Of its first row.
    std::size_t width;             // How many rows it has.
  };

  // `rows` is in an input and a result, and not empty. Each has `length`
  // elements, `stride` bytes apart, and is `row_cost` of work.
  Bands(const LoopNest<2>& rows, std::size_t length, std::ptrdiff_t stride,
        std::size_t row_cost)
      : rows_(rows) {
    constexpr std::size_t kFew = 8;
    const auto inner = rows.inner();
    across_ = inner.extent >= kFew &&
              (length < kFew || std::abs(inner.strides[0]) < std::abs(stride));
    const std::size_t share = DivideUp(kChunkCost, row_cost + 1);
    width_ = std::min({across_ ? kMaxWidth : share, kMaxWidth, inner.extent});
    side_by_side_ = DivideUp(inner.extent, width_);
  }

  // Whether to walk across the bands, rather than along each row.
  bool across() const { return across_; }
  std::size_t size() const {
    return rows_.size() / rows_.inner().extent * side_by_side_;
  }
  std::size_t width() const { return width_; }
  // From one row of a band to the next.
  LoopNest<2>::Offsets strides() const { return rows_.inner().strides; }

  Band operator[](std::size_t index) const {
    const std::size_t extent = rows_.inner().extent;
    const std::size_t first = index % side_by_side_ * width_;
    return {rows_.OffsetsOf(index / side_by_side_ * extent + first),
            std::min(width_, extent - first)};
  }

 private:
  LoopNest<2> rows_;
  bool across_;
  std::size_t width_;
  std::size_t side_by_side_;
};

// `count` steps of `stride` bytes on.
template <typename Byte>
Byte* Advance(Byte* from, std::size_t count, std::ptrdiff_t stride) {
  return from + static_cast<std::ptrdiff_t>(count) * stride;
}

// Kernels that take any dtype read it as one of four types.
template <typename Term>
inline constexpr DataType kDtypeOf =
    std::is_same_v<Term, float>    ? DataType::kFloat32
    : std::is_same_v<Term, double> ? DataType::kFloat64
    : std::is_signed_v<Term>       ? DataType::kInt64
                                   : DataType::kUInt64;

// Calls `visit` with one that holds every value of `dtype`.
template <typename Visitor>
void VisitExactType(DataType dtype, const Visitor& visit) {
  if (dtype == DataType::kFloat64) return visit(double{});
  if (rt::IsFloat(dtype)) return visit(float{});
  if (dtype == DataType::kUInt64) return visit(std::uint64_t{});
  visit(std::int64_t{});
}

// The same for adding, where all integers can wrap around as uint64_t.
template <typename Visitor>
void VisitSummedType(DataType dtype, const Visitor& visit) {
  VisitExactType(dtype, [&]<typename T>(T) {
    visit(std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>{});
  });
}

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_BANDS_H_
