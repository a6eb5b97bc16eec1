// The kernels that do the work of several calls. All but one are generated.
#include <algorithm>
#include <string>
#include <vector>

#include "eager/gpu/cache_write.h"
#include "eager/gpu/fusion/codegen.h"
#include "eager/gpu/fusion/generated_parts.h"
#include "eager/gpu/matmul/matmul.h"
#include "eager/gpu/packs.h"
#include "eager/ops/fused.h"
#include "infini/rt/gpu_compiler.h"

namespace infini::ops::gpu {
namespace {

// So that a batch stays quick to compile, and its argument within 4 KiB.
constexpr std::size_t kMostBatchWords = 512;

Walk Evenly(std::size_t count, std::ptrdiff_t stride) {
  Walk walk;
  walk.Append({count, {stride}});
  return walk;
}

// A run along the last axis for each index of the others.
Runs RowsOf(const Operand& operand) {
  return {operand->dtype(), operand.address(), ByteStride(*operand, -1),
          Walk::Over(operand->shape(), {&*operand}, operand->ndim() - 1)};
}

// A weight or a bias. An absent one is a run without data.
std::string VectorOf(const Operand& vector, Part& part) {
  return vector ? part.RunAt(RowsOf(vector), "0", part.Size(vector->numel()))
                : "TypedRun<float>{}";
}

bool HasOnlyFewRows(const Computation& computation) {
  return std::all_of(
      computation.products.begin(), computation.products.end(),
      [](const Product* product) { return HasFewRows(*product); });
}

std::size_t PackCount(const Formula& formula) {
  const std::size_t length = RunLength(formula, formula.size);
  return formula.size / length * PacksIn(length);
}

// A thread for each pack.
Part ElementwisePart(const Formula& formula, unsigned threads) {
  const std::size_t length = RunLength(formula, formula.size);
  Part part;
  part.blocks = Geometry(DivideUp(PackCount(formula), threads), threads).blocks;
  part.Write(
      "const Place place = PlaceOfItem(std::size_t{block} * BlockSize() + "
      "ThreadIndex(), ",
      part.Size(length), ");");
  part.Write("if (place.run >= ", part.Size(formula.size / length),
             ") return;");
  WriteFormula(formula, length, {}, part);
  return part;
}

// Defines `name` as this lane's element of the product.
void WriteProduct(const Product& product, const std::string& name, Part& part) {
  const auto rows = ProductLoops(*product.a, *product.b, *product.out).rows;
  const Runs a{product.a->dtype(), product.a.address(),
               ByteStride(*product.a, -1),
               Evenly(rows.extent, rows.strides[0])};
  const Runs b{product.b->dtype(), product.b.address(),
               ByteStride(*product.b, -2),
               Evenly(product.out->size(-1), ByteStride(*product.b, -1))};
  const std::string depth = part.Size(product.a->size(-1));
  part.Write("const float ", name, " = warp.Multiply(");
  part.Write("[&](std::size_t row) { return ", part.RunAt(a, "row", depth),
             "; },");
  part.Write(part.RunAt(b, "warp.column", depth), ",");
  part.Write(part.Number(Element::Of(product.alpha, DataType::kFloat32),
                         DataType::kFloat32),
             ",");
  part.Write(VectorOf(product.bias, part), ");");
}

// A warp computes a column of each product, and then a lane for each row runs
// the formula.
Part FewRowsPart(const Computation& computation, unsigned threads) {
  const std::size_t columns = computation.products[0]->out->size(-1);
  const std::size_t rows = computation.formula.size / columns;
  Part part;
  part.blocks = Geometry(DivideUp(rows, RowsPerWarp(rows)) *
                             DivideUp(columns, kFewRowsWarps),
                         threads)
                    .blocks;
  part.Write("const std::size_t rows = ", part.Size(rows), ";");
  part.Write("const WarpsColumn<", std::to_string(RowsPerWarp(rows)),
             "> warp(block, rows, ", part.Size(columns), ");");
  part.Write("if (!warp.exists()) return;");
  std::vector<std::string> results;
  for (const Product* product : computation.products) {
    results.push_back("product" + std::to_string(results.size()));
    WriteProduct(*product, results.back(), part);
  }
  part.Write("if (!warp.lane_has_element()) return;");
  part.Write("const Place place = warp.place();");
  WriteFormula(computation.formula, 1, results, part);
  return part;
}

unsigned ThreadsFor(Span<Computation> computations) {
  std::size_t packs = 0;
  for (const Computation& computation : computations) {
    if (!computation.products.empty()) return kFewRowsWarps * kWarpWidth;
    packs = std::max(packs, PackCount(computation.formula));
  }
  return Geometry::WholeWarps(packs, kBlockSize);
}

// Its products, if any, have few rows.
Part PartOf(const Computation& computation, unsigned threads) {
  return computation.products.empty()
             ? ElementwisePart(computation.formula, threads)
             : FewRowsPart(computation, threads);
}

// Gives each product its own launch. Returns the formula, which reads them.
Formula PrepareProductsApart(const Computation& computation, Kernel& kernel) {
  Formula formula = computation.formula;
  for (std::size_t i = 0; i < computation.products.size(); ++i) {
    const Product& product = *computation.products[i];
    Formula::Variable& result = formula.variables[i];
    if (result.kind == Formula::Variable::Kind::kMemory) {
      PrepareProduct(product, product.out, kernel);
      continue;
    }
    const Tensor scratch =
        kernel.Scratch(product.out->shape(), result.dtype, product.a->device());
    PrepareProduct(product, Operand(scratch), kernel);
    result.kind = Formula::Variable::Kind::kMemory;
    result.address = Operand(scratch).address();
    result.walk = Walk::Over(scratch.shape(), {&scratch});
  }
  return formula;
}

void Compute(const Computation& computation, Kernel& kernel) {
  if (!HasOnlyFewRows(computation))
    return Compute({{}, PrepareProductsApart(computation, kernel)}, kernel);
  if (computation.products.empty() && computation.formula.statements.empty())
    return;
  const unsigned threads = ThreadsFor({&computation, 1});
  const Part part = PartOf(computation, threads);
  AddGeneratedLaunch({&part, 1}, threads, kernel);
}

bool Batch(Span<Computation> computations, Kernel& kernel) {
  if (computations.empty() ||
      !std::all_of(computations.begin(), computations.end(), HasOnlyFewRows))
    return false;
  const unsigned threads = ThreadsFor(computations);
  std::vector<Part> parts;
  std::size_t words = 0;
  std::size_t blocks = 0;
  for (const Computation& computation : computations) {
    parts.push_back(PartOf(computation, threads));
    words += 1 + parts.back().word_count();
    blocks += parts.back().blocks;
  }
  if (words > kMostBatchWords || blocks > Geometry::kMostBlocks) return false;
  AddGeneratedLaunch(parts, threads, kernel);
  return true;
}

// A block for each row runs the formula there, and reads its own writes back.
void Normalize(const Formula& formula, const Norm& norm, Kernel& kernel) {
  const std::size_t width = norm.input->size(-1);
  const std::size_t length = RunLength(formula, width);
  const Geometry geometry = RowGeometry(formula.size / width, width);
  Part part;
  part.blocks = geometry.blocks;
  part.Write("const std::size_t runs = ", part.Size(width / length), ";");
  part.Write("const std::size_t length = ", part.Size(length), ";");
  part.Write(
      "for (std::size_t item = ThreadIndex(); item < runs * PacksIn(length); "
      "item += BlockSize()) {");
  part.Write("Place place = PlaceOfItem(item, length);");
  part.Write("place.run += block * runs;");
  WriteFormula(formula, length, {}, part);
  part.Write("}");
  part.Write("Barrier();");
  part.Write("NormalizeRow(",
             part.RunAt(RowsOf(norm.input), "block", "runs * length"), ",");
  part.Write(VectorOf(norm.weight, part), ",");
  part.Write(VectorOf(norm.bias, part), ",");
  part.Write(part.Number(Element::Of(norm.eps, DataType::kFloat64),
                         DataType::kFloat64),
             norm.centers ? ", true," : ", false,");
  part.Write(part.RunAt(RowsOf(norm.out), "block", "runs * length"), ");");
  AddGeneratedLaunch({&part, 1}, geometry.threads, kernel);
}

}  // namespace

FusedKernels FindFusedKernels() {
  if (!rt::GpuCompiler::Find()->IsAvailable())
    return {.rotate_and_cache = PrepareRotateAndCache};
  return {Compute, Normalize, PrepareRotateAndCache, Batch};
}

}  // namespace infini::ops::gpu
