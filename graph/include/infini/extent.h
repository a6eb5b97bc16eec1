#ifndef INFINI_EXTENT_H_
#define INFINI_EXTENT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "infini/ops/export.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace graph {

struct Expression;

}  // namespace graph

// A number in a shape or a slice, which may follow the named extents of a
// capture. See Capture::NameExtent.
class INFINI_OPS_API Extent {
 public:
  Extent(std::int64_t number = 0) : example_(number) {}  // NOLINT(*-explicit-*)
  Extent(std::int64_t example,
         std::shared_ptr<const graph::Expression> expression);

  bool is_fixed() const { return expression_ == nullptr; }
  // Its value during the capture.
  std::int64_t example() const { return example_; }
  // Null if it is fixed.
  const graph::Expression* expression() const { return expression_.get(); }

  // Such as "batch * 4".
  std::string ToString() const;

 private:
  std::int64_t example_;
  std::shared_ptr<const graph::Expression> expression_;
};

inline Dims ExamplesOf(Span<Extent> extents) {
  Dims examples;
  for (const Extent& extent : extents) examples.push_back(extent.example());
  return examples;
}

INFINI_OPS_API Extent operator+(const Extent& a, const Extent& b);
INFINI_OPS_API Extent operator-(const Extent& a, const Extent& b);
INFINI_OPS_API Extent operator*(const Extent& a, const Extent& b);
// Rounds down, as Python's // does.
INFINI_OPS_API Extent operator/(const Extent& a, const Extent& b);

}  // namespace infini::ops

#endif  // INFINI_EXTENT_H_
