// Numbers whose dtype is known only at run time.
#ifndef EAGER_CORE_NUMBERS_H_
#define EAGER_CORE_NUMBERS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "eager/core/conversion.h"
#include "infini/ops/scalar.h"
#include "infini/ops/types.h"

namespace infini::ops {

// 16-bit floats are computed in float32, and every other type in itself.
constexpr DataType ComputeType(DataType dtype) {
  return dtype == DataType::kFloat16 || dtype == DataType::kBFloat16
             ? DataType::kFloat32
             : dtype;
}

// One element of any dtype, kept in a kernel's state.
struct Element {
  alignas(8) std::byte bytes[8] = {};

  // A whole number that is out of an integer dtype's range wraps around.
  static Element Of(const Scalar& scalar, DataType dtype) {
    if (rt::IsInteger(dtype) && !scalar.is_integer() &&
        scalar.ToDouble() < 0x1p63) {
      return Of(ConvertNumber<std::int64_t>(scalar.ToDouble()), dtype);
    }
    Element element;
    rt::VisitDataType(dtype, [&]<typename T>(T) {
      const T value =
          scalar.Visit([](auto number) { return ConvertNumber<T>(number); });
      std::memcpy(element.bytes, &value, sizeof(T));
    });
    return element;
  }

  template <typename T>
  T As() const {
    T value;
    std::memcpy(&value, bytes, sizeof(T));
    return value;
  }
};

}  // namespace infini::ops

#endif  // EAGER_CORE_NUMBERS_H_
