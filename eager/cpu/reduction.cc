// Reductions and cumulative sums. A reduction reduces each piece of its terms
// on its own, and merges the pieces in order. So threads can share one result,
// which stays bitwise equal to a single thread's.
#include "eager/ops/reduction.h"

#include <algorithm>
#include <cstddef>

#include "eager/core/row_loops.h"
#include "eager/cpu/folds.h"
#include "eager/cpu/movement.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

template <typename Fold>
class Reducer {
 public:
  Reducer(const ReductionProblem& call, const Operand& terms,
          const ReductionLoops& loops)
      : fold_(call, loops),
        from_(terms.address()),
        to_(call.out.address()),
        run_(loops.run),
        runs_(loops.runs),
        pieces_per_run_(DivideUp(run_.extent, kRunLength)),
        bands_(loops.results, run_.extent, run_.strides[0], loops.terms()),
        reader_(terms->dtype(),
                bands_.across() ? bands_.strides()[0] : run_.strides[0],
                kDtypeOf<Term>) {}

  void AddTo(Kernel& kernel) const {
    const std::size_t band_cost = runs_.size() * run_.extent * bands_.width();
    // Short pieces would leave too many states to keep and to merge.
    constexpr std::size_t kMinSharedLength = 64;
    if (bands_.size() < 2 * static_cast<std::size_t>(rt::num_threads()) &&
        band_cost >= 4 * kChunkCost && run_.extent >= kMinSharedLength)
      return AddSharingBands(band_cost / pieces(), kernel);
    AddMerging(band_cost, kernel,
               [*this](Frame frame, std::size_t, const Bands::Band& band,
                       State* states) {
                 for (std::size_t piece = 0; piece < pieces(); ++piece)
                   FoldPiece(frame, band, piece, states);
               });
  }

 private:
  using Term = typename Fold::Term;
  using State = typename Fold::State;

  std::size_t pieces() const { return runs_.size() * pieces_per_run_; }

  // Threads first leave the states of each piece in the workspace.
  void AddSharingBands(std::size_t piece_cost, Kernel& kernel) const {
    const Tensor scratch = kernel.Scratch(
        Shape{bands_.size(), pieces(), bands_.width(), sizeof(State)},
        DataType::kUInt8, Device());
    const auto states_of = [kept = Operand(scratch).address(),
                            width = bands_.width()](Frame frame,
                                                    std::size_t item) {
      return reinterpret_cast<State*>(frame[kept]) + item * width;
    };
    AddForEach(kernel, bands_.size() * pieces(), piece_cost,
               [*this, states_of](Frame frame, std::size_t item) {
                 const Bands::Band band = bands_[item / pieces()];
                 State* states = states_of(frame, item);
                 std::fill_n(states, band.width, fold_.Start());
                 FoldPiece(frame, band, item % pieces(), states);
               });
    AddMerging(pieces() * bands_.width(), kernel,
               [fold = fold_, pieces = pieces(), states_of](
                   Frame frame, std::size_t index, const Bands::Band& band,
                   State* states) {
                 for (std::size_t i = 0; i < band.width; ++i) {
                   State merged = states[i];
                   for (std::size_t piece = 0; piece < pieces; ++piece)
                     fold.Merge(merged,
                                states_of(frame, index * pieces + piece)[i]);
                   states[i] = merged;
                 }
               });
  }

  // Has `merge(frame, index, band, states)` take all pieces of each band, and
  // stores the results.
  template <typename Merge>
  void AddMerging(std::size_t band_cost, Kernel& kernel,
                  const Merge& merge) const {
    AddForEach(kernel, bands_.size(), band_cost,
               [fold = fold_, bands = bands_, to = to_, merge](
                   Frame frame, std::size_t index) {
                 const Bands::Band band = bands[index];
                 State states[Bands::kMaxWidth];
                 std::fill_n(states, band.width, fold.Start());
                 merge(frame, index, band, states);
                 fold.Store(states, band.width, frame[to] + band.offsets[1]);
               });
  }

  void FoldPiece(Frame frame, const Bands::Band& band, std::size_t piece,
                 State* states) const {
    const std::size_t run = piece / pieces_per_run_;
    const std::size_t begin = piece % pieces_per_run_ * kRunLength;
    const std::size_t count = std::min(kRunLength, run_.extent - begin);
    const std::size_t position = run * run_.extent + begin;
    const std::byte* first =
        Advance(frame[from_] + band.offsets[0] + runs_.OffsetsOf(run)[0], begin,
                run_.strides[0]);
    if (bands_.across()) {
      return fold_.Across(states,
                          {reader_, first, run_.strides[0], count, band.width},
                          position);
    }
    alignas(kAlignment) Term buffer[kRunLength];
    for (std::size_t i = 0; i < band.width; ++i) {
      const std::byte* row = Advance(first, i, bands_.strides()[0]);
      fold_.Along(states[i], {reader_.Read(row, 0, count, buffer), count},
                  position);
    }
  }

