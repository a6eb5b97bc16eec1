#ifndef GRAPH_PASSES_ELEMENTWISE_BUILDER_H_
#define GRAPH_PASSES_ELEMENTWISE_BUILDER_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "eager/core/call.h"
#include "eager/ops/fused_elementwise.h"

namespace infini::ops::graph {

// Turns calls into the statements of a fused elementwise kernel.
class ElementwiseBuilder {
 public:
  // `is_local` says for each slot whether its tensor was fused away.
  explicit ElementwiseBuilder(const std::vector<bool>& is_local)
      : is_local_(is_local) {}

  // The variable for `operand`, broadcast to `out`.
  std::size_t VariableOf(const Operand& operand, const Tensor& out);

  // The call is elementwise, or built on a functor.
  void Add(const Call& call);

  FusedElementwise Finish() && { return std::move(elementwise_); }

 private:
  void AddMove(const Call& call);
  std::size_t NumberOf(const Scalar& value, DataType dtype);

  const std::vector<bool>& is_local_;
  FusedElementwise elementwise_;
  // Where each variable begins.
  std::vector<std::pair<const Storage*, std::uintptr_t>> origins_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_PASSES_ELEMENTWISE_BUILDER_H_
