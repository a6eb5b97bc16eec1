#include "eager/cpu/rotary.h"

#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/cpu/cache_write.h"
#include "eager/cpu/fusion/fused.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/packed_matrix.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"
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

// The rotation of the query, or of the key, which is not empty.
class Rotator {
 public:
  Rotator(const RotaryEmbeddingArgs& args, const Matrix& cache,
          const Operand& rotated)
      : rotation_{args.cos_sin_cache->size(1) / 2, !args.is_neox, args.inverse},
        offset_(static_cast<std::size_t>(args.rope_dim_offset)),
        positions_(args.positions.address()),
        index_dtype_(args.positions->dtype()),
        cache_(cache),
        data_(rotated.address()),
        angle_reader_(args.cos_sin_cache->dtype(), cache.columns.stride),
        reader_(rotated),
        writer_(rotated) {
    const std::size_t token_rank = args.positions->ndim();
    const bool flat = rotated->ndim() == token_rank + 1;
    heads_ = flat ? rotated->size(-1) / args.head_size : rotated->size(-2);
    head_stride_ = flat ? ByteStride(*rotated, -1) * args.head_size
                        : ByteStride(*rotated, -2);
    const Tensor first_channels = rotated->Restride(
        args.positions->shape(), rotated->strides().first(token_rank));
    tokens_ = LoopNest<2>::Over(args.positions->shape(),
                                {&*args.positions, &first_channels});
  }

  std::size_t tokens() const { return tokens_.size(); }
  std::size_t heads() const { return heads_; }
  // Of one head of one token.
  std::size_t cost() const { return 4 * rotation_.pairs; }

  void Rotate(Frame frame, std::size_t token, std::size_t first_head,
              std::size_t end_head) const {
    const std::size_t channels = 2 * rotation_.pairs;
    const auto offsets = tokens_.OffsetsOf(token);
    const std::int64_t position =
        LoadIndex(frame[positions_] + offsets[0], index_dtype_);
    float buffers[2][kMaxHeadSize];
    const float* angles = angle_reader_.Read(
        frame[cache_.address] + cache_.rows.OffsetOf(position), 0, channels,
        buffers[0]);
    for (std::size_t h = first_head; h < end_head; ++h) {
      std::byte* head = frame[data_] + offsets[1] +
                        static_cast<std::ptrdiff_t>(h) * head_stride_;
      float* result = writer_.Target(head, offset_, buffers[1]);
      rotation_.Apply(result, reader_.Read(head, offset_, channels, buffers[1]),
                      angles, angles + rotation_.pairs);
      writer_.Write(head, offset_, channels, result);
    }
  }

 private:
  Rotation rotation_;
  std::size_t offset_;
  Address positions_;
  DataType index_dtype_;
  Matrix cache_;
  Address data_;
  RunReader angle_reader_;
  RunReader reader_;
  RunWriter writer_;
  std::size_t heads_;
  std::ptrdiff_t head_stride_;
  LoopNest<2> tokens_;
};

// Checks the positions, and finds the angles.
Matrix PrepareAngles(const RotaryEmbeddingArgs& args, Kernel& kernel) {
  PrepareIndexCheck(args.positions, args.cos_sin_cache->size(0), kernel);
  return PrepareRowSource(args.cos_sin_cache, kernel);
}

}  // namespace

void Rotation::Apply(float* out, const float* x, const float* cos,
                     const float* sin) const {
  if (interleaved) return RotatePairs<2>(*this, 1, out, x, cos, sin);
  RotatePairs<1>(*this, pairs, out, x, cos, sin);
}

void Prepare(const RotaryEmbeddingArgs& args, Kernel& kernel) {
  const Matrix angles = PrepareAngles(args, kernel);
  for (const Operand& rotated : {args.query, args.key}) {
    if (!rotated || rotated->numel() == 0) continue;
    const Rotator rotator(args, angles, rotated);
    AddForEach(kernel, rotator.tokens(), rotator.heads() * rotator.cost(),
               [rotator](Frame frame, std::size_t token) {
                 rotator.Rotate(frame, token, 0, rotator.heads());
               });
  }
}

// Each item is one head of the key, which is rotated and then stored,
// and an equal share of the query's tokens.
void PrepareRotaryThenCacheWrite(const RotaryEmbeddingArgs& rotary,
                                 const ReshapeAndCacheFlashArgs& write,
                                 Kernel& kernel) {
  const Matrix angles = PrepareAngles(rotary, kernel);
  const CacheWrite store(write, kernel);
  const Rotator query(rotary, angles, rotary.query);
  const Rotator key(rotary, angles, rotary.key);
  const std::size_t share = DivideUp(query.tokens(), key.heads());
  const std::size_t cost =
      (share * query.heads() + key.tokens()) * key.cost() + store.head_cost();
  AddForEach(kernel, key.heads(), cost, [=](Frame frame, std::size_t head) {
    const std::size_t end = std::min(query.tokens(), (head + 1) * share);
    for (std::size_t token = head * share; token < end; ++token)
      query.Rotate(frame, token, 0, query.heads());
    for (std::size_t token = 0; token < key.tokens(); ++token)
      key.Rotate(frame, token, head, head + 1);
    store(frame, head);
  });
}

}  // namespace infini::ops::cpu
