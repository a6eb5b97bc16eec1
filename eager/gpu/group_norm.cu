#include "eager/ops/group_norm.h"

#include <cstddef>

#include "eager/gpu/packs.h"
#include "eager/gpu/reduce.h"

namespace infini::ops::gpu {
namespace {

INFINI_DEVICE Run RunOf(Frame frame, const GroupNormRows& norm,
                        const Accessor& tensor, std::size_t row) {
  return {norm.RowOf(frame, tensor, row), tensor.stride(2), norm.width,
          tensor.dtype()};
}

// A block for each row.
struct FindMoments {
  INFINI_DEVICE void operator()(Frame frame) const {
    const Run input = RunOf(frame, norm, norm.input, BlockIndex());
    const auto width = static_cast<float>(norm.width);
    float sum = 0;
    ForEachPack(norm.width, [&](std::size_t begin) {
      const Pack<float> pack = input.Load(begin);
      INFINI_FOR_PACK(i) sum += pack[i];
    });
    const float mean = ReduceBlock(sum, Plus()) / width;
    float squares = 0;
    ForEachPack(norm.width, [&](std::size_t begin) {
      const Pack<float> pack = input.Load(begin, mean);
      INFINI_FOR_PACK(i) squares += (pack[i] - mean) * (pack[i] - mean);
    });
    const float variance = ReduceBlock(squares, Plus()) / width;
    if (ThreadIndex() == 0)
      norm.MomentsOf(frame, BlockIndex()) = {mean, variance};
  }

  GroupNormRows norm;
};

// A thread for each group.
struct MergeGroups {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() < norm.groups()) norm.MergeGroup(frame, ItemIndex());
  }

  GroupNormRows norm;
};

// A thread for each pack.
struct Normalize {
  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t row = ItemIndex() / PacksIn(norm.width);
    if (row >= norm.rows) return;
    const std::size_t begin = ItemIndex() % PacksIn(norm.width) * kPackSize;
    const auto value_in = [&](const Accessor& values, float otherwise) {
      return values ? LoadElement(values.At(frame, row % norm.channels),
                                  values.dtype())
                    : otherwise;
    };
    const GroupNormRows::Scaling group = norm.ScalingOf(frame, row);
    const float gain = group.scale * value_in(norm.weight, 1);
    const float offset = value_in(norm.bias, 0);
    Pack<float> pack = RunOf(frame, norm, norm.input, row).Load(begin);
    INFINI_FOR_PACK(i) pack[i] = (pack[i] - group.mean) * gain + offset;
    RunOf(frame, norm, norm.out, row).Store(begin, pack);
  }

  GroupNormRows norm;
};

void Prepare(const GroupNormRows& norm, Kernel& kernel) {
  AddLaunch(kernel, RowGeometry(norm.rows, norm.width), FindMoments{norm});
  AddLaunch(kernel, Geometry::ForItems(norm.groups()), MergeGroups{norm});
  AddLaunch(kernel, Geometry::ForItems(norm.rows * PacksIn(norm.width)),
            Normalize{norm});
}

}  // namespace

void Prepare(const GroupNormArgs& args, Kernel& kernel) {
  ForEachGroupNormStep(args, kernel,
                       [&](const auto& step) { Prepare(step, kernel); });
}

}  // namespace infini::ops::gpu
