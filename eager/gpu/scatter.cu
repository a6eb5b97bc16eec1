// The scatters, without atomics. A stable sort of the indices brings the terms
// of each result together, and one thread takes them in the CPU's order.
#include "eager/ops/scatter.h"

#include <cstddef>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/core/row_loops.h"
#include "eager/gpu/packs.h"
#include "eager/ops/sorting.h"
#include "eager/ops/strided.h"

namespace infini::ops::gpu {
namespace {

// A thread for each term, by its place in the sorted order.
template <typename T>
struct ScatterKernel {
  using Offsets = LoopNest<4>::Offsets;

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t lines = loops.rows.size();
    const std::size_t terms = loops.row.extent;
    if (ItemIndex() >= lines * terms) return;
    const Offsets line = loops.rows.OffsetsOf(
        is_last_axis ? ItemIndex() / terms : ItemIndex() % lines);
    std::size_t place =
        is_last_axis ? ItemIndex() % terms : ItemIndex() / lines;
    const std::int64_t slice = SliceAt(frame, line, place);
    if (!limit.Admits(frame, slice)) return;
    const auto names_it = [&](std::size_t other) {
      return other < terms && SliceAt(frame, line, other) == slice;
    };
    T& result = *reinterpret_cast<T*>(frame[out] + line[2] +
                                      slice * loops.row.strides[2]);
    if (rule.replaces()) {
      if (!names_it(place + 1)) result = TermAt(frame, line, place);
      return;
    }
    if (place > 0 && names_it(place - 1)) return;
    using Wide = typename ScatterRule<T>::Wide;
    T held = include_self ? result : identity;
    for (; names_it(place); ++place) {
      held = Convert<T>(rule.Combine(
          Convert<Wide>(held), Convert<Wide>(TermAt(frame, line, place))));
    }
    result = held;
  }

  // Where the term that sorts to `place` lies along its line.
  INFINI_DEVICE std::int64_t NumberAt(Frame frame, const Offsets& line,
                                      std::size_t place) const {
    if (loops.row.extent == 1) return 0;
    return *reinterpret_cast<const std::int64_t*>(
        frame[order] + line[3] + Signed(place) * loops.row.strides[3]);
  }
  INFINI_DEVICE std::int64_t SliceAt(Frame frame, const Offsets& line,
                                     std::size_t place) const {
    return LoadIndex(frame[index] + line[0] +
                         NumberAt(frame, line, place) * loops.row.strides[0],
                     index_dtype);
  }
  INFINI_DEVICE T TermAt(Frame frame, const Offsets& line,
                         std::size_t place) const {
    if (!has_src) return value;
    return *reinterpret_cast<const T*>(frame[src] + line[1] +
                                       NumberAt(frame, line, place) *
                                           loops.row.strides[1]);
  }

  RowLoops<4> loops;  // Over the index, `src`, `out` and the order.
  ScatterRule<T> rule;
  Address index;
  Address src;
  Address out;
  Address order;
  DataType index_dtype;
  IndexLimit limit;
  bool is_last_axis;
  bool has_src;
  bool include_self;
  T value;
  T identity;
};

// Lines that only repeat another are not sorted again.
Tensor PrepareOrder(const ScatterProblem& call, const Tensor& all,
                    std::size_t along, Kernel& kernel) {
  Cut distinct(all);
  for (std::size_t axis = 0; axis < all.ndim(); ++axis) {
    if (axis != along && all.strides()[axis] == 0) distinct.Keep(axis, 0, 1);
  }
  const Tensor targets = distinct.view();
  Tensor order =
      kernel.Scratch(targets.shape(), DataType::kInt64, targets.device());
  if (targets.shape()[along] > 1) {
    Prepare(SortProblem(ArgsortArgs{.input = call.index.As(targets),
                                    .dim = call.dim,
                                    .descending = false,
                                    .stable = true,
                                    .out = Operand(order)}),
            kernel);
  }
  return order;
}

}  // namespace

void Prepare(const ScatterProblem& call, Kernel& kernel) {
  if (!call.IsInPlace()) Prepare(CopyArgs{call.input, false, call.out}, kernel);
  const Tensor targets = call.Targets();
  if (targets.numel() == 0) return;
  const std::size_t along = ResolveAxis(call.dim, targets.ndim());
  const Tensor order = PrepareOrder(call, targets, along, kernel);
  const RowLoops<4> loops(
      {&targets, call.src ? &*call.src : nullptr, &*call.out, &order},
      call.dim);
  const Element value = Element::Of(call.value, call.out->dtype());
  VisitScatteredType(call.out->dtype(), [&](auto zero) {
    using T = decltype(zero);
    const ScatterRule<T> rule(call);
    AddLaunch(kernel, Geometry::ForItems(targets.numel()),
              ScatterKernel<T>{.loops = loops,
                               .rule = rule,
                               .index = call.index.address(),
                               .src = call.src ? call.src.address() : Address(),
                               .out = call.out.address(),
                               .order = Operand(order).address(),
                               .index_dtype = targets.dtype(),
                               .limit = IndexLimit(call.what, call.slices()),
                               .is_last_axis = along + 1 == targets.ndim(),
                               .has_src = static_cast<bool>(call.src),
                               .include_self = call.include_self,
                               .value = value.As<T>(),
                               .identity = rule.Identity()});
  });
}

}  // namespace infini::ops::gpu
