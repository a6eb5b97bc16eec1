// Which eager operator stands behind each descriptor, and for which dtypes.
#include "capi/descriptors/descriptor.h"
#include "infiniop.h"

namespace infini::ops::descriptors {
namespace {

constexpr Dtypes kF16F32 = Only(INFINI_DTYPE_F16) | Only(INFINI_DTYPE_F32);
constexpr Dtypes kFloats =
    kF16F32 | Only(INFINI_DTYPE_BF16) | Only(INFINI_DTYPE_F64);
constexpr Dtypes kI32I64 = Only(INFINI_DTYPE_I32) | Only(INFINI_DTYPE_I64);
constexpr Dtypes kU8 = Only(INFINI_DTYPE_U8);

using enum Definition::Variant;

}  // namespace

// The arguments after the name are a Definition's.
#define INFINIOP_COMMON(Name, ...)                                      \
  constexpr Definition k##Name##Definition{__VA_ARGS__};                \
  __INFINI_C __export infiniStatus_t infiniopGet##Name##WorkspaceSize(  \
      InfiniopDescriptor* desc, size_t* size) {                         \
    return GetWorkspaceSize(desc, size);                                \
  }                                                                     \
  __INFINI_C __export infiniStatus_t infiniopDestroy##Name##Descriptor( \
      InfiniopDescriptor* desc) {                                       \
    return Destroy(desc);                                               \
  }

#define INFINIOP_BINARY(Name, ...)                                      \
  INFINIOP_COMMON(Name, __VA_ARGS__)                                    \
  __INFINI_C __export infiniStatus_t infiniopCreate##Name##Descriptor(  \
      infiniopHandle_t handle, InfiniopDescriptor** desc,               \
      infiniopTensorDescriptor_t c, infiniopTensorDescriptor_t a,       \
      infiniopTensorDescriptor_t b) {                                   \
    return Create(k##Name##Definition, handle, desc, c, {a, b});        \
  }                                                                     \
  __INFINI_C __export infiniStatus_t infiniop##Name(                    \
      InfiniopDescriptor* desc, void* workspace, size_t workspace_size, \
      void* c, const void* a, const void* b, void* stream) {            \
    return Run(k##Name##Definition, desc, workspace, workspace_size, c, \
               {a, b}, stream);                                         \
  }

#define INFINIOP_UNARY(Name, ...)                                            \
  INFINIOP_COMMON(Name, __VA_ARGS__)                                         \
  __INFINI_C __export infiniStatus_t infiniopCreate##Name##Descriptor(       \
      infiniopHandle_t handle, InfiniopDescriptor** desc,                    \
      infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t x) {          \
    return Create(k##Name##Definition, handle, desc, y, {x});                \
  }                                                                          \
  __INFINI_C __export infiniStatus_t infiniop##Name(                         \
      InfiniopDescriptor* desc, void* workspace, size_t workspace_size,      \
      void* y, const void* x, void* stream) {                                \
    return Run(k##Name##Definition, desc, workspace, workspace_size, y, {x}, \
               stream);                                                      \
  }

