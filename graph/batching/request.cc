#include "graph/batching/request.h"

#include <algorithm>
#include <utility>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "graph/batching/service.h"
#include "graph/ir/names.h"
#include "infini/functional_ops.h"

namespace infini::ops {
namespace batching {

StagedInput::StagedInput(const Handle& handle, const Tensor& source,
                         const Port& port)
    : elements_(source.numel()) {
  if (IsGpu(source.device())) {
    tensor_ =
        std::make_unique<OwnedTensor>(Snapshot(handle, source, port.device));
    Synchronize(handle);  // The batch runs on another stream.
  } else if (source.opaque() || !source.footprint().dense) {
    tensor_ = std::make_unique<OwnedTensor>(Snapshot(handle, source, Device()));
  } else {
    const std::size_t size = source.footprint().bytes();
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(size);
    std::copy_n(static_cast<const std::byte*>(source.data()), size,
                bytes_.get());
  }
}

const std::byte* StagedInput::data() const {
  return tensor_ ? static_cast<const std::byte*>(tensor_->data())
                 : bytes_.get();
}

void StagedInput::CopyTo(const Handle& handle, const Tensor& to) const {
  const OwnedTensor from =
      tensor_ ? *tensor_
              : OwnedTensor(Tensor(bytes_.get(), to.shape(), to.dtype()));
  // Only row-major tensors cross between devices, and `to` may have gaps.
  const bool crosses = from.device() != to.device();
  functional::Copy(handle, {},
                   crosses ? Snapshot(handle, from, to.device()) : from, false,
                   to);
}

Tensor Request::PartOf(const Tensor& joined, const AxisExtents& axes,
                       Tensor::ShapeView shape) const {
  Tensor::Stride offset = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] != kBatch && axes[axis] != kRequests) continue;
    const std::size_t first = axes[axis] == kBatch ? first_row : place;
    offset = static_cast<Tensor::Stride>(first) * joined.strides()[axis];
  }
  return joined.Restride(shape, joined.strides(), offset);
}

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
  } catch (...) {  // NOLINT(bugprone-empty-catch): no caller to report to.
  }
}

}  // namespace batching

namespace {

void RequireSuccess(const batching::Request& ended) {
  using Reason = RequestError::Reason;
  using State = Ticket::State;
  if (ended.state == State::kFailed) std::rethrow_exception(ended.error);
  if (ended.state == State::kTimedOut)
    throw RequestError(Reason::kTimedOut, "the request timed out in the queue");
  if (ended.state == State::kCancelled)
    throw RequestError(Reason::kCancelled, "the request was cancelled");
}

// The reader takes the view, which spares the one thread that runs batches.
OwnedTensor OutputOf(const batching::Request& request, std::size_t index) {
  const Tensor& joined = (*request.batch_outputs)[index];
  const batching::AxisExtents& axes = request.signature->output_axes()[index];
  if (request.fit != nullptr)
    return OwnedTensor(
        request.PartOf(joined, axes, request.fit->output_shapes[index]));
  Tensor::Shape shape(joined.shape());
  shape[0] = axes[0] == batching::kBatch ? request.rows : 1;
  return OwnedTensor(request.PartOf(joined, axes, shape));
}

}  // namespace

Ticket::State Ticket::state() const { return request_->state; }

bool Ticket::Wait(Duration limit) const {
  const auto has_ended = [this] { return state() >= State::kSucceeded; };
  if (has_ended() || limit <= Duration::zero()) return has_ended();
  request_->service->RequireThisProcess();
  if (request_->service->IsOwnThread())
    ThrowInvalid(
        "a callback cannot wait for a request to its own batcher, which would "
        "deadlock; give that request a callback instead");
  if (!request_->background) request_->service->RunNextBatch();
  std::unique_lock lock(request_->mutex);
  return request_->ended.wait_until(
      lock, batching::After(batching::Clock::now(), limit), has_ended);
}

bool Ticket::Cancel() const {
  // The callback may destroy this ticket.
  const std::shared_ptr<batching::Service> service = request_->service;
  return service->Cancel(*request_);
}

std::vector<OwnedTensor> Ticket::Outputs() const {
  Wait();
  RequireSuccess(*request_);
  std::vector<OwnedTensor> outputs;
  outputs.reserve(request_->batch_outputs->size());
  for (std::size_t i = 0; i < request_->batch_outputs->size(); ++i)
    outputs.push_back(OutputOf(*request_, i));
  return outputs;
}

OwnedTensor Ticket::Output(std::string_view name) const {
  const std::vector<Port>& ports = request_->signature->runner().outputs();
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end())
    ThrowInvalid("the graph has no output named ", name, "; they are ",
                 graph::ListNames(ports));
  Wait();
  RequireSuccess(*request_);
  return OutputOf(*request_, port - ports.begin());
}

}  // namespace infini::ops
