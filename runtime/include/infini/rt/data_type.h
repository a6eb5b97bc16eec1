#ifndef INFINI_RT_DATA_TYPE_H_
#define INFINI_RT_DATA_TYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "infini/rt/float16.h"

namespace infini::rt {

enum class DataType : std::int8_t {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kBool,
};

inline constexpr std::size_t kDataTypeCount = 13;

// A constant for each data type. `at` throws std::out_of_range like a map's.
template <typename Value>
struct DataTypeMap {
  std::array<Value, kDataTypeCount> values;

  constexpr Value at(DataType dtype) const {
    return values.at(static_cast<std::uint8_t>(dtype));
  }
};

inline constexpr DataTypeMap<std::size_t> kDataTypeToSize = {
    {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1}};

inline constexpr DataTypeMap<std::string_view> kDataTypeToDesc = {
    {"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
     "float16", "bfloat16", "float32", "float64", "bool"}};

struct DataTypeByName {
  static constexpr DataType at(std::string_view name) {
    for (std::size_t i = 0; i < kDataTypeCount; ++i) {
      if (kDataTypeToDesc.values[i] == name) return static_cast<DataType>(i);
    }
    throw std::out_of_range("unknown data type name");
  }
};

inline constexpr DataTypeByName kStringToDataType{};

constexpr bool IsFloat(DataType dtype) {
  return dtype >= DataType::kFloat16 && dtype <= DataType::kFloat64;
}

constexpr bool IsInteger(DataType dtype) { return dtype <= DataType::kUInt64; }

// Calls `visit` with a zero of the C++ type that stores `dtype`.
template <typename Visitor>
constexpr decltype(auto) VisitDataType(DataType dtype, Visitor&& visit) {
  // clang-format off
  switch (dtype) {
    case DataType::kInt8:     return visit(std::int8_t{});
    case DataType::kInt16:    return visit(std::int16_t{});
    case DataType::kInt32:    return visit(std::int32_t{});
    case DataType::kInt64:    return visit(std::int64_t{});
    case DataType::kUInt8:    return visit(std::uint8_t{});
    case DataType::kUInt16:   return visit(std::uint16_t{});
    case DataType::kUInt32:   return visit(std::uint32_t{});
    case DataType::kUInt64:   return visit(std::uint64_t{});
    case DataType::kFloat16:  return visit(Float16{});
    case DataType::kBFloat16: return visit(BFloat16{});
    case DataType::kFloat32:  return visit(float{});
    case DataType::kFloat64:  return visit(double{});
    case DataType::kBool:     return visit(bool{});
  }
  // clang-format on
  throw std::out_of_range("unknown data type");
}

}  // namespace infini::rt

#endif  // INFINI_RT_DATA_TYPE_H_
