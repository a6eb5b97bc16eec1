// Dynamic batching in C: requests from many threads are concatenated along axis
// 0 and run as one. Times are in milliseconds, and INFINITY is no limit.
#ifndef INFINI_C_BATCHER_H_
#define INFINI_C_BATCHER_H_

#include "infini/c_runner.h"
#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// NOLINTBEGIN(modernize-*): this is C.
typedef struct InfiniOpsBatcherPrivate* InfiniOpsBatcher;
typedef struct InfiniOpsBatcherOptionsPrivate* InfiniOpsBatcherOptions;
typedef struct InfiniOpsTicketPrivate* InfiniOpsTicket;

// A request ends exactly once, in one of the last four.
typedef enum InfiniOpsTicketState INFINI_OPS_ENUM_BASE {
  INFINI_OPS_TICKET_STATE_WAITING = 0,
  INFINI_OPS_TICKET_STATE_RUNNING = 1,
  INFINI_OPS_TICKET_STATE_SUCCEEDED = 2,
  INFINI_OPS_TICKET_STATE_FAILED = 3,
  INFINI_OPS_TICKET_STATE_TIMED_OUT = 4,
  INFINI_OPS_TICKET_STATE_CANCELLED = 5,
} InfiniOpsTicketState;

typedef enum InfiniOpsStatistic INFINI_OPS_ENUM_BASE {
  // Requests. All but the refused ones, which met a full queue, are submitted.
  INFINI_OPS_STATISTIC_SUBMITTED = 0,
  INFINI_OPS_STATISTIC_REFUSED = 1,
  INFINI_OPS_STATISTIC_WAITING = 2,
  INFINI_OPS_STATISTIC_STARTED = 3,
  INFINI_OPS_STATISTIC_SUCCEEDED = 4,
  INFINI_OPS_STATISTIC_FAILED = 5,
  INFINI_OPS_STATISTIC_TIMED_OUT = 6,
  INFINI_OPS_STATISTIC_CANCELLED = 7,
  INFINI_OPS_STATISTIC_BATCHES = 8,
  // Runs of a part of a batch that had failed.
  INFINI_OPS_STATISTIC_RERUNS = 9,
  // The fraction of padding in the inputs that were run, from 0 to 1.
  INFINI_OPS_STATISTIC_PADDING_WASTE = 10,
  // From submission to start, of the requests that started.
  INFINI_OPS_STATISTIC_TOTAL_QUEUE_MS = 11,
  INFINI_OPS_STATISTIC_MAX_QUEUE_MS = 12,
  // What the runner counted while batches ran.
  INFINI_OPS_STATISTIC_CACHE_HITS = 13,
  INFINI_OPS_STATISTIC_CACHE_MISSES = 14,
  INFINI_OPS_STATISTIC_CACHE_EVICTIONS = 15,
} InfiniOpsStatistic;

// Called once, after a request has ended, on a thread of the batcher or on the
// one that cancelled. `ticket` lasts until it returns, and must not be
// destroyed. It may submit, cancel, close and destroy the batcher, but not wait
// for another request.
typedef void (*InfiniOpsCallback)(InfiniOpsTicket ticket, void* context);
// NOLINTEND(modernize-*)

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateBatcherOptions(InfiniOpsBatcherOptions* options);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyBatcherOptions(InfiniOpsBatcherOptions options);
// A batch is dispatched once it has `rows`, 32 by default, or its oldest
// request has waited for `delay_ms`, 2 by default.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsMaxBatch(
    InfiniOpsBatcherOptions options, size_t rows);
INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsMaxDelay(
    InfiniOpsBatcherOptions options, double delay_ms);
// How many requests may wait, 1024 by default.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsMaxQueue(
    InfiniOpsBatcherOptions options, size_t requests);
// Has the batcher fill `input`, a vector of int32 or int64, with each row's
// true size along `extent`. Requests leave that input out.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsLengths(
    InfiniOpsBatcherOptions options, const char* input, const char* extent);
