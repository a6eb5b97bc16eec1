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

// A row-major copy of a caller's tensor.
struct StagedInput {
  StagedInput(const Handle& handle, const Tensor& source, const Port& port);

  // Set for most host tensors: it costs far less than a Storage.
  std::unique_ptr<std::byte[]> bytes;
  OwnedTensor tensor;
};

// Whoever takes a request out of the queue owns its end, and so is alone in
// writing to it.
struct Request : Queued {
  std::shared_ptr<const Signature> signature;
  std::shared_ptr<Service> service;
  ExtentSizes sizes;
  std::vector<StagedInput> inputs;
  std::function<void(const Ticket&)> on_end;

  // Others may read these once `state` says that it has ended.
  std::vector<OwnedTensor> outputs;
  std::exception_ptr error;

  std::atomic<Ticket::State> state = Ticket::State::kWaiting;
  std::mutex mutex;
  std::condition_variable ended;
};

// Wakes those who wait and calls back, so no lock may be held.
void End(std::shared_ptr<Queued> queued, Ticket::State state) noexcept;

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_REQUEST_H_
