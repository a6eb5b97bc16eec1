#include "eager/core/packing.h"

#include "eager/core/backend.h"
#include "eager/core/overlap.h"

namespace infini::ops {

PackedStorage::PackedStorage(const Tensor& matrix,
                             const std::shared_ptr<void>& memory)
    : Storage(Kind::kPackedConstant, memory.get(),
              matrix.numel() * matrix.element_size(), memory),
      layout_(nullptr, matrix.shape(), matrix.dtype(), matrix.device()) {}

bool IsWholePacked(const Tensor& tensor) {
  const Tensor& layout = PackingOf(tensor).layout();
  return tensor.dtype() == layout.dtype() &&
         (IsSameView(tensor, layout) || IsSameView(tensor, layout.T()));
}

Packer PackerFor(const Tensor& layout) {
  return IsGpu(layout.device()) ? nullptr : cpu::FindPacker(layout);
}

bool PackingKeepsBits(Device device, std::size_t rows) {
  return !IsGpu(device) && cpu::PackingKeepsBits(rows);
}

}  // namespace infini::ops
