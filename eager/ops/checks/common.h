// What the operators' checks are made of. A check rejects bad arguments and
// states the results' layouts; it is the same for every device.
#ifndef EAGER_OPS_CHECKS_COMMON_H_
#define EAGER_OPS_CHECKS_COMMON_H_

#include <cstddef>

#include "eager/core/call.h"
#include "eager/core/shapes.h"
#include "eager/core/throw.h"

namespace infini::ops {

// The widest head of attention and rotary embedding: kernels keep a few heads
// on the stack.
inline constexpr std::size_t kMaxHeadSize = 512;

struct DataTypeSet {
  unsigned bits;
  const char* description;

  template <typename... Members>
  static constexpr DataTypeSet Of(const char* description, Members... members) {
    return {((1U << static_cast<unsigned>(members)) | ...), description};
  }
  bool Has(DataType dtype) const {
    return (bits >> static_cast<unsigned>(dtype) & 1) != 0;
  }
};

inline constexpr DataTypeSet kNumbers = {
    (1U << static_cast<unsigned>(DataType::kBool)) - 1,
    "an integer or a float"};
inline constexpr auto kFloats =
    DataTypeSet::Of("a float", DataType::kFloat16, DataType::kBFloat16,
                    DataType::kFloat32, DataType::kFloat64);
// What kernels that accumulate in float32 take.
inline constexpr auto kNarrowFloats =
    DataTypeSet::Of("float32, float16 or bfloat16", DataType::kFloat16,
                    DataType::kBFloat16, DataType::kFloat32);
inline constexpr auto kFloat32 = DataTypeSet::Of("float32", DataType::kFloat32);
inline constexpr auto kIndices =
    DataTypeSet::Of("int32 or int64", DataType::kInt32, DataType::kInt64);

// An absent operand passes each of these.
inline void RequireDtype(const Operand& operand, const DataTypeSet& allowed) {
  if (operand && !allowed.Has(operand->dtype())) {
    ThrowUnsupported(operand.name(), " has dtype ", operand->dtype(),
                     ", but must be ", allowed.description);
  }
}

// Returns the value of an argument `dtype`, if that is allowed.
inline DataType ResultDtype(const DataTypeSet& allowed, DataType dtype) {
  if (!allowed.Has(dtype)) {
    ThrowUnsupported("dtype is ", dtype, ", but must be ", allowed.description);
  }
  return dtype;
}

inline void RequireSameDtype(const Operand& operand, const Operand& model) {
  if (operand && operand->dtype() != model->dtype()) {
    ThrowInvalid(operand.name(), " has dtype ", operand->dtype(), ", but ",
                 model.name(), " has ", model->dtype());
  }
}

void RequireRank(const Operand& operand, std::size_t lowest,
                 std::size_t highest);
inline void RequireRank(const Operand& operand, std::size_t rank) {
  RequireRank(operand, rank, rank);
}
void RequireShape(const Operand& operand, ShapeView shape);
// The shapes must agree in all but the last extent.
void RequireSameRows(const Operand& operand, const Operand& model);
void RequireHeadSize(const char* name, std::size_t size);

// A long double holds every 64-bit integer.
inline long double Exact(const Scalar& scalar) {
  return scalar.Visit(
      [](auto number) { return static_cast<long double>(number); });
}

// Rejects a number that an integer `dtype` cannot hold exactly.
void RequireFits(const char* name, const Scalar& value, DataType dtype);

// Errors name the operands. The shapes may be parts of theirs.
Shape BroadcastShapes(ShapeView a, ShapeView b, const Operand& a_operand,
                      const Operand& b_operand);

}  // namespace infini::ops

#endif  // EAGER_OPS_CHECKS_COMMON_H_