INFINIOP_BINARY(Add, "add", kFloats | kI32I64)
INFINIOP_BINARY(Sub, "sub", kFloats)
INFINIOP_BINARY(Mul, "mul", kFloats)
INFINIOP_BINARY(Div, "div", kF16F32)
INFINIOP_BINARY(Pow, "pow", kF16F32)
INFINIOP_BINARY(Mod, "fmod", kF16F32)
INFINIOP_BINARY(Fmod, "fmod", kFloats)
INFINIOP_BINARY(Remainder, "remainder", kF16F32)
INFINIOP_BINARY(FloorDivide, "div", kFloats | kI32I64, kFloorQuotient)
INFINIOP_BINARY(Max, "fmax", kF16F32)
INFINIOP_BINARY(Min, "fmin", kF16F32)
INFINIOP_BINARY(Fmax, "fmax", kF16F32)
INFINIOP_BINARY(Fmin, "fmin", kF16F32)
INFINIOP_BINARY(CopySign, "copysign", kF16F32)
INFINIOP_BINARY(Hypot, "hypot", kF16F32)
INFINIOP_BINARY(Atan2, "atan2", kF16F32)
INFINIOP_BINARY(Gt, "gt", kF16F32)
INFINIOP_BINARY(Lt, "lt", kF16F32)
INFINIOP_BINARY(Ge, "ge", kF16F32)
INFINIOP_BINARY(Le, "le", kF16F32)
INFINIOP_BINARY(Eq, "eq", kF16F32)
INFINIOP_BINARY(Ne, "ne", kF16F32)
INFINIOP_BINARY(Equal, "eq", kFloats | kI32I64, kBoolResult)
INFINIOP_BINARY(LogicalAnd, "logical_and", kF16F32)
INFINIOP_BINARY(LogicalOr, "logical_or", kF16F32)
INFINIOP_BINARY(LogicalXor, "logical_xor", kF16F32)
INFINIOP_BINARY(BitwiseAnd, "bitwise_and", kI32I64 | kU8)
INFINIOP_BINARY(BitwiseOr, "bitwise_or", kI32I64 | kU8)
INFINIOP_BINARY(BitwiseXor, "bitwise_xor", kI32I64 | kU8)
INFINIOP_BINARY(BitwiseLeftShift, "bitwise_left_shift", kI32I64 | kU8)
INFINIOP_BINARY(BitwiseRightShift, "bitwise_right_shift", kI32I64 | kU8)

INFINIOP_UNARY(Abs, "abs", kFloats)
INFINIOP_UNARY(Neg, "neg", kFloats)
INFINIOP_UNARY(Sign, "sign", kFloats)
INFINIOP_UNARY(Ceil, "ceil", kFloats)
INFINIOP_UNARY(Floor, "floor", kFloats)
INFINIOP_UNARY(Round, "round", kFloats)
INFINIOP_UNARY(Sqrt, "sqrt", kFloats)
INFINIOP_UNARY(Reciprocal, "reciprocal", kFloats)
INFINIOP_UNARY(Log, "log", kFloats)
INFINIOP_UNARY(Cos, "cos", kFloats)
INFINIOP_UNARY(Tan, "tan", kFloats)
INFINIOP_UNARY(Sinh, "sinh", kFloats)
INFINIOP_UNARY(Cosh, "cosh", kFloats)
INFINIOP_UNARY(Asin, "asin", kFloats)
INFINIOP_UNARY(Acos, "acos", kFloats)
INFINIOP_UNARY(Atan, "atan", kFloats)
INFINIOP_UNARY(Asinh, "asinh", kFloats)
INFINIOP_UNARY(Acosh, "acosh", kFloats)
INFINIOP_UNARY(Atanh, "atanh", kFloats)
INFINIOP_UNARY(Erf, "erf", kFloats)
INFINIOP_UNARY(Exp, "exp", kFloats)
INFINIOP_UNARY(Exp2, "exp2", kFloats)
INFINIOP_UNARY(Log2, "log2", kFloats)
INFINIOP_UNARY(Log10, "log10", kFloats)
INFINIOP_UNARY(Hardswish, "hardswish", kFloats)
INFINIOP_UNARY(HardSwish, "hardswish", kFloats)
INFINIOP_UNARY(Sin, "sin", kF16F32)
INFINIOP_UNARY(Sinc, "spherical_bessel_j0", kF16F32)
INFINIOP_UNARY(Square, "square", kF16F32)
INFINIOP_UNARY(Rsqrt, "rsqrt", kF16F32)
INFINIOP_UNARY(Log1p, "log1p", kF16F32)
INFINIOP_UNARY(IsNan, "isnan", kF16F32)
INFINIOP_UNARY(IsInf, "isinf", kF16F32)
INFINIOP_UNARY(IsFinite, "isfinite", kF16F32)

}  // namespace infini::ops::descriptors
