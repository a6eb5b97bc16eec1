#ifndef INFINI_OPS_SCALAR_H_
#define INFINI_OPS_SCALAR_H_

#include <cstdint>
#include <type_traits>
#include <variant>

namespace infini::ops {

// A number given to an operator. A 64-bit integer stays exact.
class Scalar {
 public:
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  constexpr Scalar(T value)  // NOLINT(*-explicit-*)
      : value_(static_cast<Widest<T>>(value)) {}

  bool is_integer() const { return !std::holds_alternative<double>(value_); }

  // Calls `visit` with the value as a double, an int64_t or a uint64_t.
  template <typename Visitor>
  decltype(auto) Visit(const Visitor& visit) const {
    return std::visit(visit, value_);
  }

  double ToDouble() const {
    return Visit([](auto value) { return static_cast<double>(value); });
  }

  // The same number, of the same kind.
  bool operator==(const Scalar& other) const { return value_ == other.value_; }

 private:
  template <typename T>
  using Widest = std::conditional_t<
      std::is_floating_point_v<T>, double,
      std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

  std::variant<double, std::int64_t, std::uint64_t> value_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_SCALAR_H_
