#include "infini/batcher.h"

#include <utility>

#include "eager/core/throw.h"
#include "eager/dispatch/call_recorder.h"
#include "graph/batching/request.h"
#include "graph/batching/service.h"
#include "graph/batching/signature.h"

namespace infini::ops {

Duration FromMilliseconds(const char* argument, double milliseconds) {
  if (!(milliseconds >= 0))
    ThrowInvalid(argument, " is ", milliseconds, ", but must be 0 or more");
  const std::chrono::duration<double, std::milli> time(milliseconds);
  return time < kForever / 2 ? std::chrono::round<Duration>(time) : kForever;
}

Endpoint::Endpoint(const Runner& runner, const Lengths& lengths)
    : signature_(std::make_shared<batching::Signature>(runner, lengths)) {}

Endpoint Endpoint::Ragged(const Runner& runner, std::string_view starts) {
  return Endpoint(std::make_shared<batching::Signature>(runner, starts));
}

const Runner& Endpoint::runner() const { return signature_->runner(); }

const std::vector<Port>& Endpoint::inputs() const {
  return signature_->request_ports();
}

Batcher::Batcher(const BatcherOptions& options)
    : service_(batching::Service::Start(options)) {}

Batcher::~Batcher() { Close(); }

Ticket Batcher::Submit(const Handle& handle, const Endpoint& endpoint,
                       Span<Tensor> inputs, RequestOptions options) {
  service_->RequireThisProcess();
  if (FindCallRecorder(handle))
    ThrowInvalid(
        "a request to a batcher cannot be recorded by a capture; submit it "
        "outside the capture");
  if (options.timeout < Duration::zero())
    ThrowInvalid("timeout must not be negative, but is ",
                 options.timeout.count(), " ns");

  const batching::Signature& signature = *endpoint.signature_;
  auto request = std::make_shared<batching::Request>();
  request->sizes = signature.Measure(inputs);
  request->rows = request->sizes[batching::kBatch];
  if (signature.is_ragged()) {
    request->max_joined = signature.max_sequences();
  } else if (request->rows > service_->options().max_batch) {
    ThrowInvalid("the request has ", request->rows, " rows, but max_batch is ",
                 service_->options().max_batch,
                 "; split the request, or raise max_batch");
  } else {
    request->fit = signature.FitOf(request->sizes);
  }
  request->group = signature.GroupOf(request->fit.get());
  request->inputs.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    request->inputs.emplace_back(handle, inputs[i], endpoint.inputs()[i]);
  request->signature = endpoint.signature_;
  request->service = service_;
  request->on_end = std::move(options.on_end);
  request->background = options.background;
  // Its callback may destroy this batcher at any time from here on.
  request->service->Submit(request, options.timeout);
  return Ticket(std::move(request));
}

void Batcher::Stop() { service_->Stop(); }

void Batcher::Close() {
  // A callback may destroy this batcher while it drains.
  const std::shared_ptr<batching::Service> service = service_;
  service->Stop();
  service->Join();
}

BatcherStatistics Batcher::statistics() const { return service_->statistics(); }

}  // namespace infini::ops
