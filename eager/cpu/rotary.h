#ifndef EAGER_CPU_ROTARY_H_
#define EAGER_CPU_ROTARY_H_

#include <cstddef>

namespace infini::ops::cpu {

struct Rotation {
  std::size_t pairs;
  bool interleaved;  // Neighbours pair, or else channel i and i + pairs.
  bool inverse;

  // `out` may be `x`.
  void Apply(float* out, const float* x, const float* cos,
             const float* sin) const;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_ROTARY_H_
