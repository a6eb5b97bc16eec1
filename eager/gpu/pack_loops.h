#ifndef EAGER_GPU_PACK_LOOPS_H_
#define EAGER_GPU_PACK_LOOPS_H_

#include <cstddef>

#include "eager/core/loop_nest.h"
#include "eager/gpu/packs.h"

namespace infini::ops::gpu {

// Gives each thread one pack of the innermost loop over N tensors.
template <std::size_t N>
class PackLoops {
 public:
  struct Place {
    bool exists;
    typename LoopNest<N>::Offsets offsets;  // Of the runs' starts.
    std::size_t begin;
  };

  // The nest is not empty.
  explicit PackLoops(const LoopNest<N>& nest) : outer_(nest) {
    inner_ = outer_.PopInner();
  }

  Geometry geometry() const {
    return Geometry::ForItems(outer_.size() * PacksIn(inner_.extent));
  }

  INFINI_DEVICE Place ThreadsPlace() const {
    const std::size_t packs = PacksIn(inner_.extent);
    const std::size_t run = ItemIndex() < packs ? 0 : ItemIndex() / packs;
    return {run < outer_.size(), outer_.OffsetsOf(run),
            (ItemIndex() - run * packs) * kPackSize};
  }

  INFINI_DEVICE Run RunOf(const Place& place, std::size_t tensor,
                          const std::byte* data, DataType dtype) const {
    return {data + place.offsets[tensor], inner_.strides[tensor], inner_.extent,
            dtype};
  }

 private:
  typename LoopNest<N>::Axis inner_;
  LoopNest<N> outer_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_PACK_LOOPS_H_
