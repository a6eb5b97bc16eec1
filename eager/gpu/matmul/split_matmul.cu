// Tensor cores want both operands in one 16-bit dtype. So each row of `a` is
// split into terms of the weights' dtype, which add up to it. The terms are
// stacked as rows of one GEMM with float32 results, and those are summed.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "eager/gpu/matmul/split_matmul.h"
#include "eager/gpu/reduce.h"

namespace infini::ops::gpu {
namespace {

// A matmul goes through the workspace in chunks of rows. These keep the GEMM of
// each far past the size at which reading the weights again would matter.
constexpr std::size_t kMaxChunkBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxChunkRows = 4096;

constexpr std::uint32_t kInfinityBits = 0x7f800000;

template <typename To, typename From>
INFINI_DEVICE To BitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

INFINI_DEVICE float PowerOfTwo(int exponent) {
  return BitCast<float>(static_cast<std::uint32_t>(exponent + 127) << 23);
}

struct RowSummary {
  float unscale;  // Takes the first term back to the row's own units.
  float lost;     // The sum of the magnitudes that no term holds.
  bool has_nan;
};

// Some rows of some matrices of the batch, and their place in the workspace.
struct Chunk {
  INFINI_DEVICE std::size_t RowOfTerm(std::size_t item, unsigned term) const {
    return (item / rows * term_count + term) * rows + item % rows;
  }
  INFINI_DEVICE std::size_t BatchOf(std::size_t item) const {
    return first_batch + item / rows;
  }
  INFINI_DEVICE std::size_t RowOf(std::size_t item) const {
    return first_row + item % rows;
  }
  INFINI_DEVICE RowSummary& SummaryOf(Frame frame, std::size_t item) const {
    return reinterpret_cast<RowSummary*>(frame[summaries])[item];
  }

  std::size_t batches = 0;
  std::size_t rows = 0;
  std::size_t first_batch = 0;
  std::size_t first_row = 0;
  unsigned term_count = 0;
  std::size_t term_pitch = 0;  // In bytes, as is the next.
  std::size_t product_pitch = 0;
  Address terms;
  Address products;
  Address summaries;
};

// Each float16 term is scaled up by what the one before it has held, which
// keeps it clear of that dtype's subnormals.
INFINI_DEVICE float StepOf(DataType weights) {
  return weights == DataType::kFloat16 ? 0x1p11F : 1;
}

// A block for each row.
template <typename Term>
struct SplitRowsKernel {
  // The exponent to scale by, given the bits of the row's largest magnitude.
  INFINI_DEVICE int Shift(std::uint32_t largest) const {
    if (chunk.term_count == 1) return 0;
    const int exponent = static_cast<int>(largest >> 23) - 127;
    // bfloat16 has float32's range, but its subnormals end 16 bits sooner.
    if (std::is_same_v<Term, BFloat16>) return exponent < 64 ? 16 : 0;
    return exponent > -112 ? 14 - exponent : 126;
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t item = BlockIndex();
    const auto a =
        operands.MatrixOf(frame, chunk.BatchOf(item), MatmulOperands::kA);
    const Run row{a.At(chunk.RowOf(item), 0), a.column_stride, operands.k_size,
                  a.dtype};
    // As integers, NaN is larger than infinity.
    const auto larger = [](std::uint32_t x, std::uint32_t y) {
      return x < y ? y : x;
    };
    std::uint32_t largest = 0;
    ForEachPack(row.length, [&](std::size_t begin) {
      const Pack<float> pack = row.Load(begin);
      INFINI_FOR_PACK(i)
      largest = larger(largest, BitCast<std::uint32_t>(pack[i]) << 1 >> 1);
    });
    largest = ReduceBlock(largest, larger);

    const float scale = PowerOfTwo(Shift(largest));
    const float unscale = PowerOfTwo(-Shift(largest));
    const float step = StepOf(operands.matrices[MatmulOperands::kB].dtype);
    float lost = 0;
    ForEachPack(row.length, [&](std::size_t begin) {
      Pack<float> rest = row.Load(begin);
      float up = 1;
      float down = 1;
      for (unsigned t = 0; t < chunk.term_count; ++t) {
        Pack<Term> term;
        INFINI_FOR_PACK(i) {
          term[i] = Convert<Term>(rest[i] * scale * up);
          rest[i] -= Convert<float>(term[i]) * down * unscale;
        }
        reinterpret_cast<Pack<Term>*>(frame[chunk.terms] +
                                      chunk.RowOfTerm(item, t) *
                                          chunk.term_pitch)[begin / kPackSize] =
            term;
        up *= step;
        down /= step;
      }
      INFINI_FOR_PACK(i) lost += std::fabs(rest[i]);
    });
    lost = ReduceBlock(lost, Plus());
    if (ThreadIndex() == 0)
      chunk.SummaryOf(frame, item) = {unscale, lost, largest > kInfinityBits};
  }

