#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/argmax.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"
#include "eager/operators.h"

namespace infini::ops::cpu {
namespace {

template <typename T>
void PrepareAs(DataType compute, const ArgmaxArgs& args, const LoopNest<1>& row,
               const LoopNest<2>& rows, Kernel& kernel) {
  AddForEach(
      kernel, rows.size(), row.size(),
      [from = args.input.address(), to = args.out.address(),
       max_of = FindRowRoutines().max,
       reader = RunReader(args.input->dtype(), row.inner().strides[0], compute),
       row, rows](Frame frame, std::size_t index) {
        const auto start = rows.OffsetsOf(index);
        T best{};
        std::size_t best_position = 0;
        std::size_t position = 0;
        row.ForEachRun(0, row.size(), kRunLength,
                       [&](const auto& offsets, std::size_t count) {
                         T buffer[kRunLength];
                         const T* values =
                             reader.Read(frame[from] + start[0] + offsets[0], 0,
                                         count, buffer);
                         if (position == 0) best = values[0];
                         bool improves = true;
                         if constexpr (std::is_same_v<T, float>)
                           improves = Beats(max_of(values, count), best);
                         for (std::size_t i = 0; improves && i < count; ++i) {
                           if (!Beats(values[i], best)) continue;
                           best = values[i];
                           best_position = position + i;
                         }
                         position += count;
                       });
        *reinterpret_cast<std::int64_t*>(frame[to] + start[1]) =
            static_cast<std::int64_t>(best_position);
      });
}

}  // namespace

void Prepare(const ArgmaxArgs& args, Kernel& kernel) {
  const auto [row, rows] = ArgmaxLoops(args);
  switch (const DataType compute = ComputeType(args.input->dtype())) {
    case DataType::kFloat32:
      return PrepareAs<float>(compute, args, row, rows, kernel);
    case DataType::kFloat64:
      return PrepareAs<double>(compute, args, row, rows, kernel);
    case DataType::kUInt64:
      return PrepareAs<std::uint64_t>(compute, args, row, rows, kernel);
    default:
      return PrepareAs<std::int64_t>(DataType::kInt64, args, row, rows, kernel);
  }
}

}  // namespace infini::ops::cpu
