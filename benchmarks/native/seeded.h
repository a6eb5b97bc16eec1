// Reproducible random tensors for the benchmarks.
#ifndef BENCHMARKS_NATIVE_SEEDED_H_
#define BENCHMARKS_NATIVE_SEEDED_H_

#include <random>
#include <span>

#include "infini/functional_ops.h"
#include "infini/ops/memory.h"

namespace infini::ops::benchmarks {

// The elements of a row-major float32 tensor.
inline std::span<float> Values(const Tensor& tensor) {
  return {static_cast<float*>(const_cast<void*>(tensor.data())),
          tensor.numel()};
}

// Float32, and uniform between `-scale` and `scale`.
inline OwnedTensor Seeded(unsigned seed, const Tensor::Shape& shape,
                          float scale = 1) {
  OwnedTensor tensor = Allocate(shape, DataType::kFloat32);
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-scale, scale);
  for (float& value : Values(tensor)) value = uniform(random);
  return tensor;
}

inline OwnedTensor Converted(const Tensor& tensor, DataType dtype) {
  OwnedTensor converted = Allocate(Tensor::Shape(tensor.shape()), dtype);
  functional::Cast({}, {}, tensor, converted);
  return converted;
}

}  // namespace infini::ops::benchmarks

#endif  // BENCHMARKS_NATIVE_SEEDED_H_
