#ifndef EAGER_GPU_ROTARY_H_
#define EAGER_GPU_ROTARY_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/gpu/packs.h"
#include "eager/ops/operators.h"

namespace infini::ops::gpu {

// Rotates [sequence, token, head, channel] in place. A thread for each pair.
struct RotaryKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    Rotate(frame, ItemIndex());
  }

  INFINI_DEVICE void Rotate(Frame frame, std::size_t item) const {
    if (item >= items) return;
    const std::size_t pair = item % pairs;
    const std::size_t head = item / pairs % heads;
    const std::size_t token = item / pairs / heads % tokens;
    const std::size_t sequence = item / pairs / heads / tokens;
    const std::int64_t position =
        (positions ? positions.IndexAt(frame, sequence, token)
                   : first_position) +
        (advances ? static_cast<std::int64_t>(token) : 0);
    if (!limit.Admits(frame, position)) return;

    const float cosine =
        LoadElement(cos.At(frame, position, pair), cos.dtype());
    const float sine =
        sign * LoadElement(sin.At(frame, position, pair), sin.dtype());
    const std::size_t channel = offset + (interleaved ? 2 * pair : pair);
    std::byte* first = data.At(frame, sequence, token, head, channel);
    std::byte* second = data.At(frame, sequence, token, head,
                                channel + (interleaved ? 1 : pairs));
    const float x = LoadElement(first, data.dtype());
    const float y = LoadElement(second, data.dtype());
    StoreElement(first, data.dtype(), x * cosine - y * sine);
    StoreElement(second, data.dtype(), y * cosine + x * sine);
  }

  RotaryKernel For(const Operand& rotated) const {
    RotaryKernel aimed = *this;
    aimed.data = Accessor(rotated);
    aimed.tokens = rotated->size(1);
    aimed.heads = rotated->size(2);
    aimed.items = rotated->size(0) * aimed.tokens * aimed.heads * pairs;
    return aimed;
  }

  void AddTo(Kernel& kernel) const {
    AddLaunch(kernel, Geometry::ForItems(items), *this);
  }

  Accessor cos;
  Accessor sin;
  IndexLimit limit;
  std::size_t pairs;
  bool interleaved;
  Accessor positions;
  std::int64_t first_position = 0;  // Without `positions`.
  bool advances = false;            // Whether a token's number is added.
  std::size_t offset = 0;
  float sign = 1;
  Accessor data;
  std::size_t tokens = 0;
  std::size_t heads = 0;
  std::size_t items = 0;
};

inline IndexLimit PositionLimit(const RotaryEmbeddingArgs& args) {
  return {"rotary_embedding: positions", args.cos_sin_cache->size(0)};
}

// For `args.query` or `args.key`. An absent one has no items.
RotaryKernel RotaryKernelFor(const RotaryEmbeddingArgs& args,
                             const Operand& rotated);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_ROTARY_H_
