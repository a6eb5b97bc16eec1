#include "eager/ops/gather.h"

#include <cstddef>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/gpu/launch.h"

namespace infini::ops::gpu {
namespace {

// A thread for each element.
template <typename T>
struct GatherKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() >= loops.nest.size()) return;
    const auto offsets = loops.nest.OffsetsOf(ItemIndex());
    const std::int64_t slice =
        LoadIndex(frame[index] + offsets[2], index_dtype);
    if (!limit.Admits(frame, slice)) return;
    *reinterpret_cast<T*>(frame[out] + offsets[0]) =
        *reinterpret_cast<const T*>(frame[input] + offsets[1] +
                                    slice * loops.slice_stride);
  }

  GatherLoops loops;
  Address out;
  Address input;
  Address index;
  DataType index_dtype;
  IndexLimit limit;
};

// A bad index is reported as `what`.
template <typename Args>
void PrepareGather(const Args& args, const char* what, Kernel& kernel) {
  const GatherLoops loops(args);
  VisitBits(*args.out, [&](auto zero, DataType) {
    AddLaunch(kernel, Geometry::ForItems(loops.nest.size()),
              GatherKernel<decltype(zero)>{
                  loops, args.out.address(), args.input.address(),
                  args.index.address(), args.index->dtype(),
                  IndexLimit(what, loops.slices)});
  });
}

}  // namespace

void Prepare(const GatherArgs& args, Kernel& kernel) {
  PrepareGather(args, "gather: index", kernel);
}

void Prepare(const IndexSelectArgs& args, Kernel& kernel) {
  PrepareGather(args, "index_select: index", kernel);
}

}  // namespace infini::ops::gpu
