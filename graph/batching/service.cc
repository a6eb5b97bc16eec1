#include "graph/batching/service.h"

#include <algorithm>
#include <new>
#include <utility>

#include "eager/core/throw.h"
#include "graph/batching/streams.h"
#include "infini/rt/fork.h"

namespace infini::ops::batching {
namespace {

using State = Ticket::State;

thread_local const Service* served = nullptr;

Request& AsRequest(const std::shared_ptr<Queued>& queued) {
  return static_cast<Request&>(*queued);
}

// The lock is held for less time than it takes to sleep and be woken.
std::unique_lock<std::mutex> SpinThenLock(std::mutex& mutex) {
  constexpr std::chrono::microseconds kSpinTime(20);
  std::unique_lock lock(mutex, std::try_to_lock);
  if (lock) return lock;
  const Time limit = Clock::now() + kSpinTime;
  while (!lock && Clock::now() < limit) static_cast<void>(lock.try_lock());
  if (!lock) lock.lock();
  return lock;
}

}  // namespace

void Service::Sleeper::SleepUntil(Lock& lock, Time time) {
  wakes_at = time;
  wake.wait_until(lock, time);
  wakes_at = Time::min();
}

bool Service::Sleeper::NeedsWakingFor(Time time) {
  if (time >= wakes_at) return false;
  wakes_at = Time::min();
  return true;
}

std::shared_ptr<Service> Service::Start(const BatcherOptions& options) {
  auto service = std::make_shared<Service>(options);
  service->worker_.thread = service->Launch(&Service::Work);
  return service;
}

Service::Service(const BatcherOptions& options)
    : options_(options), fork_count_(rt::ForkCount()), policy_(options) {
  if (options.max_batch == 0)
    ThrowInvalid("max_batch must be at least 1, not 0");
  if (options.max_queue == 0)
    ThrowInvalid("max_queue must be at least 1, not 0");
  if (options.max_delay < Duration::zero())
    ThrowInvalid("max_delay must not be negative, but is ",
                 options.max_delay.count(), " ns");
}

Service::~Service() {
  // They are joined unless a callback destroyed the batcher.
  for (Sleeper* sleeper : {&worker_, &timer_}) {
    if (sleeper->thread.joinable()) sleeper->thread.detach();
  }
}

BatcherStatistics Service::statistics() const {
  RequireThisProcess();
  const Lock lock(mutex_);
  BatcherStatistics statistics = statistics_;
  statistics.waiting = policy_.size();
  return statistics;
}

void Service::Submit(const std::shared_ptr<Request>& request,
                     Duration timeout) {
  request->arrival = Clock::now();
  request->deadline = After(request->arrival, timeout);
  Lock lock = SpinThenLock(mutex_);
  if (stopped_) ThrowInvalid("the batcher is closed");
  if (policy_.full()) {
    ++statistics_.refused;
    lock.unlock();
    throw RequestError(RequestError::Reason::kQueueFull,
                       ToText("the batcher's queue is full: ",
                              options_.max_queue, " requests are waiting"));
  }
  if (request->deadline != kNever && !timer_.thread.joinable())
    timer_.thread = Launch(&Service::WatchDeadlines);
  const Time due = policy_.Add(request);
  const bool wakes_worker = request->background && worker_.NeedsWakingFor(due);
  const bool wakes_timer = timer_.NeedsWakingFor(request->deadline);
  ++statistics_.submitted;
  lock.unlock();
  if (wakes_worker) worker_.wake.notify_one();
  if (wakes_timer) timer_.wake.notify_one();
}

bool Service::Cancel(Request& request) {
  if (IsInherited()) return false;
  Lock lock(mutex_);
  std::shared_ptr<Queued> removed = policy_.Remove(request);
  if (removed == nullptr) return false;
  ++statistics_.cancelled;
  lock.unlock();
  End(std::move(removed), State::kCancelled);
  return true;
}

void Service::RunNextBatch() {
  Lock lock = SpinThenLock(mutex_);
  if (has_batch_running_) return;
  const Service* const outer = std::exchange(served, this);
  try {
    const Time now = Clock::now();
    if (!EndExpired(lock, now)) RunDueBatch(lock, now);
  } catch (const std::bad_alloc&) {
    ShedOldest(lock);
  }
  served = outer;
  if (worker_.NeedsWakingFor(policy_.NextBatch()) || stopped_)
    worker_.wake.notify_one();
}

void Service::Stop() {
  if (IsInherited()) return;
  const Lock lock(mutex_);
  stopped_ = true;
  policy_.StopDelaying();
  worker_.wake.notify_one();
}

void Service::Join() {
  if (IsInherited() || IsOwnThread()) return;
  const Lock lock(join_mutex_);
  for (Sleeper* sleeper : {&worker_, &timer_}) {
    if (sleeper->thread.joinable()) sleeper->thread.join();
  }
}

bool Service::IsOwnThread() const { return served == this; }

bool Service::IsInherited() const { return fork_count_ != rt::ForkCount(); }

void Service::RequireThisProcess() const {
  if (IsInherited())
    ThrowInvalid(
        "this batcher belongs to the parent process; make one after forking");
}

std::thread Service::Launch(void (Service::*step)(Lock& lock)) {
  return std::thread([this, step, keep = shared_from_this()] {
    served = this;
    Lock lock(mutex_);
    while (!stopped_ || policy_.size() > 0 || has_batch_running_) {
      try {
        (this->*step)(lock);
      } catch (const std::bad_alloc&) {
        ShedOldest(lock);
      }
    }
    worker_.wake.notify_one();
    timer_.wake.notify_one();
  });
}

void Service::Work(Lock& lock) {
  const Time now = Clock::now();
  if (has_batch_running_) return worker_.SleepUntil(lock, kNever);
  if (EndExpired(lock, now) || RunDueBatch(lock, now)) return;
  // Under load it looks again before a new request could be due, which spares
  // the first of each batch the cost of waking it.
  const Time soon = After(last_start_, options_.max_delay);
  worker_.SleepUntil(lock,
                     std::min(policy_.NextBatch(), soon > now ? soon : kNever));
}

bool Service::RunDueBatch(Lock& lock, Time now) {
  Policy::Requests batch = policy_.TakeBatch(now);
  if (batch.empty()) return false;
  has_batch_running_ = true;
  last_start_ = now;
  statistics_.started += batch.size();
  for (const auto& request : batch) {
    AsRequest(request).state = State::kRunning;
    const Duration waited = now - request->arrival;
    statistics_.total_queue_time += waited;
    statistics_.max_queue_time = std::max(statistics_.max_queue_time, waited);
  }
  lock.unlock();
  RunOrHalve(batch, false);
  batch.clear();  // What the requests own is not freed under the lock.
  lock = SpinThenLock(mutex_);
  has_batch_running_ = false;
  return true;
}

void Service::WatchDeadlines(Lock& lock) {
  if (!EndExpired(lock, Clock::now()))
    timer_.SleepUntil(lock, policy_.NextExpiry());
}

bool Service::EndExpired(Lock& lock, Time now) {
  Policy::Requests expired = policy_.TakeExpired(now);
  if (expired.empty()) return false;
  statistics_.timed_out += expired.size();
  lock.unlock();
  for (auto& request : expired) End(std::move(request), State::kTimedOut);
  lock.lock();
  return true;
}

void Service::ShedOldest(Lock& lock) {
  std::shared_ptr<Queued> request = policy_.RemoveOldest();
  if (request == nullptr) return;
  ++statistics_.failed;
  AsRequest(request).error = std::current_exception();
  lock.unlock();
  End(std::move(request), State::kFailed);
  lock.lock();
}

void Service::RunOrHalve(Requests requests, bool is_rerun) {
  std::exception_ptr error;
  bool has_run = false;
  try {
    const Batch batch(requests);
    has_run = batch.CanRunAsOne();
    if (has_run) Run(batch, is_rerun);
  } catch (...) {
    error = std::current_exception();
  }
  if ((error || !has_run) && requests.size() > 1) {
    // The error does not say which request caused it, so bisect.
    is_rerun |= has_run;
    RunOrHalve(requests.first(requests.size() / 2), is_rerun);
    RunOrHalve(requests.subspan(requests.size() / 2), is_rerun);
    return;
  }
  {
    const Lock lock = SpinThenLock(mutex_);
    (error ? statistics_.failed : statistics_.succeeded) += requests.size();
  }
  for (const auto& request : requests) {
    if (error) {
      AsRequest(request).batch_outputs.reset();
      AsRequest(request).error = error;
    }
    End(request, error ? State::kFailed : State::kSucceeded);
  }
}

void Service::Run(const Batch& batch, bool is_rerun) {
  const std::size_t elements = batch.CountElements();
  const std::size_t padded_elements = batch.CountPaddedElements();
  const RunnerCounts before = batch.runner().counts();
  std::exception_ptr error;
  try {
    batch.Run(ThreadStream(batch.runner().device()));
  } catch (...) {
    error = std::current_exception();
  }
  const RunnerCounts after = batch.runner().counts();

  const Lock lock = SpinThenLock(mutex_);
  if (is_rerun) {
    ++statistics_.reruns;
  } else {
    ++statistics_.batch_sizes[batch.rows()];
    ++statistics_.batches;
    statistics_.elements += elements;
    statistics_.filler_elements += padded_elements - elements;
  }
  statistics_.cache_hits += after.hits - before.hits;
  statistics_.cache_misses += after.misses - before.misses;
  statistics_.cache_evictions += after.evictions - before.evictions;
  if (error) std::rethrow_exception(error);
}

}  // namespace infini::ops::batching
