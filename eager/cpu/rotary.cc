#include "eager/cpu/rotary.h"

#include <cstdint>

#include "eager/checks/common.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/packed_matrix.h"
#include "eager/cpu/runs.h"
#include "eager/grid.h"
#include "eager/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::cpu {
namespace {

template <std::size_t kStep>
void RotatePairs(const Rotation& rotation, std::size_t gap, float* out,
                 const float* x, const float* cos, const float* sin) {
  const float sign = rotation.inverse ? -1.0F : 1.0F;
  for (std::size_t i = 0; i < rotation.pairs; ++i) {
    const float first = x[i * kStep];
    const float second = x[i * kStep + gap];
    const float cosine = cos[i];
    const float sine = sin[i] * sign;
    out[i * kStep] = first * cosine - second * sine;
    out[i * kStep + gap] = second * cosine + first * sine;
  }
}

void PrepareRotation(const RotaryEmbeddingArgs& args, const Matrix& cache,
                     const Operand& rotated, Kernel& kernel) {
  if (!rotated || rotated->numel() == 0) return;
  const std::size_t channels = args.cos_sin_cache->size(1);
  const std::size_t token_rank = args.positions->ndim();
  const bool flat = rotated->ndim() == token_rank + 1;
  const std::size_t heads =
      flat ? rotated->size(-1) / args.head_size : rotated->size(-2);
  const std::ptrdiff_t head_stride =
      flat ? ByteStride(*rotated, -1) * args.head_size
           : ByteStride(*rotated, -2);
  const Tensor first_channels = rotated->Restride(
      args.positions->shape(), rotated->strides().first(token_rank));
  const auto tokens = LoopNest<2>::Over(args.positions->shape(),
                                        {&*args.positions, &first_channels});

  AddForEach(kernel, tokens.size(), 2 * heads * channels,
             [=, rotation = Rotation{channels / 2, !args.is_neox, args.inverse},
              offset = static_cast<std::size_t>(args.rope_dim_offset),
              positions = args.positions.address(),
              index_dtype = args.positions->dtype(), data = rotated.address(),
              angle_reader =
                  RunReader(args.cos_sin_cache->dtype(), cache.columns.stride),
              reader = RunReader(rotated),
              writer = RunWriter(rotated)](Frame frame, std::size_t token) {
               const auto offsets = tokens.OffsetsOf(token);
               const std::int64_t position =
                   LoadIndex(frame[positions] + offsets[0], index_dtype);
               float buffers[2][kMaxHeadSize];
               const float* angles = angle_reader.Read(
                   frame[cache.address] + cache.rows.OffsetOf(position), 0,
                   channels, buffers[0]);
               std::byte* head = frame[data] + offsets[1];
               for (std::size_t h = 0; h < heads; ++h, head += head_stride) {
                 float* result = writer.Target(head, offset, buffers[1]);
                 rotation.Apply(result,
                                reader.Read(head, offset, channels, buffers[1]),
                                angles, angles + rotation.pairs);
                 writer.Write(head, offset, channels, result);
               }
             });
}

}  // namespace

void Rotation::Apply(float* out, const float* x, const float* cos,
                     const float* sin) const {
  if (interleaved) return RotatePairs<2>(*this, 1, out, x, cos, sin);
  RotatePairs<1>(*this, pairs, out, x, cos, sin);
}

void Prepare(const RotaryEmbeddingArgs& args, Kernel& kernel) {
  PrepareIndexCheck(args.positions, args.cos_sin_cache->size(0), kernel);
  const Matrix cache = PrepareRowSource(args.cos_sin_cache, kernel);
  PrepareRotation(args, cache, args.query, kernel);
  PrepareRotation(args, cache, args.key, kernel);
}

}  // namespace infini::ops::cpu
