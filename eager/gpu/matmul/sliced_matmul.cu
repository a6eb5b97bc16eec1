// Tensor cores cannot read blocks. So a quantised weight is dequantised to the
// workspace, a slice of N at a time, and each slice goes through a plain GEMM.
#include <algorithm>
#include <cstddef>
#include <memory>

#include "eager/core/allocation.h"
#include "eager/gpu/matmul/sliced_matmul.h"
#include "eager/gpu/quantized_matrix.h"

namespace infini::ops::gpu {
namespace {

// Wide enough to fill a device, and it stays in a large L2 cache.
constexpr std::size_t kMaxSliceBytes = std::size_t{32} << 20;
// Slices start at multiples of this, so that all are equally aligned.
constexpr std::size_t kColumnAlignment = 8;

// Every value is a multiple of 2^-24, so none is too small for float16.
DataType SliceType(const MatmulProblem& matmul) {
  if (matmul.a->dtype() == DataType::kBFloat16) return DataType::kBFloat16;
  return FitsFloat16(*matmul.b) ? DataType::kFloat16 : DataType::kFloat32;
}

// All slices have one width, and so share a kernel. They may overlap.
struct SlicedMatmul {
  enum Slot { kWorkspace = kWorkspaceSlot, kA, kB, kOut, kBias, kSlotCount };

  void operator()(Frame frame) const {
    for (std::size_t next = 0, end = 0; end < columns; next += step) {
      const std::size_t first = std::min(next, columns - width);
      std::byte* pointers[kSlotCount];
      for (int slot = 0; slot < kSlotCount; ++slot) {
        pointers[slot] =
            frame[addresses[slot] +
                  static_cast<std::ptrdiff_t>(first) * strides[slot]];
      }
      slice->Launch({pointers, frame.queue});
      end = first + width;
    }
  }

  const Kernel* slice;
  std::size_t columns;
  std::size_t width;
  std::size_t step;
  Address addresses[kSlotCount];
  std::ptrdiff_t strides[kSlotCount];  // From column to column.
};

// Without an address or a storage, and with `last` as its last extent.
Tensor LayoutOf(const Tensor& tensor, std::size_t last) {
  Shape shape(tensor.shape());
  shape.back() = last;
  return {nullptr, shape, tensor.dtype(), tensor.device(), tensor.strides()};
}

void PrepareSlice(const MatmulProblem& whole, std::size_t width,
                  Kernel& kernel) {
  const std::size_t k_size = whole.a->size(-1);
  const Tensor weight =
      kernel.Scratch(Shape{width, k_size}, SliceType(whole), whole.b->device());
  PrepareDequantize(*whole.b, {SlicedMatmul::kB}, weight, kernel);

  const Tensor a = LayoutOf(*whole.a, k_size);
  const Tensor out = LayoutOf(*whole.out, width);
  const Tensor bias = LayoutOf(whole.bias ? *whole.bias : out, width);
  MatmulProblem slice(LinearArgs{
      Operand(&a, whole.a.name(), SlicedMatmul::kA), Operand(weight),
      Operand(whole.bias ? &bias : nullptr, "bias", SlicedMatmul::kBias),
      Operand(&out, whole.out.name(), SlicedMatmul::kOut)});
  slice.alpha = whole.alpha;
  Prepare(std::move(slice), kernel);
}

}  // namespace

void PrepareSlicedMatmul(const MatmulProblem& matmul, Kernel& kernel) {
  const std::size_t columns = matmul.out->size(-1);
  const std::size_t column_bytes =
      matmul.a->size(-1) * rt::kDataTypeToSize.at(SliceType(matmul));
  const std::size_t count = DivideUp(columns * column_bytes, kMaxSliceBytes);
  const std::size_t step = AlignUp(DivideUp(columns, count), kColumnAlignment);
  const std::size_t width =
      std::min(columns, step + columns % kColumnAlignment);

  // A kernel of its own, since its workspace must serve every slice.
  const auto slice = std::make_shared<Kernel>(SlicedMatmul::kSlotCount);
  PrepareSlice(matmul, width, *slice);
  const Tensor workspace = kernel.Scratch(Shape{slice->workspace_bytes()},
                                          DataType::kUInt8, matmul.b->device());
  const Operand& bias = matmul.bias ? matmul.bias : matmul.out;
  kernel.Add(
      SlicedMatmul{kernel.Keep(slice),
                   columns,
                   width,
                   step,
                   {Operand(workspace).address(), matmul.a.address(),
                    matmul.b.address(), matmul.out.address(), bias.address()},
                   {0, 0, PitchOf(*matmul.b), ByteStride(*matmul.out, -1),
                    ByteStride(*bias, -1)}});
}

}  // namespace infini::ops::gpu
