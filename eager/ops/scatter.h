// What the scatters mean, for kernels of every back end.
#ifndef EAGER_OPS_SCATTER_H_
#define EAGER_OPS_SCATTER_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "eager/core/numbers.h"
#include "eager/core/order.h"
#include "eager/ops/operators.h"

namespace infini::ops {

// Any of the five operators, as a scatter of elements.
struct ScatterProblem {
  enum Kind { kReplace, kSum, kProduct, kMax, kMin };

  explicit ScatterProblem(const ScatterArgs& args);
  explicit ScatterProblem(const ScatterAddArgs& args);
  explicit ScatterProblem(const ScatterReduceArgs& args);
  explicit ScatterProblem(const IndexCopyArgs& args);
  explicit ScatterProblem(const IndexAddArgs& args);

  template <typename Args>
  ScatterProblem(const char* what, Kind kind, const Args& args,
                 const Operand& src)
      : what(what),
        kind(kind),
        input(args.input),
        index(args.index),
        src(src),
        out(args.out),
        dim(args.dim) {}

  // Otherwise `input` must first be copied to `out`.
  bool IsInPlace() const;
  // `index` with an element for each term, and a rank of at least 1.
  Tensor Targets() const;
  // The size of `out` along `dim`.
  std::size_t slices() const { return out->ndim() > 0 ? out->size(dim) : 1; }

  const char* what;  // How a GPU reports a bad index.
  Kind kind;
  Operand input;
  Operand index;
  Operand src;  // Absent if every term is `value`.
  Operand out;
  std::int64_t dim;
  bool by_slices = false;  // Whether `index` is a vector along `dim`.
  bool include_self = true;
  Scalar value = 0;
  Scalar alpha = 1;
};

// How a term changes an element that is stored as T.
template <typename T>
class ScatterRule {
 public:
  using Wide = std::conditional_t<kIsHalf<T>, float, T>;

  explicit ScatterRule(const ScatterProblem& call)
      : kind_(call.kind),
        alpha_(Element::Of(call.alpha, ComputeType(call.out->dtype()))
                   .template As<Wide>()) {
    // Bools are stored as bytes, of which any but 0 is true.
    if (call.out->dtype() == DataType::kBool) {
      if (kind_ == ScatterProblem::kSum) kind_ = ScatterProblem::kMax;
      if (kind_ == ScatterProblem::kProduct) kind_ = ScatterProblem::kMin;
    }
  }

  INFINI_HOST_DEVICE bool replaces() const {
    return kind_ == ScatterProblem::kReplace;
  }

  // What Combine leaves any term unchanged with.
  T Identity() const {
    using Limits = std::numeric_limits<Wide>;
    if (kind_ == ScatterProblem::kMax) {
      if constexpr (Limits::has_infinity)
        return ConvertNumber<T>(-Limits::infinity());
      return ConvertNumber<T>(Limits::lowest());
    }
    if (kind_ == ScatterProblem::kMin)
      return ConvertNumber<T>(Limits::has_infinity ? Limits::infinity()
                                                   : Limits::max());
    return ConvertNumber<T>(kind_ == ScatterProblem::kProduct ? 1 : 0);
  }

  INFINI_HOST_DEVICE Wide Combine(Wide held, Wide term) const {
    // Integers wrap around.
    using Number =
        std::conditional_t<std::is_integral_v<T>, std::uint64_t, Wide>;
    const auto a = ConvertNumber<Number>(held);
    const auto b = ConvertNumber<Number>(term);
    if (kind_ == ScatterProblem::kSum)
      return static_cast<Wide>(a + ConvertNumber<Number>(alpha_) * b);
    if (kind_ == ScatterProblem::kProduct) return static_cast<Wide>(a * b);
    return Beats(term, held, kind_ == ScatterProblem::kMax) ? term : held;
  }

 private:
  ScatterProblem::Kind kind_;
  Wide alpha_;
};

// Calls `visit` with the type that stores `dtype`: a byte for bool.
template <typename Visitor>
void VisitScatteredType(DataType dtype, const Visitor& visit) {
  rt::VisitDataType(dtype, [&]<typename T>(T) {
    visit(std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>{});
  });
}

namespace cpu {
void Prepare(const ScatterProblem& call, Kernel& kernel);
}
namespace gpu {
void Prepare(const ScatterProblem& call, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_SCATTER_H_
