// What a Ticket points to.
#ifndef GRAPH_BATCHING_REQUEST_H_
#define GRAPH_BATCHING_REQUEST_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/batching/policy.h"
#include "graph/batching/signature.h"
#include "infini/batcher.h"

namespace infini::ops::batching {

// A row-major copy of a caller's tensor. Most are only bytes on the host, which
// cost a small request far less than a tensor does.
class StagedInput {
 public:
  StagedInput(const Handle& handle, const Tensor& source, const Port& port);

  std::size_t elements() const { return elements_; }
  Device device() const { return tensor_ ? tensor_->device() : Device(); }
  const std::byte* data() const;

  // `to` has its shape and dtype, and is on a GPU if this is.
  void CopyTo(const Handle& handle, const Tensor& to) const;

 private:
  std::size_t elements_;
  std::unique_ptr<std::byte[]> bytes_;
  std::unique_ptr<OwnedTensor> tensor_;  // In place of the bytes.
};

// The thread that dequeues a request completes it, and so is its only writer.
struct Request : Queued {
  // Its own part, of that `shape`, of an input or an output of its batch.
  Tensor PartOf(const Tensor& joined, const AxisExtents& axes,
                Tensor::ShapeView shape) const;

  std::shared_ptr<const Signature> signature;
  std::shared_ptr<Service> service;
  ExtentSizes sizes;
  std::shared_ptr<const graph::Fit> fit;  // Null if it is ragged.
  std::vector<StagedInput> inputs;
  std::function<void(const Ticket&)> on_end;
  bool background = true;

  // Others may read these once `state` says that it has ended.
  std::size_t place = 0;  // Among the requests of its batch.
  std::size_t first_row = 0;
  std::shared_ptr<const std::vector<OwnedTensor>> batch_outputs;
  std::exception_ptr error;

  std::atomic<Ticket::State> state = Ticket::State::kWaiting;
  std::mutex mutex;
  std::condition_variable ended;
};

// Wakes the waiters and runs the callback, so no lock may be held.
void End(std::shared_ptr<Queued> queued, Ticket::State state) noexcept;

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_REQUEST_H_