// Ragged joining: each request is one sequence, and a batch lays them end to
// end. The batcher fills `input`, a vector of n + 1 int32, with the row at
// which each of up to n begins, and then with the number of rows. The caller
// declares that the graph keeps those sequences apart. It excludes lengths.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetBatcherOptionsStarts(
    InfiniOpsBatcherOptions options, const char* input);

// `options` may be NULL, and `runner` may be destroyed afterwards. Rejects a
// runner that reduces over the batch, or has an input without the batch on axis
// 0, or one that it writes. A batcher is thread-safe. In a forked child it
// takes no requests, and can only be closed and destroyed.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateBatcher(InfiniOpsRunner runner, InfiniOpsBatcherOptions options,
                       InfiniOpsBatcher* batcher);
// Rejects new requests, and runs the queued ones without further delay.
INFINI_OPS_API InfiniOpsStatus infiniOpsStopBatcher(InfiniOpsBatcher batcher);
// Stops, and waits until all requests have ended and their callbacks have
// returned. In a callback on one of the batcher's threads, it only stops.
INFINI_OPS_API InfiniOpsStatus infiniOpsCloseBatcher(InfiniOpsBatcher batcher);
// Closes it first.
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyBatcher(InfiniOpsBatcher batcher);

// Copies the inputs at once, from the host or from the handle's stream. They
// are passed as to infiniOpsRun. `timeout_ms` is how long the request may wait
// to start. Gives QUEUE_FULL if there is no room.
INFINI_OPS_API InfiniOpsStatus infiniOpsSubmit(InfiniOpsHandle handle,
                                               InfiniOpsBatcher batcher,
                                               const char* const* names,
                                               const InfiniOpsTensor* inputs,
                                               size_t count, double timeout_ms,
                                               InfiniOpsTicket* ticket);
// Here `ticket` may be NULL. If this fails, the callback is never called; if
// not, it may be called before this returns.
INFINI_OPS_API InfiniOpsStatus infiniOpsSubmitWithCallback(
    InfiniOpsHandle handle, InfiniOpsBatcher batcher, const char* const* names,
    const InfiniOpsTensor* inputs, size_t count, double timeout_ms,
    InfiniOpsCallback callback, void* context, InfiniOpsTicket* ticket);

// A ticket may outlive its batcher. Destroying it does not cancel the request.
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyTicket(InfiniOpsTicket ticket);
// Gives the state once the request has ended or `limit_ms`, which may be 0, is
// up.
INFINI_OPS_API InfiniOpsStatus infiniOpsWaitForTicket(
    InfiniOpsTicket ticket, double limit_ms, InfiniOpsTicketState* state);
// Ends a request that is still waiting. `cancelled`, if not NULL, says whether
// this call did.
INFINI_OPS_API InfiniOpsStatus infiniOpsCancelTicket(InfiniOpsTicket ticket,
                                                     bool* cancelled);

// Both wait. If the request did not succeed they give TIMED_OUT, CANCELLED or
// the status of its failure, with its message.
//
// Copies an output to a tensor of its shape, on the handle's stream.
INFINI_OPS_API InfiniOpsStatus
infiniOpsReadTicketOutput(InfiniOpsHandle handle, InfiniOpsTicket ticket,
                          const char* name, InfiniOpsTensor destination);
// A new tensor on the output's memory, which it keeps alive. It may have
// strides.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTicketOutput(
    InfiniOpsTicket ticket, const char* name, InfiniOpsTensor* output);

INFINI_OPS_API InfiniOpsStatus infiniOpsGetBatcherStatistic(
    InfiniOpsBatcher batcher, InfiniOpsStatistic which, double* value);
// How many batches had this many rows.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetBatchSizeCount(
    InfiniOpsBatcher batcher, size_t rows, size_t* count);

INFINI_OPS_END_C

#endif  // INFINI_C_BATCHER_H_
