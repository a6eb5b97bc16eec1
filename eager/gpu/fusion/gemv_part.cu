#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "eager/gpu/cache_write.h"
#include "eager/gpu/fusion/codegen.h"
#include "eager/gpu/fusion/gemv_part.h"
#include "eager/gpu/fusion/gemv_parts.h"
#include "eager/gpu/launch.h"
#include "eager/gpu/matmul/gemv_launch.h"
#include "eager/gpu/quantized_matrix.h"
#include "eager/gpu/rotary.h"

namespace infini::ops::gpu {
namespace {

using std::to_string;

static_assert(offsetof(IndexRange::Fault, what) == offsetof(rt::Fault, what) &&
              offsetof(IndexRange::Fault, index) ==
                  offsetof(rt::Fault, index) &&
              offsetof(IndexRange::Fault, limit) == offsetof(rt::Fault, limit));

// With the sums of the norm, this is within the 48 KiB that need no opt-in.
constexpr std::size_t kMaxSharedBytes = std::size_t{32} << 10;
// Below this a warp makes one pass, and a kernel for each K would gain nothing.
constexpr std::size_t kMinConstantK = 256;

// Rounded up, so that more sizes share a kernel.
std::size_t SharedPacks(const GemvShape& shape) {
  return std::bit_ceil(std::max(shape.rows * PacksIn(shape.k_size),
                                PacksIn(kMinConstantK) * kMaxRowsPerWarp));
}

Walk Evenly(std::size_t count, std::ptrdiff_t stride) {
  Walk walk;
  walk.Append({count, {stride}});
  return walk;
}

template <int kCodeBits, int kZero, bool kHasMin, int kSubScales,
          std::uint64_t kLowTable, std::uint64_t kHighTable>
std::string NameOf(CodeGroup<kCodeBits, kZero, kHasMin, kSubScales, kLowTable,
                             kHighTable> /*group*/) {
  return ToText("CodeGroup<", kCodeBits, ", ", kZero, ", ",
                kHasMin ? "true" : "false", ", ", kSubScales, ", ", kLowTable,
                "UL, ", kHighTable, "UL>");
}

// Writes one part. Its text opens a loop over the warp's tiles.
class GemvWriter {
 public:
  // With `pairs`, a tile has an even number of columns.
  GemvWriter(const MatmulProblem& first, const NormProblem* norm,
             unsigned threads, bool pairs, Kernel& kernel)
      : shape_(first), has_norm_(norm != nullptr), kernel_(kernel) {
    shape_.columns_per_warp =
        std::max(shape_.Choose("gemv.columns", {2, 1, 4}), pairs ? 2U : 1U);
    // Each block repeats the norm, so few more than a device runs at once.
    const std::size_t most =
        has_norm_ ? shape_.Choose("gemv.norm_blocks", {512, 256, 1024, 2048})
                  : SIZE_MAX;
    part_.blocks = Geometry(shape_.Blocks(threads, most), threads).blocks;
    const std::string rows =
        shape_.rows_per_warp == 1 ? "1" : part_.Size(shape_.rows);
    part_.Write("const auto rows = static_cast<unsigned>(", rows, ");");
    part_.Write("const std::size_t columns = ", part_.Size(shape_.columns),
                ";");
    if (has_norm_) WritePrologue(*norm);
    const auto loads =
        static_cast<int>(GemvShape::LoadsFor(shape_.rows_per_warp));
    part_.Write(
        "for (GemvWarp<", to_string(shape_.rows_per_warp), ", ",
        to_string(shape_.columns_per_warp), ", ",
        to_string(shape_.Choose("gemv.loads", {loads, loads / 2, loads * 2})),
        "> warp(block, static_cast<unsigned>(", part_.Size(part_.blocks),
        "), rows, columns); warp.has_tile(); warp.Advance()) {");
  }

  Part WithEpilogue(const Computation& computation) && {
    std::vector<std::string> results;
    for (const MatmulProblem* matmul : computation.matmuls) {
      results.push_back("product" + to_string(results.size()));
      WriteMatmul(*matmul, results.back(), "");
    }
    part_.Write("if (!warp.has_element()) continue;");
    part_.Write(
        "const Place place{warp.row() * columns + warp.column(), 1, 0};");
    WriteElementwise(computation.elementwise, 1, results, part_);
    part_.Write("}");
    return std::move(part_);
  }

