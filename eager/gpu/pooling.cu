// The poolings: a thread for each result.
#include "eager/ops/pooling.h"

#include <cstddef>

#include "eager/gpu/packs.h"

namespace infini::ops::gpu {
namespace {

struct PoolingKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto width = static_cast<std::size_t>(pooling.across().positions);
    if (ItemIndex() >= pooling.lines() * width) return;
    const Pooling::Line line = pooling.LineAt(frame, ItemIndex() / width);
    const std::ptrdiff_t x = Signed(ItemIndex() % width);
    const DataType dtype = pooling.input().dtype();
    const float result = pooling.Pool(line, x, [dtype](const std::byte* pixel) {
      return LoadElement(pixel, dtype);
    });
    StoreElement(line.out + x * pooling.out().stride(4), dtype, result);
  }

  Pooling pooling;
};

}  // namespace

void Prepare(const PoolingProblem& call, Kernel& kernel) {
  if (const auto mean = call.AsMean()) return Prepare(*mean, kernel);
  AddLaunch(kernel, Geometry::ForItems(call.out->numel()),
            PoolingKernel{Pooling(call)});
}

}  // namespace infini::ops::gpu
