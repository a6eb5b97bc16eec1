// Softmax: a block for each row.
#include <cmath>
#include <cstddef>
#include <limits>

#include "eager/gpu/reduce.h"
#include "eager/gpu/row_runs.h"
#include "eager/ops/softmax.h"

namespace infini::ops::gpu {
namespace {

struct SoftmaxKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    constexpr float kLowest = -std::numeric_limits<float>::infinity();
    const auto runs = rows.Runs(frame);
    Run row = runs[0];
    row.length = mask.VisibleIn(BlockIndex(), row.length);
    float max = kLowest;
    ForEachPack(row.length, [&](std::size_t begin) {
      const Pack<float> pack = row.Load(begin, kLowest);
      INFINI_FOR_PACK(i) max = std::fmax(max, pack[i]);
    });
    max = ReduceBlock(max, Larger());

    float sum = 0;
    ForEachPack(row.length, [&](std::size_t begin) {
      const Pack<float> pack = row.Load(begin, kLowest);
      INFINI_FOR_PACK(i) sum += std::exp(pack[i] - max);
    });
    sum = ReduceBlock(sum, Plus());

    const float correction = takes_log ? std::log(sum) : 1 / sum;
    ForEachPack(runs[1].length, [&](std::size_t begin) {
      Pack<float> pack = row.Load(begin);
      INFINI_FOR_PACK(i) {
        const float shifted = pack[i] - max;
        pack[i] = begin + i >= row.length ? 0
                  : takes_log             ? shifted - correction
                                          : std::exp(shifted) * correction;
      }
      runs[1].Store(begin, pack);
    });
  }

  RowRuns<2> rows;
  CausalMask mask;
  bool takes_log;
};

}  // namespace

void Prepare(const SoftmaxProblem& softmax, Kernel& kernel) {
  const RowRuns<2> rows(softmax.dim, softmax.input, softmax.out);
  AddLaunch(kernel, rows.geometry(),
            SoftmaxKernel{rows, softmax.mask, softmax.takes_log});
}

}  // namespace infini::ops::gpu