  // The query, key and value differ only in words, so they can share code.
  Part WithRotaryAndCache(const MatmulProblem& matmul,
                          const RotaryEmbeddingArgs& rotary,
                          const ReshapeAndCacheFlashArgs& write) && {
    const bool is_query = matmul.out->address() == rotary.query->address();
    const bool is_value = matmul.out->address() == write.value->address();
    const std::string type = TypeName(matmul.out->dtype());
    part_.Write(
        "const HeadOrder head{",
        part_.Size(is_value ? write.value->size(2) : write.key->size(2)), ",");
    part_.Write(part_.Size(rotary.rope_dim_offset), ",");
    part_.Write(part_.Size(is_value ? 0 : rotary.cos_sin_cache->size(1) / 2),
                ",");
    part_.Write(part_.Size(rotary.is_neox ? 0 : 1), "};");
    WriteMatmul(matmul, "product", "head.ColumnOf");
    part_.Write("auto value = Convert<", type, ">(product);");
    part_.Write("const float other = ExchangeLanes(Convert<float>(value), 1);");
    part_.Write("if (!warp.has_element()) continue;");
    WriteRotation(rotary, type);
    part_.Write("const std::size_t column = head.ColumnOf(warp.column());");
    part_.Write(part_.RunAt(RowsOf(matmul.out), "warp.row()", "columns"),
                ".At(column) = value;");
    part_.Write("if (", part_.Size(is_query ? 0 : 1), " == 0) continue;");
    WriteCacheWrite(write.slot_mapping,
                    is_value ? write.value_cache : write.key_cache);
    part_.Write("}");
    return std::move(part_);
  }

 private:
  std::string KSize(std::size_t k_size) {
    return k_size >= kMinConstantK ? "std::size_t{" + to_string(k_size) + "}"
                                   : part_.Size(k_size);
  }

  std::string Float(float number) {
    return part_.Number(Element::Of(number, DataType::kFloat32),
                        DataType::kFloat32);
  }

  std::string Range(const IndexLimit& limit) {
    std::string text = "IndexRange{" + part_.Fault();
    text += ", " + part_.Size(reinterpret_cast<std::uintptr_t>(limit.what));
    return text + ", " + part_.Size(limit.limit) + "}";
  }

  std::string RunAlongK(const Operand& operand, std::ptrdiff_t stride,
                        const Walk& starts, const std::string& run,
                        const std::string& k_size) {
    const std::string text = part_.RunAt(
        {operand->dtype(), operand.address(), stride, starts}, run, k_size);
    const auto size = static_cast<std::ptrdiff_t>(operand->element_size());
    return stride == size ? "Adjacent(" + text + ")" : text;
  }

  // The run of one column.
  std::string Weights(const Operand& b, const std::string& column,
                      const std::string& k_size) {
    if (!HasBlocksAlongK(*b)) {
      return RunAlongK(PlainOperand(b, kernel_).get(), ByteStride(*b, -2),
                       Evenly(shape_.columns, ByteStride(*b, -1)), column,
                       k_size);
    }
    Runs runs{b->dtype(), b.address(), 0, Evenly(shape_.columns, PitchOf(*b))};
    VisitGroup(*b, [&](auto group) { runs.type = NameOf(group); });
    return part_.RunAt(runs, column, k_size);
  }

  void WritePrologue(const NormProblem& norm) {
    part_.Write("const auto& normalized = Shared<SharedRows<",
                TypeName(norm.out->dtype()), ", ",
                to_string(SharedPacks(shape_)), ">>();");
    part_.Write("const std::size_t width = ", KSize(shape_.k_size), ";");
    part_.Write("for (unsigned row = 0; row < rows; ++row)");
    WriteNorm(norm, "row", "width", "normalized.At(row, width)", part_);
    part_.Write("Barrier();");
  }

