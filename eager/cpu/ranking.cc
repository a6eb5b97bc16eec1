// topk and topk_softmax. A row's candidates gather in a short list. Whenever
// that is full, its best k stay, and the k-th becomes a threshold that rejects
// most of the rest.
#include "eager/ops/ranking.h"

#include <algorithm>
#include <cstddef>

#include "eager/cpu/bands.h"
#include "eager/cpu/runs.h"
#include "eager/ops/softmax.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

constexpr auto kInOrder = [](const Candidate& a, const Candidate& b) {
  return a.Precedes(b);
};

std::size_t CapacityFor(const Ranking& ranking) {
  // At least twice k, so that each cut is paid for by as many new candidates.
  return std::max<std::size_t>(2 * ranking.k(), 32);
}

// Leaves the row's first k candidates at the front of `list`, in order.
template <typename Score>
void Rank(const Ranking& ranking, const RunReader& reader, Frame frame,
          const std::byte* row, Candidate* list) {
  Candidate* const last_kept = list + ranking.k() - 1;
  Candidate* const full = list + CapacityFor(ranking);
  Candidate* end = list;
  std::uint64_t bar = 0;
  bool is_barred = false;
  Score buffer[kRunLength];
  ForEachPiece(ranking.width(), [&](std::size_t begin, std::size_t count) {
    const Score* scores = reader.Read(row, begin, count, buffer);
    for (std::size_t i = 0; i < count; ++i) {
      const Candidate next = ranking.CandidateOf(frame, scores[i], begin + i);
      // A tie goes to the earlier candidate.
      if (next.key <= bar && is_barred) continue;
      *end++ = next;
      if (end < full) continue;
      std::nth_element(list, last_kept, end, kInOrder);
      end = last_kept + 1;
      bar = last_kept->key;
      is_barred = true;
    }
  });
  std::nth_element(list, last_kept, end, kInOrder);
  std::sort(list, last_kept, kInOrder);
}

void PrepareRanking(const Ranking& ranking, Kernel& kernel) {
  if (ranking.rows() == 0 || ranking.k() == 0) return;
  constexpr std::size_t kChunksPerThread = 8;
  const std::size_t row_cost = 4 * ranking.width() + 64 * ranking.k();
  // The rows of a chunk reuse its part of the workspace.
  const std::size_t share =
      std::max(DivideUp(kChunkCost, row_cost),
               DivideUp(ranking.rows(), kChunksPerThread * rt::num_threads()));
  const std::size_t chunks = DivideUp(ranking.rows(), share);
  const Accessor lists(Operand(
      kernel.Scratch(Shape{chunks, CapacityFor(ranking) * sizeof(Candidate)},
                     DataType::kUInt8, Device())));
  VisitExactType(ranking.dtype(), [&]<typename Score>(Score) {
    const RunReader reader(ranking.dtype(), ranking.stride(), kDtypeOf<Score>);
    kernel.AddChunks(
        chunks,
        [ranking, reader, lists, share](Frame frame, std::size_t chunk) {
          auto* list = reinterpret_cast<Candidate*>(lists.At(frame, chunk));
          const std::size_t end = std::min(ranking.rows(), (chunk + 1) * share);
          for (std::size_t number = chunk * share; number < end; ++number) {
            const Ranking::Row row = ranking.RowAt(frame, number);
            Rank<Score>(ranking, reader, frame, row.scores, list);
            for (std::size_t place = 0; place < ranking.k(); ++place)
              ranking.Store(frame, row, place, list[place].index);
            ranking.Finish(row);
          }
        },
        std::min(share, ranking.rows()) * row_cost);
  });
}

}  // namespace

void Prepare(const TopkArgs& args, Kernel& kernel) {
  PrepareRanking(Ranking(args), kernel);
}

void Prepare(const TopkSoftmaxArgs& args, Kernel& kernel) {
  const Tensor scores =
      kernel.Scratch(args.gating_output->shape(), DataType::kFloat32, Device());
  Prepare(
      SoftmaxProblem(SoftmaxArgs{args.gating_output, -1, {}, Operand(scores)}),
      kernel);
  PrepareRanking(Ranking(args, Operand(scores)), kernel);
}

}  // namespace infini::ops::cpu
