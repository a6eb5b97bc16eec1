#include "graph/generation/service.h"

#include <algorithm>
#include <utility>

#include "eager/core/throw.h"

namespace infini::ops::generation {

Service::Service(const Graph& step, const EngineOptions& options)
    : stepper_(step, options),
      scheduler_(stepper_.limits(),
                 [this](std::size_t pages) { return stepper_.Grow(pages); }) {}

Service::~Service() {
  // It is joined unless a callback destroyed the engine.
  if (thread_.joinable()) thread_.detach();
}

EngineStatistics Service::statistics() {
  const Lock lock = Enter();
  EngineStatistics statistics = scheduler_.statistics();
  statistics.submitted = submitted_;
  statistics.refused = refused_;
  return statistics;
}

void Service::Submit(const std::shared_ptr<Sequence>& sequence) {
  const Lock lock = Enter();
  if (closed_) ThrowInvalid("the engine is closed");
  if (scheduler_.waiting() >= sequence->options.max_waiting) {
    ++refused_;
    throw RequestError(RequestError::Reason::kQueueFull,
                       ToText("the engine's queue is full: ",
                              scheduler_.waiting(), " requests are waiting"));
  }
  Add(sequence);
  ++submitted_;
}

Service::Lock Service::LockFor(const std::shared_ptr<Sequence>& sequence) {
  Lock lock = Enter();
  if (sequence->list != nullptr || sequence->has_ended()) return lock;
  Add(sequence);
  if (closed_) scheduler_.End(*sequence, FinishReason::kCancelled);
  return lock;
}

bool Service::Wait(const std::shared_ptr<Sequence>& sequence,
                   std::size_t tokens, Duration limit) {
  Waiter waiter{sequence.get(), tokens};
  Lock lock = LockFor(sequence);
  if (IsDone(waiter) || limit <= Duration::zero()) return IsDone(waiter);
  if (stepping_ == std::this_thread::get_id())
    ThrowUnsupported(
        "a callback or a custom operator cannot wait for its own engine, which "
        "would deadlock; give that request a callback instead");
  return RunUntil(lock, waiter, After(Clock::now(), limit));
}

void Service::Allow(const std::shared_ptr<Sequence>& sequence,
                    Span<std::uint32_t> mask) {
  const Lock lock = LockFor(sequence);
  if (sequence->has_ended()) return;
  if (!sequence->awaits_mask())
    ThrowInvalid(
        "the request has a mask for its next token already; give it one more "
        "after each token");
  sequence->mask.assign(mask.begin(), mask.end());
  NoteChange();
}

bool Service::Cancel(Sequence& sequence) {
  const Lock lock = Enter();
  if (!scheduler_.End(sequence, FinishReason::kCancelled)) return false;
  // No step may follow, to take it from there.
  if (!sequence.options.background && !IsStepping() && sequence.list != nullptr)
    std::exchange(sequence.list, nullptr)->erase(sequence.place);
  NoteChange();
  return true;
}

void Service::Close() {
  Waiter waiter;
  Lock lock = Enter();
  closed_ = true;
  scheduler_.EndAll(FinishReason::kCancelled);
  NoteChange();
  if (stepping_ == std::this_thread::get_id()) return;
  RunUntil(lock, waiter, kNever);
  std::thread thread = std::move(thread_);
  lock.unlock();
  if (thread.joinable()) thread.join();
}

// A forked child has none of the other threads, nor the step that one was in.
Service::Lock Service::Enter() {
  Lock lock(mutex_);
  if (std::exchange(fork_count_, rt::ForkCount()) == rt::ForkCount())
    return lock;
  waiters_ = nullptr;
  stepping_ = {};
  in_background_ = 0;
  std::construct_at(&thread_);
  thread_waits_ = false;
  scheduler_.ForgetAll();
  return lock;
}

void Service::Add(const std::shared_ptr<Sequence>& sequence) {
  const bool background = sequence->options.background;
  if (background && !thread_waits_) StartThread();
  scheduler_.Add(sequence);
  in_background_ += background ? 1 : 0;
  NoteChange();
}

void Service::StartThread() {
  if (thread_.joinable())
    thread_.join();  // It has let go of the lock for good.
  thread_ = std::thread([this, keep = shared_from_this()] {
    Waiter waiter;
    Lock lock(mutex_);
    RunUntil(lock, waiter, kNever);
    thread_waits_ = false;
  });
  thread_waits_ = true;
}

bool Service::IsDone(const Waiter& waiter) const {
  if (waiter.sequence == nullptr) return in_background_ == 0;
  return waiter.sequence->has_ended() ||
         waiter.sequence->new_count() >= waiter.tokens;
}

bool Service::RunUntil(Lock& lock, Waiter& waiter, Time limit) noexcept {
  waiter.next = std::exchange(waiters_, &waiter);
  for (Time now = Clock::now(); !IsDone(waiter) && now < limit;
       now = Clock::now()) {
    if (IsStepping()) {
      waiter.wake.wait_until(lock, limit);
    } else if (now < next_plan_) {
      waiter.wake.wait_until(lock, std::min(limit, next_plan_));
    } else {
      Step(lock, now);
    }
  }
  Waiter** link = &waiters_;
  while (*link != nullptr && *link != &waiter) link = &(*link)->next;
  if (*link != nullptr) *link = waiter.next;
  WakeWaiters();
  return IsDone(waiter);
}

void Service::Step(Lock& lock, Time now) noexcept {
  stepping_ = std::this_thread::get_id();
  const std::span<StepEntry> entries = scheduler_.Plan(now);
  if (entries.empty()) {
    next_plan_ = scheduler_.NextPlan();
  } else {
    if (!scheduler_.ended().empty()) WakeWaiters();
    lock.unlock();
    stepper_.Run(entries);
    lock.lock();
    scheduler_.Commit(Clock::now());
  }
  Report(lock, entries);
  // While this thread still counts as stepping, none is woken to take over.
  WakeWaiters();
  stepping_ = {};
}

// Only the stepping thread calls back, so a request's calls are in order.
void Service::Report(Lock& lock, std::span<const StepEntry> entries) noexcept {
  Sequences ended;
  ended.swap(scheduler_.ended());
  for (const auto& sequence : ended) sequence->list = nullptr;
  for (const StepEntry& entry : entries) {
    const Sequence& sequence = *entry.sequence;
    if (!entry.chooses || !sequence.options.on_update || sequence.has_ended())
      continue;
    const std::shared_ptr<Sequence> owner = *sequence.place;
    lock.unlock();
    Call(owner, FinishReason::kNone);
    lock.lock();
  }
  if (ended.empty()) return;

  std::size_t in_background = 0;
  lock.unlock();
  for (const auto& sequence : ended) {
    in_background += sequence->options.background ? 1 : 0;
    if (!sequence->options.on_update) continue;
    Call(sequence, sequence->finish);
    sequence->options.on_update = nullptr;
  }
  ended.clear();  // What they own is not freed under the lock.
  lock.lock();
  in_background_ -= in_background;
}

void Service::Call(const std::shared_ptr<Sequence>& sequence,
                   FinishReason reason) noexcept {
  const std::size_t count = sequence->new_count();
  const std::size_t first = std::exchange(sequence->reported, count);
  try {
    sequence->options.on_update(
        Generation(shared_from_this(), sequence),
        {sequence->tokens.data() + sequence->prompt_length + first,
         count - first},
        reason);
  } catch (...) {  // NOLINT(bugprone-empty-catch): no caller to report to.
  }
}

// Those that are done, and one to run the steps if none does.
void Service::WakeWaiters() noexcept {
  bool has_stepper = IsStepping();
  for (Waiter* waiter = waiters_; waiter != nullptr; waiter = waiter->next) {
    if (IsDone(*waiter) || !std::exchange(has_stepper, true))
      waiter->wake.notify_one();
  }
}

void Service::NoteChange() noexcept {
  next_plan_ = Time::min();
  WakeWaiters();
}

}  // namespace infini::ops::generation
