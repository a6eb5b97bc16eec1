// Weight packing: constant matrices in the layout that a device's matmul reads.
// Device-neutral code knows them only through this interface.
#ifndef EAGER_CORE_PACKING_H_
#define EAGER_CORE_PACKING_H_

#include <cstddef>
#include <memory>

#include "eager/core/call.h"

namespace infini::ops {

// Tensors view it as the row-major matrix `layout`, at offset 0.
class PackedStorage : public Storage {
 public:
  const Tensor& layout() const { return layout_; }

  // How many rows are interleaved. Whole groups pack and unpack fastest.
  virtual std::size_t group_size() const = 0;

  // Stores the host's `rows` from `first_row` on.
  virtual void PackRows(const Tensor& rows, std::size_t first_row) = 0;

  // Adds steps that copy what `view` needs of this matrix to the workspace, and
  // returns the same view of that copy.
  virtual Tensor PrepareUnpack(const Operand& view, Kernel& kernel) const = 0;

 protected:
  PackedStorage(const Tensor& matrix, const std::shared_ptr<void>& memory);

 private:
  Tensor layout_;
};

inline bool IsPacked(const Tensor& tensor) {
  return tensor.storage() != nullptr &&
         tensor.storage()->kind() == Storage::Kind::kPackedConstant;
}

// For a tensor that is packed.
inline const PackedStorage& PackingOf(const Tensor& tensor) {
  return static_cast<const PackedStorage&>(*tensor.storage());
}

// Whether a packed tensor views its whole matrix, transposed or not.
bool IsWholePacked(const Tensor& tensor);

// Allocates a packed matrix with the shape, dtype and device of `layout`.
using Packer = std::shared_ptr<PackedStorage> (*)(const Tensor& layout);

// Null if a constant like `layout` stays row-major on its device.
Packer PackerFor(const Tensor& layout);

// Whether a matmul of so many rows gives the same bits with a packed weight as
// with a plain one.
bool PackingKeepsBits(Device device, std::size_t rows);

namespace cpu {
Packer FindPacker(const Tensor& layout);
bool PackingKeepsBits(std::size_t rows);
}  // namespace cpu

}  // namespace infini::ops

#endif  // EAGER_CORE_PACKING_H_