  // Defines `name` as this lane's element. `order` names a function from the
  // warp's columns to the matmul's, or is empty.
  void WriteMatmul(const MatmulProblem& matmul, const std::string& name,
                   const std::string& order) {
    const auto rows = MatmulLoops(*matmul.a, *matmul.b, *matmul.out).rows;
    const std::string k_size = KSize(matmul.a->size(-1));
    part_.Write("const float ", name, " = ScaleAndOffset(warp.Multiply(");
    part_.Write("[&](std::size_t row) { return ",
                has_norm_ ? "normalized.At(row, width)"
                          : RunAlongK(matmul.a, ByteStride(*matmul.a, -1),
                                      Evenly(rows.extent, rows.strides[0]),
                                      "row", k_size),
                "; },");
    part_.Write("[&](std::size_t column) { return ",
                Weights(matmul.b, order + "(column)", k_size), "; }),");
    part_.Write(Float(matmul.alpha), ",");
    part_.Write(part_.Vector(matmul.bias), ", ", order, "(warp.column()));");
  }

  void WriteRotation(const RotaryEmbeddingArgs& rotary,
                     const std::string& type) {
    const Operand& positions = rotary.positions;
    part_.Write("if (head.IsRotated(warp.column())) {");
    part_.Write("const std::int64_t position = ",
                part_.RunAt({positions->dtype(), positions.address(), 0,
                             Walk::Over(positions->shape(), {&*positions})},
                            "warp.row()", "1"),
                ".At(0);");
    part_.Write("if (", Range(PositionLimit(rotary)), ".Admits(position))");
    part_.Write("value = Convert<", type,
                ">(head.Rotate(warp.column(), Convert<float>(value), other,");
    const PlainOperand table(rotary.cos_sin_cache, kernel_);
    part_.Write(part_.RunAt(RowsOf(table.get()), "position", "0"), ",");
    part_.Write(Float(rotary.inverse ? -1 : 1), "));");
    part_.Write("}");
  }

  void WriteCacheWrite(const Operand& slots, const Operand& cache) {
    part_.Write("const std::int64_t slot = SlotToWrite(", part_.Vector(slots),
                ", warp.row(),");
    part_.Write(Range(SlotLimit(cache)), ");");
    part_.Write("if (slot < 0) continue;");
    part_.Write(
        part_.RunAt(RowsOf(cache), "(slot * columns + column) / head.size",
                    "head.size"),
        ".At(column % head.size) = Convert<", TypeName(cache->dtype()),
        ">(value);");
  }

  GemvShape shape_;
  bool has_norm_;
  Kernel& kernel_;
  Part part_;
};

}  // namespace

Part GemvPart(const Computation& computation, unsigned threads,
              Kernel& kernel) {
  return GemvWriter(*computation.matmuls[0], nullptr, threads, false, kernel)
      .WithEpilogue(computation);
}

bool CanJoinGemvGroup(const MatmulProblem& matmul, bool has_norm) {
  if (!IsGemv(matmul)) return false;
  const GemvShape shape(matmul);
  const std::size_t bytes =
      SharedPacks(shape) * kPackSize * matmul.a->element_size();
  return !has_norm ||
         (shape.rows <= kMaxRowsPerWarp && bytes <= kMaxSharedBytes);
}

void PrepareGemvGroup(const GemvGroup& group, Kernel& kernel) {
  const GemvShape first(*group.computations[0].matmuls[0]);
  // More warps share one norm, and finish it sooner.
  const unsigned threads =
      group.norm == nullptr
          ? first.Threads()
          : Geometry::WholeWarps(
                std::size_t{first.Choose("gemv.norm_warps", {8, 4, 16})} *
                    kWarpWidth,
                512);
  std::vector<Part> parts;
  std::size_t blocks = 0;
  for (const Computation& computation : group.computations) {
    const MatmulProblem& matmul = *computation.matmuls[0];
    GemvWriter writer(matmul, group.norm, threads, group.rotary != nullptr,
                      kernel);
    parts.push_back(group.rotary != nullptr
                        ? std::move(writer).WithRotaryAndCache(
                              matmul, *group.rotary, *group.write)
                        : std::move(writer).WithEpilogue(computation));
    blocks += parts.back().blocks;
  }
  AddGeneratedLaunch(parts, Geometry(blocks, threads).threads, kernel);
}

}  // namespace infini::ops::gpu
