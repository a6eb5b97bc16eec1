#ifndef GRAPH_EXEC_PADDING_H_
#define GRAPH_EXEC_PADDING_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "graph/exec/fit.h"
#include "graph/exec/interface.h"

namespace infini::ops::graph {

// Cuts the padding off the end of each axis.
inline Tensor Trim(const Tensor& tensor, Tensor::ShapeView shape) {
  return tensor.Restride(shape, tensor.strides());
}

// The inputs of one run as its exec takes them: row-major, and of the buckets'
// sizes. Those that are so already are not copied.
class PaddedInputs {
 public:
  // `written` is the other memory that the graph writes.
  PaddedInputs(const Interface& interface, const Fit& fit, const Handle& handle,
               Span<Tensor> given, Span<Tensor> written);

  Span<Tensor> tensors() const { return tensors_; }

  // Copies back what the graph wrote to copies.
  void WriteBack() const;

 private:
  void CheckIndices(const IndexLimit& limit) const;
  void RequireNoOverlap(std::size_t input, Span<Tensor> written) const;
  OwnedTensor Pad(const Port& port, const Tensor& given,
                  const Tensor::Shape& shape) const;

  const Interface& interface_;
  const Handle& handle_;
  Span<Tensor> given_;
  std::vector<Tensor> tensors_;
  std::vector<std::pair<std::size_t, OwnedTensor>> copies_;  // With the input.
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_PADDING_H_
