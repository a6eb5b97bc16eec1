#include "eager/ops/resize.h"

#include <algorithm>
#include <cstddef>

#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"

namespace infini::ops::cpu {
namespace {

void Prepare(const TapListing& listing, Kernel& kernel) {
  AddForEach(kernel, listing.axis.positions(), 16 * listing.axis.taps(),
             listing);
}

// The pixels are stored as T.
template <typename T>
class TapSumsStep {
 public:
  explicit TapSumsStep(const TapSums& sums)
      : sums_(sums),
        reader_(sums.from_dtype, sums.nest.inner().strides[1]),
        writer_(sums.to_dtype, sums.nest.inner().strides[0]) {}

  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    const bool shares_taps = sums_.nest.inner().strides[2] == 0;
    sums_.nest.ForEachRun(
        begin, end, kRunLength, [&](const auto& offsets, std::size_t count) {
          std::byte* to = frame[sums_.to] + offsets[0];
          const std::byte* from = frame[sums_.from] + offsets[1];
          const std::byte* row = frame[sums_.table] + offsets[2];
          float buffer[kRunLength];
          float* results = writer_.Target(to, 0, buffer);
          shares_taps ? SumLines(from, row, count, results)
                      : SumPixels(from, row, count, results);
          writer_.Write(to, 0, count, results);
        });
  }

 private:
  // Across the resized axis, in loops that vectorise.
  void SumLines(const std::byte* from, const std::byte* row, std::size_t count,
                float* results) const {
    const auto* taps = reinterpret_cast<const ResizeTap*>(row);
    std::fill_n(results, count, 0.0F);
    for (std::size_t t = 0; t < sums_.taps && taps[t].pixel >= 0; ++t) {
      float buffer[kRunLength];
      const float* line = reader_.Read(
          from + taps[t].pixel * sums_.pixel_stride, 0, count, buffer);
      const float weight = taps[t].weight;
      for (std::size_t i = 0; i < count; ++i) results[i] += weight * line[i];
    }
  }

  // Along it.
  void SumPixels(const std::byte* from, const std::byte* row, std::size_t count,
                 float* results) const {
    const std::ptrdiff_t row_size = sums_.nest.inner().strides[2];
    for (std::size_t i = 0; i < count; ++i, row += row_size) {
      results[i] = sums_.Sum(from, row, [](const std::byte* pixel) {
        return ConvertNumber<float>(*reinterpret_cast<const T*>(pixel));
      });
    }
  }

  TapSums sums_;
  RunReader reader_;
  RunWriter writer_;
};

void Prepare(const TapSums& sums, Kernel& kernel) {
  const auto add = [&]<typename T>(T) {
    AddLoop(kernel, sums.nest.size(), sums.taps, TapSumsStep<T>(sums));
  };
  if (sums.from_dtype == DataType::kFloat16) return add(Float16{});
  if (sums.from_dtype == DataType::kBFloat16) return add(BFloat16{});
  add(float{});
}

}  // namespace

void Prepare(const ResizeArgs& args, Kernel& kernel) {
  ForEachResizeStep(args, kernel,
                    [&](const auto& step) { Prepare(step, kernel); });
}

}  // namespace infini::ops::cpu
