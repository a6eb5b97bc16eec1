#include "graph/ir/view.h"

#include "eager/core/allocation.h"

namespace infini::ops::graph {

View::View(BufferId buffer, std::size_t offset, const Tensor& tensor)
    : buffer(buffer),
      layout(OffsetAsData(offset), tensor.shape(), tensor.dtype(),
             tensor.device(), tensor.strides()) {}

Tensor View::At(std::uintptr_t base, const Storage* storage) const {
  return {OffsetAsData(base + offset()),
          layout.shape(),
          layout.dtype(),
          layout.device(),
          layout.strides(),
          storage};
}

void View::MoveTo(BufferId other, std::size_t offset) {
  buffer = other;
  layout.data() = OffsetAsData(layout.address() + offset);
}

}  // namespace infini::ops::graph
