// The inner loop of im2col.
#ifndef EAGER_CPU_SIMD_CONVOLUTION_H_
#define EAGER_CPU_SIMD_CONVOLUTION_H_

#include <cstddef>

#include "infini/ops/types.h"

namespace infini::ops::cpu {

// Gives some rows of a panel evenly spaced pixels, each row from one channel.
// Lanes from `begin` to `end` get pixels, those below `kept` stay as they are,
// and the others become 0. Strides count elements.
struct PixelCopy {
  float* to;
  std::ptrdiff_t to_stride;
  const void* from;  // The first row's pixel for lane `begin`.
  std::ptrdiff_t channel_stride;
  std::ptrdiff_t lane_stride;
  std::size_t rows;
  int kept;
  int begin;
  int end;
  // Whether two panel widths of memory on both sides of the pixels may be read.
  bool has_margins;
};

using PixelCopyRoutine = void (*)(const PixelCopy& copy);
PixelCopyRoutine FindPixelCopyRoutine(DataType dtype);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_CONVOLUTION_H_
