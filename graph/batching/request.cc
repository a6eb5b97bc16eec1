#include "graph/batching/request.h"

#include <algorithm>
#include <utility>

#include "eager/backend.h"
#include "eager/refuse.h"
#include "graph/batching/service.h"

namespace infini::ops {
namespace batching {
namespace {

OwnedTensor Stage(const Handle& handle, const Tensor& source, const Port& port,
                  std::unique_ptr<std::byte[]>& bytes) {
  if (IsGpu(source.device())) {
    OwnedTensor copy = Snapshot(handle, source, port.device);
    Synchronize(handle);  // The batch runs on another stream.
    return copy;
  }
  if (source.opaque() || !source.footprint().dense)
    return Snapshot(handle, source, Device());
  const std::size_t size = source.footprint().bytes();
  bytes = std::make_unique_for_overwrite<std::byte[]>(size);
  std::copy_n(static_cast<const std::byte*>(source.data()), size, bytes.get());
  return OwnedTensor(Tensor(bytes.get(), source.shape(), source.dtype()));
}

}  // namespace

StagedInput::StagedInput(const Handle& handle, const Tensor& source,
                         const Port& port)
    : tensor(Stage(handle, source, port, bytes)) {}

void End(std::shared_ptr<Queued> queued, Ticket::State state) noexcept {
  auto request = std::static_pointer_cast<Request>(std::move(queued));
  request->inputs.clear();
  const auto on_end = std::exchange(request->on_end, nullptr);
  {
    const std::lock_guard lock(request->mutex);
    request->state = state;
  }
  request->ended.notify_all();
  try {
    if (on_end) on_end(Ticket(std::move(request)));
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody to tell.
  }
}

}  // namespace batching

Ticket::State Ticket::state() const { return request_->state; }

bool Ticket::Wait(Duration limit) const {
  const auto has_ended = [this] { return state() >= State::kSucceeded; };
  if (has_ended() || limit <= Duration::zero()) return has_ended();
  request_->service->RequireThisProcess();
  if (request_->service->IsOwnThread())
    Refuse("a callback cannot wait for a request to its own batcher");
  std::unique_lock lock(request_->mutex);
  return request_->ended.wait_until(
      lock, batching::After(batching::Clock::now(), limit), has_ended);
}

bool Ticket::Cancel() const {
  // The callback may destroy this ticket.
  const std::shared_ptr<batching::Service> service = request_->service;
  return service->Cancel(*request_);
}

const std::vector<OwnedTensor>& Ticket::Outputs() const {
  using Reason = RequestError::Reason;
  Wait();
  if (state() == State::kFailed) std::rethrow_exception(request_->error);
  if (state() == State::kTimedOut)
    throw RequestError(Reason::kTimedOut, "the request timed out in the queue");
  if (state() == State::kCancelled)
    throw RequestError(Reason::kCancelled, "the request was cancelled");
  return request_->outputs;
}

const OwnedTensor& Ticket::Output(std::string_view name) const {
  const std::vector<Port>& ports = request_->signature->runner().outputs();
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) Refuse("the graph has no output named ", name);
  return Outputs()[port - ports.begin()];
}

}  // namespace infini::ops
