// topk and topk_softmax: a block for each row, which holds k tournaments. Each
// thread enters the best of its scores, and only the winner looks for another.
#include "eager/ops/ranking.h"

#include <cstddef>

#include "eager/gpu/packs.h"
#include "eager/gpu/reduce.h"
#include "eager/ops/softmax.h"

namespace infini::ops::gpu {
namespace {

struct Earlier {
  INFINI_DEVICE Candidate operator()(Candidate a, Candidate b) const {
    return a.Precedes(b) ? a : b;
  }
};

// C is the compute type of the scores.
template <typename C>
struct RankingKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const Ranking::Row row = ranking.RowAt(frame, BlockIndex());
    const Run scores{row.scores, ranking.stride(), ranking.width(),
                     ranking.dtype()};
    Candidate own = BestAfter(frame, scores, nullptr);
    for (std::size_t place = 0; place < ranking.k(); ++place) {
      const Candidate winner = ReduceBlock(own, Earlier());
      if (winner.index != own.index) continue;
      ranking.Store(frame, row, place, winner.index);
      own = BestAfter(frame, scores, &winner);
    }
    Barrier();
    if (ThreadIndex() == 0) ranking.Finish(row);
  }

  // Among this thread's scores. If none is left, one that loses to all.
  INFINI_DEVICE Candidate BestAfter(Frame frame, const Run& scores,
                                    const Candidate* taken) const {
    Candidate best{0, scores.length};
    ForEachPack(scores.length, [&](std::size_t begin) {
      const Pack<C> pack = scores.Load<C>(begin);
      INFINI_FOR_PACK(i) {
        if (begin + i >= scores.length) continue;
        const Candidate next = ranking.CandidateOf(frame, pack[i], begin + i);
        if (taken == nullptr || taken->Precedes(next))
          best = Earlier()(best, next);
      }
    });
    return best;
  }

  Ranking ranking;
};

void PrepareRanking(const Ranking& ranking, Kernel& kernel) {
  if (ranking.k() == 0) return;
  VisitComputeType(ranking.dtype(), [&](auto zero) {
    AddLaunch(kernel, RowGeometry(ranking.rows(), ranking.width()),
              RankingKernel<decltype(zero)>{ranking});
  });
}

}  // namespace

void Prepare(const TopkArgs& args, Kernel& kernel) {
  PrepareRanking(Ranking(args), kernel);
}

void Prepare(const TopkSoftmaxArgs& args, Kernel& kernel) {
  const Operand& gating = args.gating_output;
  const Tensor scores =
      kernel.Scratch(gating->shape(), DataType::kFloat32, gating->device());
  Prepare(SoftmaxProblem(SoftmaxArgs{gating, -1, {}, Operand(scores)}), kernel);
  PrepareRanking(Ranking(args, Operand(scores)), kernel);
}

}  // namespace infini::ops::gpu
