#include "infini/batcher.h"

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "capi/by_name.h"
#include "graph/exec/outputs.h"
#include "infini/c_batcher.h"

struct InfiniOpsBatcherOptionsPrivate {
  infini::ops::BatcherOptions options;
  infini::ops::Endpoint::Lengths lengths;
  std::optional<std::string> starts;
};

struct InfiniOpsBatcherPrivate {
  infini::ops::Endpoint endpoint;
  infini::ops::Batcher batcher;
};

struct InfiniOpsTicketPrivate {
  infini::ops::Ticket ticket{nullptr};
};

namespace infini::ops::capi {
namespace {

static_assert(static_cast<int>(Ticket::State::kCancelled) ==
              INFINI_OPS_TICKET_STATE_CANCELLED);

void Submit(InfiniOpsHandle handle, InfiniOpsBatcher batcher,
            const char* const* names, const InfiniOpsTensor* inputs,
            size_t count, RequestOptions options, InfiniOpsTicket* ticket) {
  const Endpoint& endpoint = INFINI_DEREF(batcher).endpoint;
  // Made first, since nothing may fail once there is a request.
  auto made =
      ticket != nullptr ? std::make_unique<InfiniOpsTicketPrivate>() : nullptr;
  Ticket submitted = batcher->batcher.Submit(
      HandleOf(handle), endpoint,
      InputsFor(endpoint.inputs(), names, inputs, count), std::move(options));
  if (made == nullptr) return;
  made->ticket = std::move(submitted);
  *ticket = made.release();
}

Endpoint EndpointOf(const Runner& runner,
                    const InfiniOpsBatcherOptionsPrivate& chosen) {
  if (!chosen.starts) return Endpoint(runner, chosen.lengths);
  if (!chosen.lengths.empty())
    ThrowInvalid("a batcher fills either lengths or starts, but not both");
  return Endpoint::Ragged(runner, *chosen.starts);
}

double Pick(const BatcherStatistics& statistics, InfiniOpsStatistic which) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const auto number = [](std::size_t count) {
    return static_cast<double>(count);
  };
  switch (which) {
    case INFINI_OPS_STATISTIC_SUBMITTED:
      return number(statistics.submitted);
    case INFINI_OPS_STATISTIC_REFUSED:
      return number(statistics.refused);
    case INFINI_OPS_STATISTIC_WAITING:
      return number(statistics.waiting);
    case INFINI_OPS_STATISTIC_STARTED:
      return number(statistics.started);
    case INFINI_OPS_STATISTIC_SUCCEEDED:
      return number(statistics.succeeded);
    case INFINI_OPS_STATISTIC_FAILED:
      return number(statistics.failed);
    case INFINI_OPS_STATISTIC_TIMED_OUT:
      return number(statistics.timed_out);
    case INFINI_OPS_STATISTIC_CANCELLED:
      return number(statistics.cancelled);
    case INFINI_OPS_STATISTIC_BATCHES:
      return number(statistics.batches);
    case INFINI_OPS_STATISTIC_RERUNS:
      return number(statistics.reruns);
    case INFINI_OPS_STATISTIC_PADDING_WASTE:
      return statistics.padding_waste();
    case INFINI_OPS_STATISTIC_TOTAL_QUEUE_MS:
      return Milliseconds(statistics.total_queue_time).count();
    case INFINI_OPS_STATISTIC_MAX_QUEUE_MS:
      return Milliseconds(statistics.max_queue_time).count();
    case INFINI_OPS_STATISTIC_CACHE_HITS:
      return number(statistics.cache_hits);
    case INFINI_OPS_STATISTIC_CACHE_MISSES:
      return number(statistics.cache_misses);
    case INFINI_OPS_STATISTIC_CACHE_EVICTIONS:
      return number(statistics.cache_evictions);
  }
  ThrowInvalid("invalid statistic ", static_cast<int>(which));
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateBatcherOptions(InfiniOpsBatcherOptions* options) {
  return Create(options);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyBatcherOptions(InfiniOpsBatcherOptions options) {
  return Destroy(options);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsMaxBatch(
    InfiniOpsBatcherOptions options, size_t rows) {
  return Guard([&] { INFINI_DEREF(options).options.max_batch = rows; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsMaxDelay(
    InfiniOpsBatcherOptions options, double delay_ms) {
  return Guard([&] {
    INFINI_DEREF(options).options.max_delay =
        FromMilliseconds("delay_ms", delay_ms);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsMaxQueue(
    InfiniOpsBatcherOptions options, size_t requests) {
  return Guard([&] { INFINI_DEREF(options).options.max_queue = requests; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsLengths(
    InfiniOpsBatcherOptions options, const char* input, const char* extent) {
  return Guard([&] {
    INFINI_DEREF(options).lengths[&INFINI_DEREF(input)] = &INFINI_DEREF(extent);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsStarts(
    InfiniOpsBatcherOptions options, const char* input) {
  return Guard([&] { INFINI_DEREF(options).starts = &INFINI_DEREF(input); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateBatcher(InfiniOpsRunner runner, InfiniOpsBatcherOptions options,
                       InfiniOpsBatcher* batcher) {
  return Guard([&] {
    InfiniOpsBatcher& result = INFINI_DEREF(batcher);
    const InfiniOpsBatcherOptionsPrivate chosen =
        options != nullptr ? *options : InfiniOpsBatcherOptionsPrivate();
    result = new InfiniOpsBatcherPrivate{
        EndpointOf(INFINI_DEREF(runner).runner, chosen),
        Batcher(chosen.options)};
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsStopBatcher(InfiniOpsBatcher batcher) {
  return Guard([&] { INFINI_DEREF(batcher).batcher.Stop(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsCloseBatcher(InfiniOpsBatcher batcher) {
  return Guard([&] { INFINI_DEREF(batcher).batcher.Close(); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyBatcher(InfiniOpsBatcher batcher) {
  return Guard([&] {
    // Callbacks may still use it while it drains.
    if (batcher != nullptr) batcher->batcher.Close();
    delete batcher;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSubmit(InfiniOpsHandle handle,
                                               InfiniOpsBatcher batcher,
                                               const char* const* names,
                                               const InfiniOpsTensor* inputs,
                                               size_t count, double timeout_ms,
                                               InfiniOpsTicket* ticket) {
  return GuardOn(handle, [&] {
    Submit(handle, batcher, names, inputs, count,
           {FromMilliseconds("timeout_ms", timeout_ms)}, &INFINI_DEREF(ticket));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSubmitWithCallback(
    InfiniOpsHandle handle, InfiniOpsBatcher batcher, const char* const* names,
    const InfiniOpsTensor* inputs, size_t count, double timeout_ms,
    InfiniOpsCallback callback, void* context, InfiniOpsTicket* ticket) {
  return GuardOn(handle, [&] {
    if (callback == nullptr) ThrowInvalid("callback is NULL");
    const auto on_end = [callback, context](const Ticket& ended) {
      InfiniOpsTicketPrivate lent{ended};
      callback(&lent, context);
    };
    Submit(handle, batcher, names, inputs, count,
           {FromMilliseconds("timeout_ms", timeout_ms), on_end}, ticket);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyTicket(InfiniOpsTicket ticket) {
  return Destroy(ticket);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsWaitForTicket(
    InfiniOpsTicket ticket, double limit_ms, InfiniOpsTicketState* state) {
  return Guard([&] {
    InfiniOpsTicketState& result = INFINI_DEREF(state);
    INFINI_DEREF(ticket).ticket.Wait(FromMilliseconds("limit_ms", limit_ms));
    result = static_cast<InfiniOpsTicketState>(ticket->ticket.state());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsCancelTicket(InfiniOpsTicket ticket,
                                                     bool* cancelled) {
  return Guard([&] {
    const bool did = INFINI_DEREF(ticket).ticket.Cancel();
    if (cancelled != nullptr) *cancelled = did;
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsReadTicketOutput(InfiniOpsHandle handle, InfiniOpsTicket ticket,
                          const char* name, InfiniOpsTensor destination) {
  return GuardOn(handle, [&] {
    const Tensor& view = ViewOf("destination", destination);
    const OwnedTensor output =
        INFINI_DEREF(ticket).ticket.Output(&INFINI_DEREF(name));
    graph::RequireRoomFor(name, output.shape(), output.dtype(), output.device(),
                          view);
    graph::Deliver(HandleOf(handle), output, view);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTicketOutput(
    InfiniOpsTicket ticket, const char* name, InfiniOpsTensor* output) {
  return Guard([&] {
    InfiniOpsTensor& result = INFINI_DEREF(output);
    const OwnedTensor view =
        INFINI_DEREF(ticket).ticket.Output(&INFINI_DEREF(name));
    result = NewTensor(view, view.footprint().bytes());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetBatcherStatistic(
    InfiniOpsBatcher batcher, InfiniOpsStatistic which, double* value) {
  return Guard([&] {
    INFINI_DEREF(value) =
        Pick(INFINI_DEREF(batcher).batcher.statistics(), which);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetBatchSizeCount(
    InfiniOpsBatcher batcher, size_t rows, size_t* count) {
  return Guard([&] {
    INFINI_DEREF(count) =
        INFINI_DEREF(batcher).batcher.statistics().batch_sizes[rows];
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
