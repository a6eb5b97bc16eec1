// A problem as a graph of cuDNN's operations.
#ifndef EAGER_GPU_DNN_GRAPH_H_
#define EAGER_GPU_DNN_GRAPH_H_

#include <cstdint>
#include <vector>

#include "eager/gpu/dnn/descriptor.h"
#include "eager/gpu/dnn/problems.h"

namespace infini::ops::gpu::dnn {

struct Graph {
  // A float or an int32 that each execution reads on the host.
  struct Constant {
    std::int64_t id;
    std::uint32_t bits;
  };

  std::vector<cudnnBackendDescriptor_t> operations;
  std::vector<Descriptor> owned;  // Those, and all that they refer to.
  // The ids of the tensors on the device: the problem's Argument numbers.
  std::vector<std::int64_t> arguments;
  std::vector<Constant> constants;
  // Tensor cores would round its operands to TF32.
  bool is_float32 = false;
};

Graph GraphOf(const DnnProblem& problem);

}  // namespace infini::ops::gpu::dnn

#endif  // EAGER_GPU_DNN_GRAPH_H_
