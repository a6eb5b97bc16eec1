#include "eager/core/kernel.h"

#include "eager/core/allocation.h"
#include "eager/core/slack.h"
#include "infini/rt/threads.h"

namespace infini::ops {

const Storage Kernel::kWorkspace(Storage::Kind::kPlaceholder, nullptr, 0);

Tensor Kernel::Scratch(Tensor::ShapeView shape, DataType dtype, Device device) {
  Tensor scratch(OffsetAsData(workspace_bytes_), shape, dtype, device,
                 Tensor::RowMajorStrides(shape), &kWorkspace);
  if (scratch.footprint().overflows ||
      __builtin_add_overflow(
          workspace_bytes_,
          AlignUp(WithSlack(scratch.footprint().bytes(), device)),
          &workspace_bytes_)) {
    throw std::bad_alloc();
  }
  return scratch;
}

void Kernel::LaunchOnThreads(const Step& step, Frame frame) const {
  rt::ForEachChunk(step.chunks, [&](std::size_t chunk) {
    step.run(state(step), frame, chunk);
  });
}

}  // namespace infini::ops