  MatmulOperands operands;
  Chunk chunk;
};

// A thread for each pack of the result.
struct SumTermsKernel {
  // What the terms cannot vouch for is computed again from the operands: a sum
  // that met an infinity, whose zero terms make NaN of it, or one so small that
  // what the terms lost might show.
  INFINI_DEVICE bool IsRight(float sum, const RowSummary& summary) const {
    const bool is_narrow =
        operands.matrices[MatmulOperands::kB].dtype == DataType::kFloat16;
    const float worst = summary.lost * (is_narrow ? 0x1p16F : 0x1.fffffep127F);
    return summary.has_nan ||
           (std::isfinite(sum) && worst * 0x1p24F <= std::fabs(sum));
  }

  INFINI_DEVICE float DotProduct(Frame frame, std::size_t item,
                                 std::size_t column) const {
    const std::size_t batch = chunk.BatchOf(item);
    const std::size_t row = chunk.RowOf(item);
    const auto a = operands.MatrixOf(frame, batch, MatmulOperands::kA);
    const auto b = operands.MatrixOf(frame, batch, MatmulOperands::kB);
    float sum = 0;
    for (std::size_t k = 0; k < operands.k_size; ++k) {
      sum = std::fma(LoadElement(a.At(row, k), a.dtype),
                     LoadElement(b.At(k, column), b.dtype), sum);
    }
    return sum;
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t packs = PacksIn(operands.columns);
    const std::size_t item = ItemIndex() / packs;
    if (item >= chunk.batches * chunk.rows) return;
    const std::size_t pack = ItemIndex() - item * packs;
    const std::size_t begin = pack * kPackSize;
    const RowSummary summary = chunk.SummaryOf(frame, item);
    const float down = 1 / StepOf(operands.matrices[MatmulOperands::kB].dtype);

    Pack<float> sums{};
    for (unsigned t = chunk.term_count; t-- > 0;) {
      const Pack<float> products = reinterpret_cast<const Pack<float>*>(
          frame[chunk.products] +
          chunk.RowOfTerm(item, t) * chunk.product_pitch)[pack];
      INFINI_FOR_PACK(i) sums[i] = sums[i] * down + products[i];
    }
    unsigned doubtful = 0;
    INFINI_FOR_PACK(i) {
      sums[i] *= summary.unscale;
      if (!IsRight(sums[i], summary)) doubtful |= 1U << i;
    }
    for (unsigned j = 0; doubtful >> j != 0; ++j) {
      if ((doubtful >> j & 1) == 0 || begin + j >= operands.columns) continue;
      const float sum = DotProduct(frame, item, begin + j);
      INFINI_FOR_PACK(i) sums[i] = i == j ? sum : sums[i];
    }

    const Accessor& bias = operands.bias;
    const Pack<float> offsets = bias ? Run{bias.At(frame), bias.stride(0),
                                           operands.columns, bias.dtype()}
                                           .Load(begin)
                                     : Pack<float>{};
    INFINI_FOR_PACK(i) sums[i] = operands.alpha * sums[i] + offsets[i];
    const auto out =
        operands.MatrixOf(frame, chunk.BatchOf(item), MatmulOperands::kOut);
    Run{out.At(chunk.RowOf(item), 0), out.column_stride, operands.columns,
        out.dtype}
        .Store(begin, sums);
  }

  MatmulOperands operands;
  Chunk chunk;
};

struct SplitMatmul {
  // All chunks have one shape, and so one algorithm: the last may overlap the
  // one before it.
  void operator()(Frame frame) const {
    const MatmulOperands& operands = tiled.operands;
    Chunk next = chunk;
    for (std::size_t batch = 0; batch < operands.batch.size();
         batch += chunk.batches) {
      next.first_batch = std::min(batch, operands.batch.size() - chunk.batches);
      for (std::size_t row = 0; row < operands.rows; row += chunk.rows) {
        next.first_row = std::min(row, operands.rows - chunk.rows);
        if (!TryEnqueue(next, frame)) return tiled(frame);
      }
    }
  }

