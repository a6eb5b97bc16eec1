// sort and argsort, as a merge sort with a thread for each element. That finds
// its place by counting the entries that precede it: one by one within a short
// run, and then in each launch by a binary search of the neighbouring run.
#include "eager/ops/sorting.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "eager/gpu/packs.h"

namespace infini::ops::gpu {
namespace {

constexpr std::size_t kFirstRun = 32;

// One launch, after which runs of `run` entries are in order.
struct Round {
  INFINI_DEVICE bool has_item() const {
    return ItemIndex() < sorting.rows() * sorting.width();
  }
  INFINI_DEVICE std::size_t row() const {
    return ItemIndex() / sorting.width();
  }
  INFINI_DEVICE std::size_t column() const {
    return ItemIndex() % sorting.width();
  }
  INFINI_DEVICE SortEntry* ListIn(Frame frame, Address lists) const {
    return reinterpret_cast<SortEntry*>(frame[lists]) + row() * sorting.width();
  }

  // The last round writes the results.
  INFINI_DEVICE void Put(Frame frame, std::size_t place,
                         const SortEntry& entry) const {
    if (run >= sorting.width()) {
      sorting.Store(sorting.RowAt(frame, row()), place, entry.index);
    } else {
      ListIn(frame, to)[place] = entry;
    }
  }

  Sorting sorting;
  std::size_t run;
  Address from;
  Address to;
};

// C is the compute type of the input.
template <typename C>
struct SortRuns {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (!round.has_item()) return;
    const Sorting& sorting = round.sorting;
    const std::byte* input = sorting.RowAt(frame, round.row()).input;
    const auto entry_at = [&](std::size_t i) {
      return sorting.EntryOf(
          LoadElement<C>(input + Signed(i) * sorting.stride(), sorting.dtype()),
          i);
    };
    const SortEntry own = entry_at(round.column());
    const std::size_t begin = own.index / kFirstRun * kFirstRun;
    const std::size_t end = std::min(begin + kFirstRun, sorting.width());
    std::size_t place = begin;
    for (std::size_t i = begin; i < end; ++i) place += entry_at(i) < own;
    round.Put(frame, place, own);
  }

  Round round;
};

struct MergeRuns {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (!round.has_item()) return;
    const SortEntry* list = round.ListIn(frame, round.from);
    const std::size_t width = round.sorting.width();
    const std::size_t column = round.column();
    const SortEntry own = list[column];
    // Runs are powers of two.
    const std::size_t half = round.run / 2;
    const std::size_t other = std::min((column & ~(half - 1)) ^ half, width);
    std::size_t low = other;
    std::size_t high = std::min(other + half, width);
    while (low < high) {
      const std::size_t middle = low + (high - low) / 2;
      if (list[middle] < own) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    round.Put(frame, (column & ~half) + (low - other), own);
  }

  Round round;
};

}  // namespace

void Prepare(const SortProblem& call, Kernel& kernel) {
  const std::size_t elements = call.input->numel();
  const Geometry geometry = Geometry::ForItems(elements);
  Round round{Sorting(call), kFirstRun, {}, {}};
  if (round.sorting.width() > kFirstRun) {
    for (Address* lists : {&round.from, &round.to}) {
      *lists = Operand(kernel.Scratch(Shape{elements, sizeof(SortEntry)},
                                      DataType::kUInt8, call.input->device()))
                   .address();
    }
  }
  VisitComputeType(round.sorting.dtype(), [&](auto zero) {
    AddLaunch(kernel, geometry, SortRuns<decltype(zero)>{round});
  });
  while (round.run < round.sorting.width()) {
    round.run *= 2;
    std::swap(round.from, round.to);
    AddLaunch(kernel, geometry, MergeRuns{round});
  }
}

}  // namespace infini::ops::gpu
