// Choosing one of cuDNN's engines for a problem, and running it.
#ifndef EAGER_GPU_DNN_PLAN_H_
#define EAGER_GPU_DNN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "eager/gpu/dnn/descriptor.h"
#include "eager/gpu/dnn/graph.h"
#include "eager/gpu/dnn/problems.h"

namespace infini::ops::gpu::dnn {

// A GPU's handle, or the properties of one. Those give a plan that cannot run,
// but need no GPU.
using Target = std::variant<cudnnHandle_t, Descriptor>;

class Plan {
 public:
  // Of the engines that keep our promises, takes the one that the heuristics
  // rank at `choice`, or else the last. It may compile. Throws Error.
  Plan(const DnnProblem& problem, int choice, const Target& target);

  // The Argument numbers that it uses.
  const std::vector<std::int64_t>& arguments() const {
    return graph_.arguments;
  }
  std::size_t workspace_bytes() const { return workspace_bytes_; }

  // What `cudnnBackendExecute` takes. `pointers` is indexed by Argument number.
  cudnnBackendDescriptor_t raw() const { return plan_->raw(); }
  Descriptor Bind(std::byte* const* pointers, std::byte* workspace) const;

 private:
  bool TryBuild(const Descriptor& config, const Target& target);

  Graph graph_;
  std::optional<Descriptor> plan_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace infini::ops::gpu::dnn

#endif  // EAGER_GPU_DNN_PLAN_H_
