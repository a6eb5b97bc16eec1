// Reductions and cumulative sums: a block for each result or row. Where a few
// results have many terms, blocks share them, and a second launch merges their
// parts. C is the compute type of the terms.
#include "eager/ops/reduction.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/core/order.h"
#include "eager/gpu/movement.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/row_runs.h"
#include "eager/gpu/tuning.h"

namespace infini::ops::gpu {
namespace {

// Padded with zeros. Any byte but 0 is a true bool.
template <typename C>
INFINI_DEVICE Pack<C> LoadTerms(const Run& run, std::size_t begin) {
  Pack<C> pack = run.Load<C>(begin);
  if (run.dtype == DataType::kBool) INFINI_FOR_PACK(i) pack[i] = pack[i] != 0;
  return pack;
}

template <typename C>
INFINI_DEVICE void StoreSums(const Run& out, std::size_t begin,
                             const Pack<SumOf<C>>& sums) {
  if constexpr (std::is_floating_point_v<C>) {
    out.StoreAs<C>(begin, sums);
  } else if (out.dtype <= DataType::kInt64) {
    out.StoreAs<std::int64_t>(begin, sums);
  } else {
    out.StoreAs<std::uint64_t>(begin, sums);
  }
}

// The two ways to reduce. Each makes a State of a term, and combines two.
template <typename C>
struct Adding : Plus {
  using State = SumOf<C>;

  INFINI_DEVICE State Start() const { return 0; }
  INFINI_DEVICE State Of(C term, std::size_t /*position*/) const {
    return static_cast<State>(term);
  }
  INFINI_DEVICE void Store(State sum, const Run& out) const {
    if constexpr (std::is_floating_point_v<C>) sum /= divisor;
    StoreSums<C>(out, 0, {sum});
  }

  double divisor;
};

template <typename C>
struct Picking {
  struct State {
    C value;
    std::int64_t position;  // Negative for a thread that has seen nothing.
  };

  INFINI_DEVICE State Start() const { return {0, -1}; }
  INFINI_DEVICE State Of(C term, std::size_t position) const {
    return {term, static_cast<std::int64_t>(position)};
  }
  INFINI_DEVICE State operator()(State a, State b) const {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    const State earlier = a.position < b.position ? a : b;
    const State later = a.position < b.position ? b : a;
    return Beats(later.value, earlier.value, kind != ReductionProblem::kMin)
               ? later
               : earlier;
  }
  INFINI_DEVICE void Store(State best, const Run& out) const {
    if (kind == ReductionProblem::kArgmax) {
      out.As(best.position).At(0) = best.position;
    } else {
      out.Store(0, Pack<C>{best.value});
    }
  }

  ReductionProblem::Kind kind;
};

// How blocks share the terms of each result: as pieces of its runs.
struct Split {
  static constexpr std::size_t kPieceLength = 16384;

  explicit Split(const ReductionLoops& loops)
      : pieces_per_run(DivideUp(loops.run.extent, kPieceLength)),
        pieces_per_part(loops.runs.size() * pieces_per_run) {
    const std::size_t results = loops.results.size();
    if (results == 0 || loops.terms() < 2 * kPieceLength) return;
    const auto blocks = static_cast<std::size_t>(Tuned(
        "reduction.blocks", {results, loops.terms()}, {1024, 512, 2048, 4096}));
    const std::size_t pieces = pieces_per_part;
    pieces_per_part =
        DivideUp(pieces, std::clamp<std::size_t>(blocks / results, 1,
                                                 loops.terms() / kPieceLength));
    parts = static_cast<unsigned>(DivideUp(pieces, pieces_per_part));
  }

  std::size_t pieces_per_run;
  std::size_t pieces_per_part;
  unsigned parts = 1;
};

template <typename Fold>
struct Outputs {
  using State = typename Fold::State;

  INFINI_DEVICE State* Parts(Frame frame) const {
    return reinterpret_cast<State*>(frame[parts]);
  }
  INFINI_DEVICE void Store(Frame frame, std::size_t result, State state) const {
    fold.Store(state, {frame[to] + loops.results.OffsetsOf(result)[1], 0, 1,
                       to_dtype});
  }

  Fold fold;
  Address to;
  DataType to_dtype;
  ReductionLoops loops;
  Split split;
  Address parts;
};

template <typename C, typename Fold>
struct ReductionKernel {
  static constexpr unsigned kMinBlocks = 1;

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto& [fold, to, to_dtype, loops, split, parts] = outputs;
    const std::size_t result = BlockIndex() / split.parts;
    const std::byte* start = frame[from] + loops.results.OffsetsOf(result)[0];
    const std::size_t first =
        BlockIndex() % split.parts * split.pieces_per_part;
    const std::size_t end = std::min(first + split.pieces_per_part,
                                     loops.runs.size() * split.pieces_per_run);
    auto state = fold.Start();
    for (std::size_t piece = first; piece < end; ++piece) {
      const std::size_t index =
          split.pieces_per_run == 1 ? piece : piece / split.pieces_per_run;
      const std::size_t skipped =
          (piece - index * split.pieces_per_run) * Split::kPieceLength;
      const std::size_t rest = loops.run.extent - skipped;
      const std::ptrdiff_t stride = loops.run.strides[0];
      const Run run{start + loops.runs.OffsetsOf(index)[0] +
                        static_cast<std::ptrdiff_t>(skipped) * stride,
                    stride,
                    rest < Split::kPieceLength ? rest : Split::kPieceLength,
                    from_dtype};
      state = Accumulate(state, run, index * loops.run.extent + skipped);
    }
    state = ReduceBlock(state, fold);
    if (ThreadIndex() != 0) return;
    if (split.parts == 1) return outputs.Store(frame, result, state);
    outputs.Parts(frame)[BlockIndex()] = state;
  }

