// Operators that move elements and at most convert them.
#include "eager/gpu/movement.h"

#include <cmath>
#include <cstdint>

#include "eager/ops/movement.h"
#include "eager/gpu/pack_loops.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/rotary.h"
#include "eager/core/accessor.h"
#include "eager/ops/operators.h"

namespace infini::ops::gpu {
namespace {

template <typename C>
INFINI_DEVICE void StoreConverted(const Run& to, std::size_t begin,
                                  const Pack<C>& pack) {
  VisitComputeType(to.dtype,
                   [&](auto zero) { to.StoreAs<decltype(zero)>(begin, pack); });
}

// The unsigned type of the same size, which moves bits unchanged.
constexpr DataType BitsOf(DataType dtype) {
  if (dtype == DataType::kFloat16 || dtype == DataType::kBFloat16)
    return DataType::kUInt16;
  return dtype == DataType::kFloat32 ? DataType::kUInt32 : dtype;
}

// Outlined: it holds every pair of dtypes.
INFINI_DEVICE_OUTLINED void MovePack(Run to, Run from, std::size_t begin) {
  if (to.dtype == from.dtype) to.dtype = from.dtype = BitsOf(to.dtype);
  VisitComputeType(from.dtype, [&](auto zero) {
    auto pack = from.Load<decltype(zero)>(begin);
    if (to.dtype == DataType::kBool || from.dtype == DataType::kBool) {
      INFINI_FOR_PACK(i) pack[i] = pack[i] != 0;
    }
    StoreConverted(to, begin, pack);
  });
}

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

  Grid out;
  std::size_t length;
  C start;
  C step;
};

// A block for each index.
struct EmbeddingKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto offsets = rows.OffsetsOf(BlockIndex());
    const std::int64_t index =
        LoadIndex(frame[indices] + offsets[0], index_dtype);
    if (!limit.Admits(frame, index)) return;
    const Run selected{table.At(frame, index), table.stride(1), width,
                       table.dtype()};
    const Run result{frame[out] + offsets[1], out_stride, width, out_dtype};
    if (!renormalizes)
      return ForEachPack(
          width, [&](std::size_t begin) { MovePack(result, selected, begin); });
    if (!Renormalize(result)) return;
    // Blocks with the same index write the same values.
    ForEachPack(width,
                [&](std::size_t begin) { MovePack(selected, result, begin); });
  }

  static INFINI_DEVICE Pack<double> LoadWide(const Run& run,
                                             std::size_t begin) {
    if (run.dtype == DataType::kFloat64) return run.Load<double>(begin);
    const Pack<float> narrow = run.Load(begin);
    Pack<double> wide;
    INFINI_FOR_PACK(i) wide[i] = narrow[i];
    return wide;
  }

  // Rescales the row and returns true if its norm is too large.
  INFINI_DEVICE_OUTLINED bool Renormalize(const Run& row) const {
    const bool is_max = std::isinf(power);
    double norm = 0;
    ForEachPack(width, [&](std::size_t begin) {
      const Pack<double> pack = LoadWide(row, begin);
      for (double x : pack.values)
        norm = is_max ? std::fmax(norm, std::abs(x))
                      : norm + std::pow(std::abs(x), power);
    });
    norm = is_max ? ReduceBlock(norm, Larger())
                  : std::pow(ReduceBlock(norm, Plus()), 1 / power);
    if (!(norm > max_norm)) return false;
    ForEachPack(width, [&](std::size_t begin) {
      Pack<double> pack = LoadWide(row, begin);
      INFINI_FOR_PACK(i)
      pack[i] *= max_norm / (norm + 1e-7);  // PyTorch's guard.
      StoreConverted(row, begin, pack);
    });
    return true;
  }

  Address indices;
  DataType index_dtype;
  IndexLimit limit;
  Grid table;
  Address out;
  DataType out_dtype;
  std::ptrdiff_t out_stride;
  std::size_t width;
  LoopNest<2> rows;
  bool renormalizes = false;
  double max_norm = 0;
  double power = 0;
};

// A block for each token.
struct CacheWriteKernel {
  struct Half {
    Half(const Operand& rows, const Operand& cache)
        : from(rows), to(cache), width(rows->size(2)) {}

    Grid from;
    Grid to;
    std::size_t width;
  };

  explicit CacheWriteKernel(const ReshapeAndCacheFlashArgs& args)
      : slots(args.slot_mapping),
        limit("reshape_and_cache_flash: slot_mapping",
              args.key_cache->size(0) * args.key_cache->size(1)),
        tokens(args.slot_mapping->size(0)),
        heads(args.key->size(1)),
        block_size(args.key_cache->size(1)),
        halves{{args.key, args.key_cache}, {args.value, args.value_cache}} {}

