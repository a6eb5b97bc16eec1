// cast, copy, fill, arange and cat.
#include "eager/gpu/movement.h"

#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/gpu/move_pack.h"
#include "eager/gpu/pack_loops.h"
#include "eager/ops/movement.h"
#include "eager/ops/operators.h"

namespace infini::ops::gpu {
namespace {

// Its frame has two slots: the target, then the source or null for `value`.
struct CopyKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto place = loops.ThreadsPlace();
    if (!place.exists) return;
    const std::byte* source =
        frame.pointers[1] != nullptr ? frame.pointers[1] : value.bytes;
    MovePack(loops.RunOf(place, 0, frame.pointers[0], to_dtype),
             loops.RunOf(place, 1, source, from_dtype), place.begin);
  }

  DataType to_dtype;
  DataType from_dtype;
  Element value;
  PackLoops<2> loops;
};

// Without `from`, fills with `value`. Any slots will do, as cat needs.
void PrepareCopy(const Operand& from, const Operand& to, Kernel& kernel,
                 Element value = {}) {
  if (to->numel() == 0) return;
  const CopyKernel body{to->dtype(), (from ? from : to)->dtype(), value,
                        PackLoops<2>(LoopNest<2>::InMemoryOrder(
                            {&*to, from ? &*from : nullptr}))};
  kernel.Add([body, geometry = body.loops.geometry(), target = to.address(),
              source = from ? std::optional(from.address())
                            : std::nullopt](Frame frame) {
    std::byte* const pointers[] = {frame[target],
                                   source ? frame[*source] : nullptr};
    Enqueue<2>(body, geometry, {pointers, frame.queue}, 2);
  });
}

template <typename C>
struct ArangeKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t begin = ItemIndex() * kPackSize;
    if (begin >= length) return;
    Pack<C> pack;
    INFINI_FOR_PACK(i) pack[i] = start + step * static_cast<C>(begin + i);
    StoreConverted(Run{out.At(frame), out.stride(0), length, out.dtype()},
                   begin, pack);
  }

  Accessor out;
  std::size_t length;
  C start;
  C step;
};

}  // namespace

Tensor PrepareScratchCopy(const Operand& from, DataType dtype, Kernel& kernel) {
  Tensor copy = kernel.Scratch(from->shape(), dtype, from->device());
  PrepareCopy(from, Operand(copy), kernel);
  return copy;
}

void Prepare(const CastArgs& args, Kernel& kernel) {
  PrepareCopy(args.input, args.out, kernel);
}

void Prepare(const CopyArgs& args, Kernel& kernel) {
  if (args.src->device() == args.out->device())
    return PrepareCopy(args.src, args.out, kernel);
  if (args.out->numel() == 0) return;
  kernel.Add([to = args.out.address(), from = args.src.address(),
              bytes = args.out->footprint().bytes()](Frame frame) {
    rt::gpu::Require(INFINI_VENDOR(MemcpyAsync)(
        frame[to], frame[from], bytes, INFINI_VENDOR(MemcpyDefault),
        rt::gpu::Native(frame.queue->stream)));
  });
}

void Prepare(const FillArgs& args, Kernel& kernel) {
  if (args.value)
    return PrepareCopy(args.value.As(args.value->Restride({}, {})), args.out,
                       kernel);
  PrepareCopy(Operand(), args.out, kernel,
              Element::Of(*args.value_number, args.out->dtype()));
}

void Prepare(const ArangeArgs& args, Kernel& kernel) {
  const std::size_t length = args.out->numel();
  const Geometry geometry = Geometry::ForItems(PacksIn(length));
  if (rt::IsFloat(args.out->dtype())) {
    return AddLaunch(
        kernel, geometry,
        ArangeKernel<double>{Accessor(args.out), length, args.start.ToDouble(),
                             args.step.ToDouble()});
  }
  const auto bits = [](const Scalar& value) {
    return Element::Of(value, DataType::kUInt64).As<std::uint64_t>();
  };
  AddLaunch(kernel, geometry,
            ArangeKernel<std::uint64_t>{Accessor(args.out), length,
                                        bits(args.start), bits(args.step)});
}

void Prepare(const CatArgs& args, Kernel& kernel) {
  ForEachPart(args, [&](const Operand& part, const Operand& place) {
    PrepareCopy(part, place, kernel);
  });
}

}  // namespace infini::ops::gpu
