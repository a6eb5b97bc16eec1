#include "eager/ops/resize.h"

#include <cstddef>

#include "eager/gpu/packs.h"

namespace infini::ops::gpu {
namespace {

// A thread for each position.
struct TapListingKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() < listing.axis.positions()) listing(frame, ItemIndex());
  }

  TapListing listing;
};

// A thread for each result.
struct TapSumsKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() >= sums.nest.size()) return;
    const auto offsets = sums.nest.OffsetsOf(ItemIndex());
    const float sum =
        sums.Sum(frame[sums.from] + offsets[1], frame[sums.table] + offsets[2],
                 [dtype = sums.from_dtype](const std::byte* pixel) {
                   return LoadElement(pixel, dtype);
                 });
    StoreElement(frame[sums.to] + offsets[0], sums.to_dtype, sum);
  }

  TapSums sums;
};

void Prepare(const TapListing& listing, Kernel& kernel) {
  AddLaunch(kernel, Geometry::ForItems(listing.axis.positions()),
            TapListingKernel{listing});
}

void Prepare(const TapSums& sums, Kernel& kernel) {
  AddLaunch(kernel, Geometry::ForItems(sums.nest.size()), TapSumsKernel{sums});
}

}  // namespace

void Prepare(const ResizeArgs& args, Kernel& kernel) {
  ForEachResizeStep(args, kernel,
                    [&](const auto& step) { Prepare(step, kernel); });
}

}  // namespace infini::ops::gpu