  std::size_t packs_per_token() const {
    return heads * PacksIn(halves[0].width);
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t token = BlockIndex();
    const std::int64_t slot = slots.IndexAt(frame, token);
    if (slot < 0 || !limit.Admits(frame, slot)) return;
    // Of two tokens for one slot, the later always wins.
    unsigned rivals = 0;
    for (std::size_t later = token + 1 + ThreadIndex(); later < tokens;
         later += BlockSize())
      rivals += slots.IndexAt(frame, later) == slot;
    if (token + 1 < tokens && ReduceBlock(rivals, Plus()) > 0) return;

    for (const Half& half : halves) {
      const std::size_t packs = PacksIn(half.width);
      for (std::size_t item = ThreadIndex(); item < heads * packs;
           item += BlockSize()) {
        const std::size_t head = item / packs;
        MovePack({half.to.At(frame, slot / block_size, slot % block_size, head),
                  half.to.stride(3), half.width, half.to.dtype()},
                 {half.from.At(frame, token, head), half.from.stride(2),
                  half.width, half.from.dtype()},
                 item % packs * kPackSize);
      }
    }
  }

  Grid slots;
  IndexLimit limit;
  std::size_t tokens;
  std::size_t heads;
  std::size_t block_size;
  Half halves[2];
};

// A block for each token rotates its key and then caches it. Further blocks
// rotate the query.
struct RotateAndCacheKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (BlockIndex() >= tokens)
      return query.Rotate(frame, ItemIndex() - tokens * BlockSize());
    const std::size_t items = key.heads * key.pairs;
    for (std::size_t item = ThreadIndex(); item < items; item += BlockSize())
      key.Rotate(frame, BlockIndex() * items + item);
    Barrier();
    if (BlockIndex() < write.tokens) write(frame);
  }

  RotaryKernel query;
  RotaryKernel key;
  CacheWriteKernel write;
  std::size_t tokens;  // The last ones may have no slot.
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
        ArangeKernel<double>{Grid(args.out), length, args.start.ToDouble(),
                             args.step.ToDouble()});
  }
  const auto bits = [](const Scalar& value) {
    return Element::Of(value, DataType::kUInt64).As<std::uint64_t>();
  };
  AddLaunch(kernel, geometry,
            ArangeKernel<std::uint64_t>{Grid(args.out), length,
                                        bits(args.start), bits(args.step)});
}

void Prepare(const CatArgs& args, Kernel& kernel) {
  ForEachPart(args, [&](const Operand& part, const Operand& place) {
    PrepareCopy(part, place, kernel);
  });
}

void Prepare(const EmbeddingArgs& args, Kernel& kernel) {
  const Tensor indices = Unsqueeze(*args.input, -1);
  const std::size_t width = args.out->size(-1);
  EmbeddingKernel body{
      args.input.address(),
      indices.dtype(),
      {"embedding: input", args.weight->size(0)},
      Grid(args.weight),
      args.out.address(),
      args.out->dtype(),
      ByteStride(*args.out, -1),
      width,
      LoopNest<2>::Over(args.out->shape(), {&indices, &*args.out},
                        args.input->ndim())};
  // Indices are checked even if rows are empty.
  const Geometry geometry =
      RowGeometry(indices.numel(), std::max<std::size_t>(width, 1));
  AddLaunch(kernel, geometry, body);
  if (!args.max_norm) return;
  body.renormalizes = true;
  body.max_norm = *args.max_norm;
  body.power = args.norm_type;
  AddLaunch(kernel, geometry, body);
}

void Prepare(const ReshapeAndCacheFlashArgs& args, Kernel& kernel) {
  const CacheWriteKernel body(args);
  AddLaunch(
      kernel,
      {body.tokens, Geometry::WholeWarps(body.packs_per_token(), kBlockSize)},
      body);
}

void PrepareRotateAndCache(const RotaryEmbeddingArgs& given_rotary,
                           const ReshapeAndCacheFlashArgs& given_write,
                           Kernel& kernel) {
  RotaryEmbeddingArgs rotary = given_rotary;
  ReshapeAndCacheFlashArgs write = given_write;
  OwnSlots<9> slots;
  for (Operand* operand :
       {&rotary.positions, &rotary.query, &rotary.key, &rotary.cos_sin_cache,
        &write.key, &write.value, &write.slot_mapping, &write.key_cache,
        &write.value_cache})
    *operand = slots.Take(*operand);
  const RotateAndCacheKernel body{RotaryKernelFor(rotary, rotary.query),
                                  RotaryKernelFor(rotary, rotary.key),
                                  CacheWriteKernel(write), write.key->size(0)};
  const unsigned threads = Geometry::WholeWarps(
      std::max(body.key.heads * body.key.pairs, body.write.packs_per_token()),
      kBlockSize);
  AddLaunch(kernel,
            {body.tokens + DivideUp(body.query.items, threads), threads}, body,
            slots);
}

}  // namespace infini::ops::gpu
