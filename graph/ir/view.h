#ifndef GRAPH_IR_VIEW_H_
#define GRAPH_IR_VIEW_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/overlap.h"

namespace infini::ops::graph {

using BufferId = std::size_t;

// A tensor, as a layout at an offset in a buffer.
struct View {
  static constexpr std::size_t kNotDerived = SIZE_MAX;

  // `tensor`'s layout, `offset` bytes into `buffer`.
  View(BufferId buffer, std::size_t offset, const Tensor& tensor);

  std::size_t offset() const { return layout.address(); }
  ByteRange range() const { return RangeOf(layout); }
  // Whether its elements all lie in a buffer of this size.
  bool LiesWithin(std::size_t bytes) const {
    return layout.numel() == 0 ||
           (range().begin <= range().end && range().end <= bytes);
  }

  // The tensor that this is, when the buffer begins at `base`.
  Tensor At(std::uintptr_t base, const Storage* storage = nullptr) const;

  // Views the same elements of a copy that begins `offset` bytes into `other`.
  void MoveTo(BufferId other, std::size_t offset = 0);

  BufferId buffer;
  Tensor layout;                         // Its `data()` is the offset.
  std::size_t derivation = kNotDerived;  // Its place in ShapeEnv::derivations.
};

inline bool IsSameTensor(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && IsSameView(a, b);
}

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_VIEW_H_
