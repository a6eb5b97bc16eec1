// The inner loops of attention: some rows of queries against one block of keys.
// Every sum is one chain in order of channel or of key, so a row is bitwise
// independent of the rows beside it.
#ifndef EAGER_CPU_SIMD_ATTENTION_H_
#define EAGER_CPU_SIMD_ATTENTION_H_

#include <cstddef>
#include <limits>

#include "infini/ops/types.h"

namespace infini::ops::cpu {

inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

// Keys are taken in blocks at absolute positions that are multiples of this, so
// the order of a sum depends on neither threads nor rows.
inline constexpr std::size_t kKeyBlock = 128;
// A whole number of vectors on every instruction set.
inline constexpr std::size_t kVectorMultiple = 16;

// The addresses of the heads of consecutive keys, or of their values.
struct Heads {
  const void* const* at;
  std::size_t count;
  std::size_t bytes;  // Of each.
};

// One query's online-softmax state. The denominator is `total * exp(max)`.
struct Mass {
  float max;
  float total;  // 0 if all are masked, NaN if a score is.
};

// The partial results of some rows over some keys.
struct Partials {
  Mass* masses;
  float* blends;  // The sums of exp(score - max) * value.
  std::size_t width;
  std::size_t stride;  // Of `blends`: a multiple of kVectorMultiple.
};

// Rows of scores and weights have a stride of kKeyBlock.
struct AttentionRoutines {
  // scores[r][k] = scale * (queries[r] . keys[k]). The count of keys is a
  // multiple of kVectorMultiple, here and in the next three.
  void (*score)(float* scores, const float* const* queries, std::size_t rows,
                float scale, const Heads& keys);
  // scores = limit * tanh(scores / limit)
  void (*cap)(float* scores, std::size_t count, float limit);
  // scores += biases, but kMasked hides any score, even NaN.
  void (*add_biases)(float* scores, const float* biases, std::size_t count);
  // Turns scores into weights: exp(score - the row's greatest).
  void (*weigh)(float* scores, std::size_t rows, std::size_t count,
                Mass* masses);
  // blends[r] = the sum of weights[r][k] * values[k]. A value of weight 0 may
  // hold anything, even NaN.
  void (*blend)(const Partials& to, const float* weights, std::size_t rows,
                const Heads& values);
  // Merges in the partial results of later keys.
  void (*merge)(const Partials& to, const Partials& later, std::size_t rows);
  // Divides blends by their totals. A row with no key gives zeros.
  void (*normalize)(const Partials& partials, std::size_t rows);
};
// `dtype` is that of the keys for `score`, and of the values for `blend`.
const AttentionRoutines& FindAttentionRoutines(DataType dtype);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_ATTENTION_H_