  bool TryEnqueue(const Chunk& next, Frame frame) const {
    const MatmulOperands& operands = tiled.operands;
    const std::size_t items = next.batches * next.rows;
    const auto split = [&](auto body) {
      tiled.slots.Enqueue(body, RowGeometry(items, operands.k_size), frame);
    };
    const DataType dtype = operands.matrices[MatmulOperands::kB].dtype;
    if (dtype == DataType::kFloat16) {
      split(SplitRowsKernel<Float16>{operands, next});
    } else if (dtype == DataType::kBFloat16) {
      split(SplitRowsKernel<BFloat16>{operands, next});
    } else {
      split(SplitRowsKernel<float>{operands, next});
    }
    const std::byte* weights =
        frame[b] +
        operands.batch.OffsetsOf(next.first_batch)[MatmulOperands::kB];
    if (!blas.TryEnqueue(frame, frame[next.terms], weights,
                         frame[next.products], nullptr, 1))
      return false;
    tiled.slots.Enqueue(SumTermsKernel{operands, next},
                        Geometry::ForItems(items * PacksIn(operands.columns)),
                        frame);
    return true;
  }

  TiledMatmul tiled;
  BlasMatmul blas;
  Chunk chunk;
  Address b;
};

// Three terms hold the 24 bits of a float32, and two those of a 16-bit dtype.
unsigned TermCount(DataType rows, DataType weights) {
  if (rows == weights || weights == DataType::kFloat32) return 1;
  return rows == DataType::kFloat32 ? 3 : 2;
}

// The size of equal parts of `count`, none larger than `most`.
std::size_t EvenPart(std::size_t count, std::size_t most) {
  return DivideUp(count, DivideUp(count, most));
}

}  // namespace

bool TryPrepareSplitMatmul(const MatmulProblem& matmul, const BlasMatrix& b,
                           const TiledMatmul& tiled, Kernel& kernel) {
  const MatmulOperands& operands = tiled.operands;
  Chunk chunk;
  chunk.term_count = TermCount(matmul.a->dtype(), b.dtype);
  chunk.term_pitch =
      AlignUp(operands.k_size, kPackSize) * matmul.b->element_size();
  chunk.product_pitch = AlignUp(operands.columns, kPackSize) * sizeof(float);
  const std::size_t most =
      std::min(kMaxChunkRows, kMaxChunkBytes / chunk.term_count /
                                  (chunk.term_pitch + chunk.product_pitch));
  if (most == 0) return FallBackFromBlas("a row is too long to split");
  chunk.rows = EvenPart(operands.rows, most);
  chunk.batches = EvenPart(operands.batch.size(), most / chunk.rows);

  const std::size_t stacked = chunk.term_count * chunk.rows;
  const auto describe = [&](DataType dtype, std::size_t element_size,
                            std::size_t columns, std::size_t pitch) {
    return *BlasMatrix::Of(dtype, stacked, static_cast<std::ptrdiff_t>(pitch),
                           columns, static_cast<std::ptrdiff_t>(element_size),
                           static_cast<std::ptrdiff_t>(stacked * pitch));
  };
  const Device device = matmul.out->device();
  const std::optional<BlasMatmul> blas =
      BlasMatmul::Prepare({describe(b.dtype, matmul.b->element_size(),
                                    operands.k_size, chunk.term_pitch),
                           b,
                           describe(DataType::kFloat32, sizeof(float),
                                    operands.columns, chunk.product_pitch),
                           static_cast<std::int32_t>(chunk.batches)},
                          device, kernel);
  if (!blas) return false;

  const auto reserve = [&](std::size_t rows, std::size_t bytes) {
    return Operand(kernel.Scratch(Shape{chunk.batches, rows, bytes},
                                  DataType::kUInt8, device))
        .address();
  };
  chunk.terms = reserve(stacked, chunk.term_pitch);
  chunk.products = reserve(stacked, chunk.product_pitch);
  chunk.summaries = reserve(chunk.rows, sizeof(RowSummary));
  kernel.Add(SplitMatmul{tiled, *blas, chunk, matmul.b.address()});
  return true;
}

}  // namespace infini::ops::gpu