  // `position` is that of the run's first term.
  INFINI_DEVICE typename Fold::State Accumulate(typename Fold::State state,
                                                const Run& run,
                                                std::size_t position) const {
    ForEachPack(run.length, [&](std::size_t begin) {
      const Pack<C> terms = LoadTerms<C>(run, begin);
      INFINI_FOR_PACK(i) {
        if (begin + i < run.length)
          state = outputs.fold(state,
                               outputs.fold.Of(terms[i], position + begin + i));
      }
    });
    return state;
  }

  Outputs<Fold> outputs;
  Address from;
  DataType from_dtype;
};

template <typename Fold>
struct MergeKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const unsigned count = outputs.split.parts;
    const auto* parts =
        outputs.Parts(frame) + std::size_t{BlockIndex()} * count;
    auto state = outputs.fold.Start();
    for (unsigned part = ThreadIndex(); part < count; part += BlockSize())
      state = outputs.fold(state, parts[part]);
    state = ReduceBlock(state, outputs.fold);
    if (ThreadIndex() == 0) outputs.Store(frame, BlockIndex(), state);
  }

  Outputs<Fold> outputs;
};

// An exclusive scan: returns `carried` plus the values of the threads before
// this one, and adds those of all threads to `carried`.
template <typename Sum>
INFINI_DEVICE Sum SumBefore(Sum value, Sum& carried) {
  Sum before = 0;
  // `value` becomes the sum of ever larger groups of lanes.
  for (unsigned mask = 1; mask < kWarpWidth; mask *= 2) {
    const Sum other = ExchangeLanes(value, mask);
    if ((ThreadIndex() & mask) != 0) before += other;
    value += other;
  }
  Sum* of_warp = Shared<WarpResults<Sum>>().of_warp;
  const unsigned own_warp = ThreadIndex() / kWarpWidth;
  Barrier();  // The last sums have been read.
  if (ThreadIndex() % kWarpWidth == 0) of_warp[own_warp] = value;
  Barrier();
  for (unsigned warp = 0; warp < BlockSize() / kWarpWidth; ++warp) {
    if (warp == own_warp) before += carried;
    carried += of_warp[warp];
  }
  return before;
}

template <typename C>
struct CumsumKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto runs = rows.Runs(frame);
    SumOf<C> carried = 0;
    // Unlike ForEachPack, this takes all threads through each round.
    for (std::size_t first = 0; first < runs[0].length;
         first += BlockSize() * kPackSize) {
      const std::size_t begin = first + ThreadIndex() * kPackSize;
      const Pack<C> terms = LoadTerms<C>(runs[0], begin);
      Pack<SumOf<C>> sums;
      SumOf<C> own = 0;
      INFINI_FOR_PACK(i) sums[i] = own += static_cast<SumOf<C>>(terms[i]);
      const SumOf<C> before = SumBefore(own, carried);
      INFINI_FOR_PACK(i) sums[i] += before;
      StoreSums<C>(runs[1], begin, sums);
    }
  }

  RowRuns<2> rows;
};

Tensor PrepareTerms(const Operand& input, const Operand& out, Kernel& kernel) {
  return MustConvertTerms(input, out)
             ? PrepareScratchCopy(input, out->dtype(), kernel)
             : *input;
}

}  // namespace

void Prepare(const ReductionProblem& call, Kernel& kernel) {
  const Tensor terms =
      call.adds() ? PrepareTerms(call.input, call.out, kernel) : *call.input;
  const ReductionLoops loops(call, terms);
  const Split split(loops);
  const std::size_t results = loops.results.size();
  // A short run only does without warps that would have added zeros.
  const Geometry geometry = RowGeometry(
      results * split.parts, std::max<std::size_t>(loops.run.extent, 1));
  VisitComputeType(terms.dtype(), [&](auto zero) {
    using C = decltype(zero);
    const auto launch = [&]<typename Fold>(Fold fold) {
      const std::size_t bytes =
          split.parts > 1 ? geometry.blocks * sizeof(typename Fold::State) : 0;
      const Tensor parts = kernel.Scratch(Tensor::Shape{bytes},
                                          DataType::kUInt8, terms.device());
      const Outputs<Fold> outputs{
          fold,  call.out.address(),      call.out->dtype(), loops,
          split, Operand(parts).address()};
      AddLaunch(kernel, geometry,
                ReductionKernel<C, Fold>{
                    outputs, call.input.As(terms).address(), terms.dtype()});
      if (split.parts > 1)
        AddLaunch(kernel,
                  {results, Geometry::WholeWarps(split.parts, kBlockSize)},
                  MergeKernel<Fold>{outputs});
    };
    if (!call.adds()) return launch(Picking<C>{call.kind});
    const bool averages = call.kind == ReductionProblem::kMean;
    launch(Adding<C>{{}, averages ? static_cast<double>(loops.terms()) : 1});
  });
}

void Prepare(const CumsumArgs& args, Kernel& kernel) {
  const Tensor terms = PrepareTerms(args.input, args.out, kernel);
  const RowRuns<2> rows(args.dim, args.input.As(terms), args.out);
  VisitComputeType(terms.dtype(), [&](auto zero) {
    AddLaunch(kernel, rows.geometry(), CumsumKernel<decltype(zero)>{rows});
  });
}

}  // namespace infini::ops::gpu
