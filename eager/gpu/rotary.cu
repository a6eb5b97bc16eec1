#include <cstdint>

#include "eager/gpu/quantized_matrix.h"
#include "eager/gpu/rotary.h"
#include "infini/ops/views.h"

namespace infini::ops::gpu {

RotaryKernel RotaryKernelFor(const RotaryEmbeddingArgs& args,
                             const Operand& rotated) {
  const auto pairs = static_cast<std::int64_t>(args.cos_sin_cache->size(1) / 2);
  const Tensor sines = Slice(*args.cos_sin_cache, 1, pairs, 2 * pairs);
  RotaryKernel rotary{Accessor(args.cos_sin_cache),
                      Accessor(args.cos_sin_cache.As(sines)),
                      PositionLimit(args),
                      static_cast<std::size_t>(pairs),
                      !args.is_neox,
                      Accessor(args.positions, 2)};
  rotary.offset = args.rope_dim_offset;
  rotary.sign = args.inverse ? -1 : 1;
  if (!rotated || rotated->numel() == 0) return rotary;
  // Only splitting the last axis, which any strides allow.
  Dims shape(args.positions->shape());
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  shape.push_back(-1);
  shape.push_back(args.head_size);
  return rotary.For(rotated.As(Reshape(*rotated, shape)));
}

void Prepare(const RotaryEmbeddingArgs& given, Kernel& kernel) {
  const PlainOperand table(given.cos_sin_cache, kernel);
  RotaryEmbeddingArgs args = given;
  args.cos_sin_cache = table.get();
  RotaryKernelFor(args, args.query).AddTo(kernel);
  RotaryKernelFor(args, args.key).AddTo(kernel);
}

}  // namespace infini::ops::gpu
