#include "eager/comparison.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"

namespace infini::ops::cpu {
namespace {

template <typename T>
void PrepareAs(DataType compute, const Comparison& call, Kernel& kernel) {
  const LoopNest<3> nest = call.Loops();
  const auto strides = nest.inner().strides;
  const DataType dtype = call.input->dtype();
  AddLoop(
      kernel, nest.size(), 1,
      [nest, relation = call.relation, out = call.out.address(),
       input = call.input.address(),
       other = call.other ? std::optional(call.other.address()) : std::nullopt,
       number = Element::Of(call.other_number.value_or(0), dtype),
       writer = RunWriter(DataType::kBool, strides[0], DataType::kBool),
       left = RunReader(dtype, strides[1], compute),
       right = RunReader(dtype, strides[2], compute)](
          Frame frame, std::size_t begin, std::size_t end) {
        T buffers[2][kRunLength];
        std::uint8_t flags[kRunLength];
        if (!other)
          right.Read(number.bytes, 0, std::min(kRunLength, end - begin),
                     buffers[1]);
        nest.ForEachRun(
            begin, end, kRunLength,
            [&](const auto& offsets, std::size_t count) {
              const T* a =
                  left.Read(frame[input] + offsets[1], 0, count, buffers[0]);
              const T* b = other ? right.Read(frame[*other] + offsets[2], 0,
                                              count, buffers[1])
                                 : buffers[1];
              for (std::size_t i = 0; i < count; ++i)
                flags[i] = relation.Holds(a[i], b[i]);
              writer.Write(frame[out] + offsets[0], 0, count, flags);
            });
      });
}

}  // namespace

void Prepare(const Comparison& call, Kernel& kernel) {
  switch (const DataType compute = ComputeType(call.input->dtype())) {
    case DataType::kFloat32:
      return PrepareAs<float>(compute, call, kernel);
    case DataType::kFloat64:
      return PrepareAs<double>(compute, call, kernel);
    case DataType::kUInt64:
      return PrepareAs<std::uint64_t>(compute, call, kernel);
    case DataType::kInt64:
    case DataType::kUInt32:
      return PrepareAs<std::int64_t>(DataType::kInt64, call, kernel);
    default:
      return PrepareAs<std::int32_t>(DataType::kInt32, call, kernel);
  }
}

}  // namespace infini::ops::cpu
