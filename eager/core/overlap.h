// Whether tensors share memory. "May" answers err only towards true.
#ifndef EAGER_CORE_OVERLAP_H_
#define EAGER_CORE_OVERLAP_H_

#include <cstdint>

#include "infini/ops/types.h"

namespace infini::ops {

// The half-open byte range [begin, end).
struct ByteRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool operator==(const ByteRange&) const = default;
  std::size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool Intersects(const ByteRange& other) const {
    return begin < other.end && other.begin < end && !empty() && !other.empty();
  }
  bool Contains(const ByteRange& other) const {
    return begin <= other.begin && other.end <= end;
  }
};

// Addresses, or for an opaque tensor offsets into its storage.
inline ByteRange RangeOf(const Tensor& tensor) {
  return {tensor.address() + tensor.footprint().begin,
          tensor.address() + tensor.footprint().end};
}

inline ByteRange RangeOf(const Storage& storage) {
  const auto begin =
      storage.opaque() ? 0 : reinterpret_cast<std::uintptr_t>(storage.base());
  return {begin, begin + storage.bytes()};
}

// Looks past the ranges, so that column slices of one matrix count as disjoint.
bool MayShareElements(const Tensor& a, const Tensor& b);

inline bool MayOverlap(const Tensor& a, const Tensor& b) {
  return RangeOf(a).Intersects(RangeOf(b)) && MayShareElements(a, b);
}

// Whether two indices of `tensor` may name one element.
bool MayOverlapItself(const Tensor& tensor);

// Whether each index has the same byte offset in both.
bool IsSameLayout(const Tensor& a, const Tensor& b);

inline bool IsSameView(const Tensor& a, const Tensor& b) {
  return a.address() == b.address() && IsSameLayout(a, b);
}

}  // namespace infini::ops

#endif  // EAGER_CORE_OVERLAP_H_
