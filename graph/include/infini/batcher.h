// Requests from many threads, joined along axis 0 and run as one.
//
//   Endpoint model(runner);
//   Batcher batcher;
//   Ticket ticket = batcher.Submit({}, model, {&x, 1});  // On any thread.
//   OwnedTensor y = ticket.Output("y");                  // Waits.
#ifndef INFINI_BATCHER_H_
#define INFINI_BATCHER_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "infini/runner.h"

namespace infini::ops {
namespace batching {

struct Request;
class Service;
class Signature;

}  // namespace batching

using Duration = std::chrono::nanoseconds;
inline constexpr Duration kForever = Duration::max();

// Throws for NaN and negative numbers, and names `argument` in the error.
INFINI_OPS_API Duration FromMilliseconds(const char* argument,
                                         double milliseconds);

// Why a valid request was not run.
class INFINI_OPS_API RequestError : public std::runtime_error {
 public:
  enum class Reason { kQueueFull, kTimedOut, kCancelled };

  RequestError(Reason reason, const std::string& message)
      : std::runtime_error(message), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

// A runner that has been checked for batching. Only requests to one endpoint,
// or to copies of it, are joined.
class INFINI_OPS_API Endpoint {
 public:
  // Inputs that the batcher fills, each with the extent whose true size it gets
  // for every row. Such an input is a vector of int32 or int64.
  using Lengths = std::map<std::string, std::string, std::less<>>;

  // Throws if the runner is not batch-independent, has an input without the
  // batch on axis 0, or writes an input.
  explicit Endpoint(const Runner& runner, const Lengths& lengths = {});

  // Ragged joining: each request is one sequence, and a batch lays them end to
  // end. The batcher fills the input `starts`, a vector of n + 1 int32, with
  // the row at which each of up to n begins, and then with the number of rows.
  // The caller declares that the graph keeps those sequences apart. An output
  // has a row for each input row, or else n rows: one for each request.
  static Endpoint Ragged(const Runner& runner, std::string_view starts);

  const Runner& runner() const;
  // What a request brings: the runner's inputs, but for lengths and starts.
  const std::vector<Port>& inputs() const;

 private:
  friend class Batcher;

  explicit Endpoint(std::shared_ptr<const batching::Signature> signature)
      : signature_(std::move(signature)) {}

  std::shared_ptr<const batching::Signature> signature_;
};

// One request. Copies are the same ticket, and may outlive the batcher.
// Dropping them all does not cancel it. Thread-safe.
class INFINI_OPS_API Ticket {
 public:
  // A request ends exactly once, in one of the last four.
  enum class State {
    kWaiting,
    kRunning,
    kSucceeded,
    kFailed,
    kTimedOut,
    kCancelled
  };

  explicit Ticket(std::shared_ptr<batching::Request> request)
      : request_(std::move(request)) {}

  State state() const;
  // Whether the request has ended, by the time that `limit` is up.
  bool Wait(Duration limit = kForever) const;
  // Ends a request that is still waiting, and says whether this call did.
  bool Cancel() const;

  // Both wait, and throw what kept the request from succeeding. An output is a
  // view of this request's part of the batch's, ready for use on any stream.
  std::vector<OwnedTensor> Outputs() const;
  OwnedTensor Output(std::string_view name) const;

 private:
  std::shared_ptr<batching::Request> request_;
};

struct BatcherOptions {
  // A batch leaves once it has this many rows (a longer ragged request runs
  // alone, and any other is refused),
  std::size_t max_batch = 32;
  // or its oldest request has waited for this long.
  Duration max_delay = std::chrono::milliseconds(2);
  // How many requests may wait.
  std::size_t max_queue = 1024;
};

struct RequestOptions {
  // How long it may wait to start. Once started, it runs to its end.
  Duration timeout = kForever;
  // Called once, after the request has ended, on a thread of the batcher or on
  // the one that cancelled. It may submit, cancel, close and destroy, but not
  // wait for another request. What it throws is dropped.
  std::function<void(const Ticket&)> on_end;
  // If false, the request may not start before its ticket is waited for. That
  // thread then runs the next batch itself, unless one is running, which spares
  // a lone caller two hand-offs. Callbacks may then run on it too.
  bool background = true;
};

struct BatcherStatistics {
  // Requests. All but the refused ones, which met a full queue, are submitted.
  std::size_t submitted = 0;
  std::size_t refused = 0;
  std::size_t waiting = 0;
  std::size_t started = 0;
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t timed_out = 0;
  std::size_t cancelled = 0;

  std::size_t batches = 0;
  // How many batches had each number of rows.
  std::map<std::size_t, std::size_t> batch_sizes;
  // Runs of a part of a batch that had failed.
  std::size_t reruns = 0;

  // Of the inputs: what requests brought, and what padding added on any axis.
  std::size_t elements = 0;
  std::size_t filler_elements = 0;

  // From submission to start, of the requests that started.
  Duration total_queue_time{};
  Duration max_queue_time{};

  // What the runners counted while batches ran.
  std::size_t cache_hits = 0;
  std::size_t cache_misses = 0;
  std::size_t cache_evictions = 0;

  // The share of padding in what was run.
  double padding_waste() const {
    const auto all = static_cast<double>(elements + filler_elements);
    return all == 0 ? 0 : static_cast<double>(filler_elements) / all;
  }
};

// A queue, and a thread that runs batches from it. Thread-safe. In a forked
// child it takes no requests, and can only be closed and destroyed.
class INFINI_OPS_API Batcher {
 public:
  explicit Batcher(const BatcherOptions& options = {});
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  // Closes it.
  ~Batcher();

  // Copies one tensor for each of the endpoint's inputs, from the host or from
  // the handle's stream. If this throws there is no request, and no callback.
  Ticket Submit(const Handle& handle, const Endpoint& endpoint,
                Span<Tensor> inputs, RequestOptions options = {});

  // Rejects new requests, and has those that wait run without further delay.
  void Stop();
  // Stops, and waits until all requests have ended and their callbacks have
  // returned. In a callback on one of the batcher's threads, it only stops.
  void Close();

  BatcherStatistics statistics() const;

 private:
  std::shared_ptr<batching::Service> service_;
};

}  // namespace infini::ops

#endif  // INFINI_BATCHER_H_
