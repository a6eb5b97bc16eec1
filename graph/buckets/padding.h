#ifndef GRAPH_BUCKETS_PADDING_H_
#define GRAPH_BUCKETS_PADDING_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "graph/buckets/interface.h"

namespace infini::ops::graph {

// The inputs of one run as its exec takes them: row-major, and of the buckets'
// sizes. Those that are so already are not copied.
class PaddedInputs {
 public:
  // Refuses inputs that do not fit. `written` is the other memory that the
  // graph writes.
  PaddedInputs(const Interface& interface, const Handle& handle,
               Span<Tensor> given, Span<Tensor> written);

  const Sizes& sizes() const { return sizes_; }
  const Sizes& buckets() const { return buckets_; }
  Span<Tensor> tensors() const { return tensors_; }

  // Copies back what the graph wrote to copies.
  void WriteBack() const;
  // Cuts the filler off an output, or off a padded input.
  Tensor Trim(const Port& port, const Tensor& tensor) const;

 private:
  void RequireNoOverlap(std::size_t input, Span<Tensor> written) const;
  OwnedTensor Pad(const Port& port, const Tensor& given,
                  const Tensor::Shape& shape) const;

  const Interface& interface_;
  const Handle& handle_;
  Span<Tensor> given_;
  Sizes sizes_;
  Sizes buckets_;
  std::vector<Tensor> tensors_;
  std::vector<std::pair<std::size_t, OwnedTensor>> copies_;  // With the input.
};

}  // namespace infini::ops::graph

#endif  // GRAPH_BUCKETS_PADDING_H_
