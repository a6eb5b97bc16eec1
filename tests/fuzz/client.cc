#include "tests/fuzz/client.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

namespace infini::fuzz {

std::size_t Client::Choose(std::size_t limit) {
  if (done()) return 0;
  const std::uint8_t choice = choices_.front();
  choices_ = choices_.subspan(1);
  return choice % limit;
}

// Small or past the limits: the numbers between make honest long work.
std::int64_t Client::DrawInteger() {
  constexpr std::int64_t kIntegers[] = {
      0,         1,         2,        3,  4,  1,  2,  3,         4,
      5,         8,         -1,       -1, -2, -3, 17, 1LL << 50, -(1LL << 50),
      1LL << 62, INT64_MAX, INT64_MIN};
  return kIntegers[Choose(std::size(kIntegers))];
}

double Client::DrawReal() {
  constexpr double kReals[] = {0,      1,    -1,     2,        4,         0.5,
                               1e-300, 1e19, -1e300, HUGE_VAL, -HUGE_VAL, NAN};
  return kReals[Choose(std::size(kReals))];
}

const char* Client::DrawText() {
  constexpr const char* kTexts[] = {"x",
                                    "y",
                                    "batch",
                                    "length",
                                    "",
                                    "\xff\"\n",
                                    nullptr,
                                    "none",
                                    "tanh",
                                    "auto",
                                    "floor",
                                    "trunc",
                                    "same",
                                    "valid",
                                    "sum",
                                    "top_k_first",
                                    "joint",
                                    "fuse_products",
                                    "batch, -1",
                                    "2 * batch // 3, min(batch, 2)",
                                    "batch % 2 == 0",
                                    "batch ** 64",
                                    "1 - batch"};
  return kTexts[Choose(std::size(kTexts))];
}

void Client::AddTensor() {
  constexpr InfiniOpsDataType kDataTypes[] = {
      INFINI_OPS_DATA_TYPE_FLOAT32, INFINI_OPS_DATA_TYPE_INT32,
      INFINI_OPS_DATA_TYPE_INT64, INFINI_OPS_DATA_TYPE_FLOAT16,
      INFINI_OPS_DATA_TYPE_BOOL};
  const InfiniOpsDataType dtype = kDataTypes[Choose(std::size(kDataTypes))];
  std::vector<std::int64_t> shape(Choose(5));
  std::size_t bytes = test::SizeOf(dtype);
  for (std::int64_t& size : shape) {
    size = static_cast<std::int64_t>(Choose(9));
    bytes *= size;
  }
  std::span<std::byte> memory;
  if (memory_.empty() || Choose(4) > 0) {
    // No larger than needed, so that the sanitizer sees one element too many.
    memory = memory_.emplace_back(bytes);
    const std::int64_t value = DrawInteger();
    for (std::size_t at = 0; at < bytes; at += sizeof(value))
      std::memcpy(&memory[at], &value, std::min(sizeof(value), bytes - at));
  } else {
    memory = memory_[Choose(memory_.size())];
    memory = memory.subspan(Choose(memory.size() + 1));
  }
  InfiniOpsTensor* tensor = Draw<InfiniOpsTensor*>();
  infiniOpsCreateTensor(tensor);
  infiniOpsSetTensorData(*tensor, memory.data());
  infiniOpsSetTensorByteSize(*tensor, memory.size());
  infiniOpsSetTensorDataType(*tensor, dtype);
  infiniOpsSetTensorDeviceType(*tensor, test::kCpu);
  infiniOpsSetTensorShape(*tensor, static_cast<std::int32_t>(shape.size()),
                          shape.data());
}

}  // namespace infini::fuzz
