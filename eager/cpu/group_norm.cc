#include "eager/ops/group_norm.h"

#include <cstddef>

#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {
namespace {

struct FindMoments {
  void operator()(Frame frame, std::size_t row) const {
    const std::byte* input = norm.RowOf(frame, norm.input, row);
    const auto average = [&](const auto& sum_of) {
      double total = 0;
      ForEachPiece(norm.width, [&](std::size_t begin, std::size_t count) {
        float buffer[kRunLength];
        total += sum_of(reader.Read(input, begin, count, buffer), count);
      });
      return static_cast<float>(total / static_cast<double>(norm.width));
    };
    const float mean = average(routines.sum);
    norm.MomentsOf(frame, row) = {
        mean, average([&](const float* x, std::size_t count) {
          return routines.sum_squares(x, count, mean);
        })};
  }

  GroupNormRows norm;
  RunReader reader;
  RowRoutines routines;
};

// A weight or a bias.
class ChannelValues {
 public:
  ChannelValues(const Accessor& values, float otherwise)
      : values_(values),
        reader_(values.dtype(), values.stride(0)),
        otherwise_(otherwise) {}

  float At(Frame frame, std::size_t channel) const {
    float buffer = 0;
    return values_ ? *reader_.Read(values_.At(frame), channel, 1, &buffer)
                   : otherwise_;
  }

 private:
  Accessor values_;
  RunReader reader_;
  float otherwise_;
};

struct Normalize {
  void operator()(Frame frame, std::size_t row) const {
    const std::byte* input = norm.RowOf(frame, norm.input, row);
    std::byte* out = norm.RowOf(frame, norm.out, row);
    const GroupNormRows::Scaling group = norm.ScalingOf(frame, row);
    const float gain = group.scale * weight.At(frame, row % norm.channels);
    const float offset = bias.At(frame, row % norm.channels);
    ForEachPiece(norm.width, [=, this](std::size_t begin, std::size_t count) {
      float buffer[kRunLength];
      const float* x = reader.Read(input, begin, count, buffer);
      float* y = writer.Target(out, begin, buffer);
      for (std::size_t i = 0; i < count; ++i)
        y[i] = (x[i] - group.mean) * gain + offset;
      writer.Write(out, begin, count, y);
    });
  }

  GroupNormRows norm;
  RunReader reader;
  RunWriter writer;
  ChannelValues weight;
  ChannelValues bias;
};

void Prepare(const GroupNormRows& norm, Kernel& kernel) {
  constexpr std::size_t kRowCost = 32;
  const RunReader reader(norm.input.dtype(), norm.input.stride(2));
  AddForEach(kernel, norm.rows, kRowCost + norm.width,
             FindMoments{norm, reader, FindRowRoutines()});
  AddForEach(kernel, norm.groups(), kRowCost + 8 * norm.group_size,
             [norm](Frame frame, std::size_t group) {
               norm.MergeGroup(frame, group);
             });
  AddForEach(
      kernel, norm.rows, kRowCost + norm.width,
      Normalize{norm, reader, RunWriter(norm.out.dtype(), norm.out.stride(2)),
                ChannelValues(norm.weight, 1), ChannelValues(norm.bias, 0)});
}

}  // namespace

void Prepare(const GroupNormArgs& args, Kernel& kernel) {
  ForEachGroupNormStep(args, kernel,
                       [&](const auto& step) { Prepare(step, kernel); });
}

}  // namespace infini::ops::cpu
