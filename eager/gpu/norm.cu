// Norms: a block for each row.
#include <cstddef>

#include "eager/core/accessor.h"
#include "eager/gpu/norm.h"
#include "eager/gpu/row_runs.h"
#include "eager/ops/norm.h"

namespace infini::ops::gpu {
namespace {

// What a norm does to any row.
class Normalizer {
 public:
  explicit Normalizer(const NormProblem& norm)
      : weight_(norm.weight),
        bias_(norm.bias),
        eps_(norm.eps),
        centers_(norm.centers) {}

  template <typename Row, typename Result>
  INFINI_DEVICE void operator()(Frame frame, const Row& row,
                                const Result& result) const {
    const auto along_row = [&](const Accessor& vector) {
      return Run{vector ? vector.At(frame) : nullptr, vector.stride(0),
                 row.length, vector.dtype()};
    };
    NormalizeRow(row, along_row(weight_), along_row(bias_), eps_, centers_,
                 result);
  }

 private:
  Accessor weight_;
  Accessor bias_;
  double eps_;
  bool centers_;
};

struct NormKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto runs = rows.Runs(frame);
    normalize(frame, runs[0], runs[1]);
  }

  RowRuns<2> rows;
  Normalizer normalize;
};

// Loads as the float32 sum of two rows. Storing its norm stores that sum too:
// no sooner, since it may overwrite an input.
struct SummedRow {
  INFINI_DEVICE Pack<float> Load(std::size_t begin, float padding = 0) const {
    Pack<float> pack = input.Load(begin, padding);
    const Pack<float> terms = residual.Load(begin);
    INFINI_FOR_PACK(i) pack[i] += terms[i];
    return pack;
  }

  INFINI_DEVICE void Store(std::size_t begin, const Pack<float>& norm) const {
    sum.Store(begin, Load(begin));
    out.Store(begin, norm);
  }

  Run input;
  Run residual;
  Run sum;
  Run out;
  std::size_t length;
};

struct ResidualNormKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto runs = rows.Runs(frame);
    const SummedRow row{runs[0], runs[1], runs[2], runs[3], runs[0].length};
    if (!rounds) return normalize(frame, row, row);
    // Each thread reads back only the packs that it has stored.
    ForEachPack(row.length, [&](std::size_t begin) {
      row.sum.Store(begin, row.Load(begin));
    });
    normalize(frame, row.sum, row.out);
  }

  RowRuns<4> rows;
  Normalizer normalize;
  bool rounds;
};

}  // namespace

void Prepare(const NormProblem& norm, Kernel& kernel) {
  const RowRuns<2> rows(-1, norm.input, norm.out);
  AddLaunch(kernel, rows.geometry(), NormKernel{rows, Normalizer(norm)});
}

void Prepare(const ResidualNormProblem& call, Kernel& kernel) {
  const RowRuns<4> rows(-1, call.input, call.residual, call.norm.input,
                        call.norm.out);
  AddLaunch(kernel, rows.geometry(),
            ResidualNormKernel{rows, Normalizer(call.norm), call.rounds});
}

}  // namespace infini::ops::gpu