  Fold fold_;
  Address from_;
  Address to_;
  LoopNest<1>::Axis run_;
  LoopNest<1> runs_;
  std::size_t pieces_per_run_;
  Bands bands_;
  RunReader reader_;
};

// Adds strictly in order, so a result does not depend on the terms after it.
template <typename Term>
class RunningSums {
 public:
  RunningSums(const Operand& terms, const Operand& out,
              const RowLoops<2>& loops)
      : from_(terms.address()),
        to_(out.address()),
        row_(loops.row),
        bands_(loops.rows, row_.extent, row_.strides[0], kCost * row_.extent),
        reader_(terms->dtype(), StridesOfWalk()[0], kDtypeOf<Term>),
        writer_(out->dtype(), StridesOfWalk()[1], kDtypeOf<Term>) {}

  void AddTo(Kernel& kernel) const {
    AddForEach(kernel, bands_.size(), kCost * row_.extent * bands_.width(),
               *this);
  }

  void operator()(Frame frame, std::size_t index) const {
    const auto [offsets, width] = bands_[index];
    const std::byte* from = frame[from_] + offsets[0];
    std::byte* to = frame[to_] + offsets[1];
    if (bands_.across()) return Across(from, to, width);
    for (std::size_t i = 0; i < width; ++i) {
      Along(Advance(from, i, bands_.strides()[0]),
            Advance(to, i, bands_.strides()[1]));
    }
  }

 private:
  static constexpr std::size_t kCost = 4;

  LoopNest<2>::Offsets StridesOfWalk() const {
    return bands_.across() ? bands_.strides() : row_.strides;
  }

  void Along(const std::byte* row, std::byte* out_row) const {
    Term buffer[kRunLength];
    SumOf<Term> sum = 0;
    ForEachPiece(row_.extent, [&](std::size_t begin, std::size_t count) {
      const Term* terms = reader_.Read(row, begin, count, buffer);
      Term* results = writer_.Target(out_row, begin, buffer);
      SumOf<Term> running = sum;  // Kept in a register.
      for (std::size_t i = 0; i < count; ++i)
        results[i] = static_cast<Term>(running += terms[i]);
      sum = running;
      writer_.Write(out_row, begin, count, results);
    });
  }

  void Across(const std::byte* from, std::byte* to, std::size_t width) const {
    Term buffer[Bands::kMaxWidth];
    SumOf<Term> sums[Bands::kMaxWidth] = {};
    for (std::size_t line = 0; line < row_.extent; ++line) {
      std::byte* out_line = Advance(to, line, row_.strides[1]);
      const Term* terms =
          reader_.Read(Advance(from, line, row_.strides[0]), 0, width, buffer);
      Term* results = writer_.Target(out_line, 0, buffer);
      for (std::size_t i = 0; i < width; ++i)
        results[i] = static_cast<Term>(sums[i] += terms[i]);
      writer_.Write(out_line, 0, width, results);
    }
  }

  Address from_;
  Address to_;
  LoopNest<2>::Axis row_;
  Bands bands_;
  RunReader reader_;
  RunWriter writer_;
};

Tensor PrepareTerms(const Operand& input, const Operand& out, Kernel& kernel) {
  return MustConvertTerms(input, out)
             ? PrepareScratchCopy(input, out->dtype(), kernel)
             : *input;
}

}  // namespace

void Prepare(const ReductionProblem& call, Kernel& kernel) {
  if (call.out->numel() == 0) return;
  const Tensor terms =
      call.adds() ? PrepareTerms(call.input, call.out, kernel) : *call.input;
  const Operand input = call.input.As(terms);
  const ReductionLoops loops(call, terms);
  if (call.adds()) {
    VisitSummedType(terms.dtype(), [&]<typename Term>(Term) {
      Reducer<Adding<Term>>(call, input, loops).AddTo(kernel);
    });
  } else {
    VisitExactType(terms.dtype(), [&]<typename Term>(Term) {
      Reducer<Picking<Term>>(call, input, loops).AddTo(kernel);
    });
  }
}

void Prepare(const CumsumArgs& args, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  const Tensor terms = PrepareTerms(args.input, args.out, kernel);
  const RowLoops<2> loops({&terms, &*args.out}, args.dim);
  VisitSummedType(terms.dtype(), [&]<typename Term>(Term) {
    RunningSums<Term>(args.input.As(terms), args.out, loops).AddTo(kernel);
  });
}

}  // namespace infini::ops::cpu
