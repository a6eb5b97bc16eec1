// Joining the requests of one group, and running them as one.
#ifndef GRAPH_BATCHING_BATCH_H_
#define GRAPH_BATCHING_BATCH_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "graph/batching/request.h"
#include "graph/batching/streams.h"

namespace infini::ops::batching {

class Batch {
 public:
  // At least one, and all of them Requests.
  explicit Batch(std::span<const std::shared_ptr<Queued>> requests);

  const Runner& runner() const { return signature_.runner(); }
  std::size_t rows() const { return sizes_[kBatch]; }
  // Whether each request gets what it would get alone.
  bool CanRunAsOne() const;
  // Of the inputs: what the requests brought, and what the runner works on.
  std::size_t CountElements() const;
  std::size_t CountPaddedElements() const;

  // Sets the outputs of every request, or throws. Either way, the stream is
  // idle afterwards.
  void Run(const PrivateStream& stream) const;

 private:
  Tensor LayoutOf(const Signature::Source& source, const Port& port) const;
  void Join(const Handle& handle, const Signature::Source& source,
            const Port& port, const Tensor& joined) const;
  void ListLengths(std::size_t extent, const Port& port,
                   const Tensor& slot) const;
  void ListStarts(const Tensor& slot) const;
  void Share(const Handle& handle, std::vector<OwnedTensor> results) const;

  std::vector<Request*> requests_;
  const Signature& signature_;
  ExtentSizes sizes_;  // Of the joined inputs.
};

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_BATCH_H_
