// index_select.
#include "eager/selection.h"

#include <cstddef>
#include <cstdint>

#include "eager/gpu/launch.h"
#include "eager/grid.h"

namespace infini::ops::gpu {
namespace {

// A thread for each element.
template <typename T>
struct IndexSelectKernel {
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

  Address out;
  Address input;
  Address index;
  DataType index_dtype;
  IndexLimit limit;
  IndexSelectLoops loops;
};

}  // namespace

void Prepare(const IndexSelectArgs& args, Kernel& kernel) {
  const IndexSelectLoops loops(args);
  VisitBits(*args.out, [&](auto zero, DataType) {
    AddLaunch(
        kernel, Geometry::ForItems(loops.nest.size()),
        IndexSelectKernel<decltype(zero)>{args.out.address(),
                                          args.input.address(),
                                          args.index.address(),
                                          args.index->dtype(),
                                          {"index_select: index", loops.slices},
                                          loops});
  });
}

}  // namespace infini::ops::gpu
