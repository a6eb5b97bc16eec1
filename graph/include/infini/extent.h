// Symbolic sizes, numbers that are computed from them, and conditions on them.
#ifndef INFINI_EXTENT_H_
#define INFINI_EXTENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "infini/ops/export.h"
#include "infini/ops/scalar.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace graph {

struct Polynomial;

}  // namespace graph

// The sizes that a named extent may have.
struct ExtentRange {
  std::int64_t min = 0;
  std::int64_t max = INT64_MAX;
  std::int64_t multiple_of = 1;
};

// An integer that may depend on the named extents of a capture. It is kept in a
// canonical form, so that `batch * seq` and `seq * batch` are the same. See
// Capture::NameExtent.
class INFINI_OPS_API Extent {
 public:
  Extent(std::int64_t number = 0) : example_(number) {}  // NOLINT(*-explicit-*)
  Extent(std::int64_t example,
         std::shared_ptr<const graph::Polynomial> polynomial);

  bool is_fixed() const { return polynomial_ == nullptr; }
  // Its value during the capture.
  std::int64_t example() const { return example_; }
  // Null if it is fixed.
  const graph::Polynomial* polynomial() const { return polynomial_.get(); }

  // In Python's notation, such as "4 * batch".
  std::string ToString() const;

 private:
  std::int64_t example_;
  std::shared_ptr<const graph::Polynomial> polynomial_;
};

inline Dims ExamplesOf(Span<Extent> extents) {
  Dims examples;
  for (const Extent& extent : extents) examples.push_back(extent.example());
  return examples;
}

INFINI_OPS_API Extent operator+(const Extent& a, const Extent& b);
INFINI_OPS_API Extent operator-(const Extent& a, const Extent& b);
INFINI_OPS_API Extent operator*(const Extent& a, const Extent& b);
// These two round down, as Python's // and % do.
INFINI_OPS_API Extent operator/(const Extent& a, const Extent& b);
INFINI_OPS_API Extent operator%(const Extent& a, const Extent& b);
INFINI_OPS_API Extent Min(const Extent& a, const Extent& b);
INFINI_OPS_API Extent Max(const Extent& a, const Extent& b);

// A condition on sizes.
class INFINI_OPS_API SizeGuard {
 public:
  enum class Relation { kEqual, kNotEqual, kAtLeast, kGreater, kAtMost, kLess };

  SizeGuard(const Extent& left, Relation relation, const Extent& right);

  // It is kept as `difference() relation() 0`, with one of the first three
  // relations.
  const Extent& difference() const { return difference_; }
  Relation relation() const { return relation_; }

  // Its truth, if the extents' ranges decide it.
  std::optional<bool> Decide() const;
  bool HoldsAtExample() const;

  // Such as "seq >= 2".
  std::string ToString() const;

 private:
  Extent difference_;
  Relation relation_;
};

// A number for an operator that may depend on named extents: an Extent, or a
// float that is computed from some, such as `seq ** -0.5`.
class INFINI_OPS_API SymbolicScalar {
 public:
  enum class Operation { kAdd, kSubtract, kMultiply, kDivide, kPower };
  struct Step;

  SymbolicScalar(const Extent& integer);  // NOLINT(*-explicit-*)
  explicit SymbolicScalar(double number) : example_(number) {}
  // As in Python: integers stay exact, except that `/` gives a float, and so
  // does a power unless its exponent is a fixed integer of at least 0.
  SymbolicScalar(const SymbolicScalar& a, Operation operation,
                 const SymbolicScalar& b);

  bool is_fixed() const { return step_ == nullptr && integer_.is_fixed(); }
  const Scalar& example() const { return example_; }
  // Null if it is a float.
  const Extent* integer() const {
    return example_.is_integer() ? &integer_ : nullptr;
  }
  // Null if it is an integer or a fixed float.
  const Step* step() const { return step_.get(); }

  std::string ToString() const;

 private:
  Scalar example_;
  Extent integer_;
  std::shared_ptr<const Step> step_;
};

struct SymbolicScalar::Step {
  SymbolicScalar a;
  Operation operation;
  SymbolicScalar b;
  std::size_t count;  // Of steps, with those of its operands.
};

// Stands in for a number among the arguments of a call.
struct SymbolicArgument {
  std::size_t parameter;
  SymbolicScalar value;
  std::size_t item = 0;  // Its place, if the argument is a list of integers.
};

}  // namespace infini::ops

#endif  // INFINI_EXTENT_H_
