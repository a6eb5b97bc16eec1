// The comparisons, where and index_select.
#include "eager/selection.h"

#include <cstddef>
#include <cstdint>

#include "eager/comparison.h"
#include "eager/gpu/pack_loops.h"
#include "eager/grid.h"

namespace infini::ops::gpu {
namespace {

template <typename C>
struct ComparisonKernel {
  explicit ComparisonKernel(const Comparison& call)
      : relation(call.relation),
        out(call.out.address()),
        input(call.input.address()),
        other(call.other ? call.other.address() : Address()),
        other_is_tensor(call.other),
        number(Element::Of(call.other_number.value_or(0), call.input->dtype())),
        dtype(call.input->dtype()),
        loops(call.Loops()) {}

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto place = loops.ThreadsPlace();
    if (!place.exists) return;
    const Pack<C> a = loops.RunOf(place, 1, frame[input], dtype)
                          .template Load<C>(place.begin);
    const Pack<C> b =
        loops
            .RunOf(place, 2, other_is_tensor ? frame[other] : number.bytes,
                   dtype)
            .template Load<C>(place.begin);
    Pack<std::uint64_t> flags;
    INFINI_FOR_PACK(i) {
      // Any byte but 0 is true.
      flags[i] = dtype == DataType::kBool ? relation.Holds(a[i] != 0, b[i] != 0)
                                          : relation.Holds(a[i], b[i]);
    }
    loops.RunOf(place, 0, frame[out], DataType::kBool)
        .Store(place.begin, flags);
  }

  Relation relation;
  Address out;
  Address input;
  Address other;
  bool other_is_tensor;
  Element number;
  DataType dtype;
  PackLoops<3> loops;
};

// Moves elements as the unsigned integers of dtype `bits`.
struct WhereKernel {
  WhereKernel(const WhereArgs& args, DataType bits)
      : out(args.out.address()),
        condition(args.condition.address()),
        input(args.input.address()),
        other(args.other ? args.other.address() : Address()),
        other_is_tensor(args.other),
        number(Element::Of(args.other_number.value_or(0), args.out->dtype())),
        bits(bits),
        loops(LoopsOf(args)) {}

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto place = loops.ThreadsPlace();
    if (!place.exists) return;
    const auto load = [&](std::size_t tensor, const std::byte* data,
                          DataType dtype) {
      return loops.RunOf(place, tensor, data, dtype)
          .Load<std::uint64_t>(place.begin);
    };
    const auto flags = load(1, frame[condition], DataType::kUInt8);
    auto a = load(2, frame[input], bits);
    const auto b = load(3, other_is_tensor ? frame[other] : number.bytes, bits);
    INFINI_FOR_PACK(i) a[i] = flags[i] != 0 ? a[i] : b[i];
    loops.RunOf(place, 0, frame[out], bits).Store(place.begin, a);
  }

  Address out;
  Address condition;
  Address input;
  Address other;
  bool other_is_tensor;
  Element number;
  DataType bits;
  PackLoops<4> loops;
};

// A thread for each element.
template <typename T>
struct IndexSelectKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() >= loops.nest.size()) return;
    const auto offsets = loops.nest.OffsetsOf(ItemIndex());
    const std::int64_t slice =
        LoadIndex(frame[index] + offsets[2], index_dtype);
    if (!limit.Admits(frame, slice)) return;
    *reinterpret_cast<T*>(frame[out] + offsets[0]) =
        *reinterpret_cast<const T*>(frame[input] + offsets[1] +
                                    slice * loops.slice_stride);
  }

  Address out;
  Address input;
  Address index;
  DataType index_dtype;
  IndexLimit limit;
  IndexSelectLoops loops;
};

}  // namespace

void Prepare(const Comparison& call, Kernel& kernel) {
  if (call.out->numel() == 0) return;
  VisitComputeType(call.input->dtype(), [&](auto zero) {
    const ComparisonKernel<decltype(zero)> body(call);
    AddLaunch(kernel, body.loops.geometry(), body);
  });
}

void Prepare(const WhereArgs& args, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  VisitBits(*args.out, [&](auto, DataType bits) {
    const WhereKernel body(args, bits);
    AddLaunch(kernel, body.loops.geometry(), body);
  });
}

void Prepare(const IndexSelectArgs& args, Kernel& kernel) {
  const IndexSelectLoops loops(args);
  VisitBits(*args.out, [&](auto zero, DataType) {
    AddLaunch(
        kernel, Geometry::ForItems(loops.nest.size()),
        IndexSelectKernel<decltype(zero)>{args.out.address(),
                                          args.input.address(),
                                          args.index.address(),
                                          args.index->dtype(),
                                          {"index_select: index", loops.slices},
                                          loops});
  });
}

}  // namespace infini::ops::gpu
