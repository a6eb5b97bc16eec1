// The eager GEMV: a kernel for each pair of dtypes and each weight format, and
// for one row or several.
#include <algorithm>
#include <cstddef>

#include "eager/gpu/matmul/gemv.h"
#include "eager/gpu/matmul/gemv_launch.h"
#include "eager/gpu/matmul/operands.h"
#include "eager/gpu/movement.h"
#include "eager/gpu/tuning.h"

namespace infini::ops::gpu {
namespace {

template <unsigned kRows, typename Input, typename Weight>
struct GemvKernel {
  static constexpr unsigned kLoads = GemvShape::LoadsFor(kRows);
  // Left to guess, the compiler spills in some formats.
  static constexpr unsigned kMinBlocks = kIsCodeGroup<Weight> ? 1 : 0;

  INFINI_DEVICE void operator()(Frame frame) const {
    const GemvWarp<kRows, GemvShape::kColumnsPerWarp, kLoads> warp(
        BlockIndex() % blocks, blocks, static_cast<unsigned>(operands.rows),
        operands.columns);
    if (!warp.has_tile()) return;
    const unsigned batch = BlockIndex() / blocks;
    const auto a = operands.MatrixOf(frame, batch, MatmulOperands::kA);
    const auto b = operands.MatrixOf(frame, batch, MatmulOperands::kB);
    const float sum = warp.Multiply(
        [&](std::size_t row) {
          return TypedRun<Input>{a.At(row, 0), a.column_stride,
                                 operands.k_size};
        },
        [&](std::size_t column) {
          return TypedRun<Weight>{b.At(0, column), sizeof(Weight),
                                  operands.k_size};
        });
    if (!warp.has_element()) return;
    operands.Finish(frame,
                    operands.MatrixOf(frame, batch, MatmulOperands::kOut),
                    warp.row(), warp.column(), sum);
  }

  MatmulOperands operands;
  unsigned blocks;  // For each matrix of the batch.
};

template <typename Input, typename Weight>
void AddGemv(const MatmulProblem& matmul, Kernel& kernel) {
  MatmulSlots slots;
  MatmulOperands operands(
      matmul, MatmulLoops(*matmul.a, *matmul.b, *matmul.out), slots);
  if constexpr (kIsCodeGroup<Weight>)
    operands.matrices[MatmulOperands::kB].column_stride = PitchOf(*matmul.b);
  const GemvShape shape(matmul);
  const unsigned threads = shape.Threads();
  const Geometry geometry(operands.batch.size() * shape.Blocks(threads),
                          threads);
  const auto blocks = static_cast<unsigned>(shape.Blocks(threads));
  if (shape.rows_per_warp == 1) {
    AddLaunch(kernel, geometry, GemvKernel<1, Input, Weight>{operands, blocks},
              slots);
  } else {
    AddLaunch(kernel, geometry,
              GemvKernel<kMaxRowsPerWarp, Input, Weight>{operands, blocks},
              slots);
  }
}

// Kernels for 16-bit rows too would triple their number. A graph generates its
// own, for what it fuses.
void PrepareQuantized(const MatmulProblem& matmul, Kernel& kernel) {
  if (matmul.a->dtype() == DataType::kFloat32) {
    return VisitGroup(*matmul.b, [&](auto group) {
      AddGemv<float, decltype(group)>(matmul, kernel);
    });
  }
  const Tensor wide = PrepareScratchCopy(matmul.a, DataType::kFloat32, kernel);
  MatmulProblem widened(MatmulArgs{Operand(wide), matmul.b, matmul.out});
  widened.bias = matmul.bias;
  widened.alpha = matmul.alpha;
  PrepareQuantized(widened, kernel);
}

std::size_t RowCount(const MatmulProblem& matmul) {
  return MatmulLoops(*matmul.a, *matmul.b, *matmul.out).rows.extent;
}

}  // namespace

bool IsGemv(const MatmulProblem& matmul) {
  return matmul.b->stride(-2) == 1 && RowCount(matmul) <= kMaxGemvRows;
}

GemvShape::GemvShape(const MatmulProblem& matmul)
    : rows(RowCount(matmul)),
      columns(matmul.out->size(-1)),
      k_size(matmul.a->size(-1)),
      rows_per_warp(rows == 1 ? 1 : kMaxRowsPerWarp),
      weight_size_(IsQuantized(*matmul.b) ? 1 : matmul.b->element_size()) {}

unsigned GemvShape::Choose(std::string_view knob,
                           std::initializer_list<int> choices) const {
  return static_cast<unsigned>(
      Tuned(knob, {rows, columns, k_size, weight_size_}, choices));
}

unsigned GemvShape::Threads() const {
  // Small blocks, so that even a narrow matrix reaches every multiprocessor.
  return Geometry::WholeWarps(
      std::size_t{Choose("gemv.warps", {4, 2, 8})} * kWarpWidth, 512);
}

std::size_t GemvShape::Blocks(unsigned threads, std::size_t most) const {
  const std::size_t across =
      DivideUp(columns, std::size_t{threads} / kWarpWidth * columns_per_warp);
  const std::size_t turns = DivideUp(across, std::min(across, most));
  return DivideUp(rows, rows_per_warp) * DivideUp(across, turns);
}

void PrepareGemv(const MatmulProblem& matmul, Kernel& kernel) {
  if (IsQuantized(*matmul.b)) return PrepareQuantized(matmul, kernel);
  VisitFloat(matmul.a->dtype(), [&](auto input) {
    VisitFloat(matmul.b->dtype(), [&](auto weight) {
      AddGemv<decltype(input), decltype(weight)>(matmul, kernel);
    });
  });
}

}  // namespace infini::ops::gpu
