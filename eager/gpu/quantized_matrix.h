// Quantised constants on a GPU. code_group.h has the layout of their rows.
#ifndef EAGER_GPU_QUANTIZED_MATRIX_H_
#define EAGER_GPU_QUANTIZED_MATRIX_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/core/blocks.h"
#include "eager/core/packing.h"
#include "eager/gpu/code_group.h"

namespace infini::ops::gpu {

// Flipping these bits adds 128 to signed bytes.
inline constexpr std::uint64_t kSignBits = 0x8080808080808080;

template <typename Format>
using GroupOf =
    CodeGroup<Format::kCodeBits,
              Format::kCodeBits == 8 || Format::kHasTable ? 128 : Format::kZero,
              Format::kHasMin,
              blocks::kHasSubScales<Format> ? kGroupSize / Format::kGroup : 0,
              Format::kHasTable ? blocks::kNegativeLevels ^ kSignBits : 0,
              Format::kHasTable ? blocks::kPositiveLevels ^ kSignBits : 0>;

// Calls `visit` with the CodeGroup of a quantised tensor.
template <typename Visitor>
void VisitGroup(const Tensor& tensor, const Visitor& visit) {
  blocks::Visit(FormatOf(tensor),
                [&]<typename Format>(Format) { visit(GroupOf<Format>{}); });
}

// The bytes from one row of its matrix to the next.
std::ptrdiff_t PitchOf(const Tensor& quantized);

// Whether all of its values are sure to be within float16's range.
bool FitsFloat16(const Tensor& quantized);

// Whether the `b` of a matmul is one quantised matrix, with blocks along K.
bool HasBlocksAlongK(const Tensor& b);

// Fills the row-major scratch `rows`, of any narrow float, with the values of
// the rows of `quantized` that start at `from`.
void PrepareDequantize(const Tensor& quantized, Address from,
                       const Tensor& rows, Kernel& kernel);

// For a kernel that cannot read blocks: the operand itself, or if it is
// quantised the same view of its values in the workspace.
class PlainOperand {
 public:
  PlainOperand(const Operand& operand, Kernel& kernel) : operand_(operand) {
    if (!IsQuantized(*operand)) return;
    values_.emplace(PackingOf(*operand).PrepareUnpack(operand, kernel));
    operand_ = Operand(*values_);
  }
  PlainOperand(const PlainOperand&) = delete;
  PlainOperand& operator=(const PlainOperand&) = delete;

  const Operand& get() const { return operand_; }

 private:
  std::optional<Tensor> values_;
  Operand operand_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_QUANTIZED_MATRIX_H_
