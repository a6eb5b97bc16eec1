#ifndef GRAPH_BATCHING_STREAMS_H_
#define GRAPH_BATCHING_STREAMS_H_

#include "infini/ops/types.h"

namespace infini::ops::batching {

// On a GPU, a stream that no other uses, so that its work sees only its own
// faults. A CPU needs none.
class PrivateStream {
 public:
  explicit PrivateStream(Device device);
  PrivateStream(const PrivateStream&) = delete;
  PrivateStream& operator=(const PrivateStream&) = delete;
  ~PrivateStream();

  const Handle& handle() const { return handle_; }
  // After a run has failed, so that the next is not blamed for its faults.
  void DiscardFaults() const noexcept;

 private:
  Device device_;
  Handle handle_;
};

// One that lasts as long as the calling thread.
const PrivateStream& ThreadStream(Device device);

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_STREAMS_H_
