#include "graph/passes/fusion_rules.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "eager/ops/matmul.h"
#include "graph/ir/traits.h"

namespace infini::ops::graph {
namespace {

Walk WalkOf(const Node& node, const Access& access) {
  return Walk::Over(ResultOf(node).layout.shape(), {&access.view.layout});
}

bool IsStoredRowByRow(const Tensor& tensor) {
  std::ptrdiff_t outer = std::numeric_limits<std::ptrdiff_t>::max();
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    if (tensor.shape()[axis] == 1) continue;
    if (std::abs(tensor.strides()[axis]) > outer) return false;
    outer = std::abs(tensor.strides()[axis]);
  }
  return true;
}

}  // namespace

bool IsPointwise(const Node& node, const Access& access) {
  return (IsMap(node) || IsMatmul(node) || IsNorm(node)) &&
         (access.role == Role::kResult || AllowsInPlace(node, access));
}

bool HaveSameIndexing(const Node& a, const Access& of_a, const Node& b,
                      const Access& of_b) {
  const Tensor& first = of_a.view.layout;
  const Tensor& second = of_b.view.layout;
  if (!IsPointwise(a, of_a) || !IsPointwise(b, of_b) ||
      first.address() != second.address() || first.dtype() != second.dtype())
    return false;
  const std::size_t size = ResultOf(a).layout.numel();
  const auto is_array = [size](const Tensor& tensor) {
    return tensor.footprint().dense && tensor.numel() == size;
  };
  return size == ResultOf(b).layout.numel() &&
         ((is_array(first) && is_array(second)) ||
          WalkOf(a, of_a) == WalkOf(b, of_b));
}

bool HasHazard(const Node& a, const Node& b) {
  for (const Access& first : a.accesses) {
    for (const Access& second : b.accesses) {
      if (first.view.buffer == second.view.buffer && &first != &second &&
          first.role != Role::kLayout && second.role != Role::kLayout &&
          (Writes(first.role) || Writes(second.role)) &&
          !HaveSameIndexing(a, first, b, second) &&
          MayOverlap(first.view.layout, second.view.layout))
        return true;
    }
  }
  return false;
}

const char* ObstacleToFusing(const Program& program, const Node& node) {
  const Tensor& result = ResultOf(node).layout;
  if (result.numel() == 0) return "a result is empty";
  if (MayFail(node)) return "a divisor must first be checked for zeros";
  if (std::ranges::any_of(node.accesses, [&](const Access& access) {
        return access.view.layout.device() != program.device;
      }))
    return "a copy crosses devices";
  if (!IsStoredRowByRow(result))
    return "a result's axes are not in row-major order";
  if (HasHazard(node, node)) return "a result overlaps its own input";
  if (IsMatmul(node) && MatrixShapeOf(node).rows == 0)
    return "the matmul is batched";
  return nullptr;
}

MatrixShape MatrixShapeOf(const Node& node) {
  const NodeArguments arguments(node,
                                [](const View& view) { return view.layout; });
  const MatmulProblem matmul =
      MatmulProblem::Of(Call(*node.op, arguments.get()));
  const MatmulLoops loops(*matmul.a, *matmul.b, *matmul.out);
  // A copy of a broadcast `a`, which kernels may make, has other strides.
  const bool is_single =
      loops.batch.size() == 1 &&
      matmul.a->numel() == loops.rows.extent * matmul.a->size(-1);
  if (!is_single) return {};
  return {loops.rows.extent, matmul.out->size(-1)};
}

}  // namespace infini::ops::graph
