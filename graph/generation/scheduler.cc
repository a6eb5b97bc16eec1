#include "graph/generation/scheduler.h"

#include <iterator>
#include <new>
#include <utility>

namespace infini::ops::generation {
namespace {

// `visit` may move its sequence to another list.
template <typename Visit>
void ForEach(Sequences& sequences, const Visit& visit) {
  for (auto next = sequences.begin(); next != sequences.end();) visit(**next++);
}

bool IsStopToken(const Sequence& sequence, TokenId token) {
  const auto& stops = sequence.options.stop_tokens;
  return stops && std::ranges::find(*stops, token) != stops->end();
}

}  // namespace

Scheduler::Scheduler(const Options& options, PagePool::Grow grow)
    : options_(options), pool_(options.pages, std::move(grow)) {}

EngineStatistics Scheduler::statistics() const {
  EngineStatistics statistics = counts_;
  statistics.running = running_.size();
  statistics.waiting = waiting_.size();
  statistics.pages_total = options_.pages.max_pages;
  statistics.pages_used = pool_.used();
  statistics.pages_cached = pool_.idle();
  statistics.prefix_evictions = pool_.evictions();
  return statistics;
}

void Scheduler::Add(std::shared_ptr<Sequence> sequence) {
  Sequence& added = *sequence;
  added.place = waiting_.insert(waiting_.end(), std::move(sequence));
  added.list = &waiting_;
  next_deadline_ = std::min(next_deadline_, added.deadline);
  if (added.tokens.size() == added.max_length())
    End(added, FinishReason::kLength);
}

bool Scheduler::End(Sequence& sequence, FinishReason reason) noexcept {
  if (sequence.has_ended()) return false;
  sequence.finish = reason;
  ++counts_.finished[static_cast<std::size_t>(reason)];
  if (!sequence.in_step) Retire(sequence);
  return true;
}

void Scheduler::EndAll(FinishReason reason,
                       const std::exception_ptr& error) noexcept {
  for (Sequences* sequences : {&running_, &waiting_}) {
    ForEach(*sequences, [&](Sequence& sequence) {
      if (End(sequence, reason)) sequence.error = error;
    });
  }
}

std::span<StepEntry> Scheduler::Plan(Time now) noexcept {
  step_.clear();
  patience_ends_ = kNever;
  try {
    Expire(now);
    GiveRunningTheirPages();
    // A token for each decode, and then prompts fill the budget, oldest first.
    for (const auto& sequence : running_) {
      if (sequence->uncached() == 1) Schedule(*sequence, 1);
    }
    const std::size_t tokens = options_.step_tokens;
    std::size_t budget = tokens - std::min(step_.size(), tokens / 2);
    for (const auto& sequence : running_) {
      if (sequence->uncached() > 1) budget -= Schedule(*sequence, budget);
    }
    StartWaiting(now, budget);
  } catch (...) {
    step_.clear();
    EndAll(FinishReason::kError, std::current_exception());
  }
  for (const StepEntry& entry : step_) entry.sequence->in_step = true;
  return step_;
}

void Scheduler::Commit(Time now) noexcept {
  ++counts_.steps;
  for (StepEntry& entry : step_) {
    Sequence& sequence = *entry.sequence;
    sequence.in_step = false;
    sequence.error = std::exchange(entry.error, nullptr);
    if (sequence.has_ended()) {
      Retire(sequence);
    } else if (sequence.error) {
      End(sequence, FinishReason::kError);
    } else {
      try {
        Advance(entry, now);
      } catch (...) {
        Fail(sequence, std::current_exception());
      }
    }
  }
}

void Scheduler::ForgetAll() noexcept {
  // The step's results may be half written, so they cannot even be destroyed.
  std::construct_at(&step_);
  for (Sequences* sequences : {&running_, &waiting_, &ended_}) {
    for (const auto& sequence : *sequences) {
      pool_.Release(sequence->pages);
      sequence->in_step = false;
      sequence->list = nullptr;
    }
    sequences->clear();
  }
}

void Scheduler::Move(Sequence& sequence, Sequences& to,
                     bool to_front) noexcept {
  to.splice(to_front ? to.begin() : to.end(), *sequence.list, sequence.place);
  sequence.list = &to;
}

void Scheduler::Retire(Sequence& sequence) noexcept {
  pool_.Release(sequence.pages);
  if (sequence.list != nullptr) Move(sequence, ended_);
}

void Scheduler::Fail(Sequence& sequence, std::exception_ptr error) noexcept {
  sequence.error = std::move(error);
  End(sequence, FinishReason::kError);
}

void Scheduler::Expire(Time now) {
  if (now < next_deadline_) return;
  next_deadline_ = kNever;
  for (Sequences* sequences : {&running_, &waiting_}) {
    ForEach(*sequences, [&](Sequence& sequence) {
      if (now >= sequence.deadline) {
        End(sequence, FinishReason::kTimeout);
      } else {
        next_deadline_ = std::min(next_deadline_, sequence.deadline);
      }
    });
  }
}

void Scheduler::GiveRunningTheirPages() {
  for (auto next = running_.begin(); next != running_.end();) {
    Sequence& sequence = **next;
    if (pool_.PagesFor(sequence.tokens.size()) == sequence.pages.size() ||
        pool_.Take(1, 0, sequence.pages)) {
      ++next;
      continue;
    }
    const bool is_newest = std::next(next) == running_.end();
    Preempt(*running_.back());
    if (is_newest) return;
  }
}

void Scheduler::Preempt(Sequence& sequence) {
  pool_.Release(sequence.pages);
  Move(sequence, waiting_, true);
  ++counts_.preemptions;
}

bool Scheduler::PreemptStalled(Time now) {
  for (const auto& sequence : running_) {
    if (!sequence->awaits_mask()) continue;
    const Time limit = After(sequence->last_token_at, kMaskPatience);
    if (now >= limit) {
      Preempt(*sequence);
      return true;
    }
    patience_ends_ = std::min(patience_ends_, limit);
  }
  return false;
}

bool Scheduler::Start(Sequence& sequence) {
  if (running_.size() == options_.max_batch) return false;
  // The last token is always fed in, since its logits are not kept.
  const std::size_t length = sequence.tokens.size();
  pool_.Match({sequence.tokens.data(), length - 1}, sequence.pages);
  const std::size_t matched = sequence.pages.size();
  // Without a page left for each that may grow, it would soon be pre-empted.
  const std::size_t spare = std::ranges::count_if(running_, [&](auto& other) {
    return other->pages.size() < pool_.PagesFor(other->max_length() - 1);
  });
  if (!pool_.Take(pool_.PagesFor(length) - matched, spare, sequence.pages)) {
    pool_.Release(sequence.pages);
    return false;
  }
  sequence.cached = matched * options_.pages.page_size;
  Move(sequence, running_);
  if (std::exchange(sequence.has_started, true)) return true;

  sequence.found_in_cache = sequence.cached;
  counts_.prompt_tokens += length;
  counts_.cached_tokens += sequence.cached;
  counts_.prefix_hits += matched;
  counts_.prefix_misses += (length - 1) / options_.pages.page_size - matched;
  return true;
}

// One starts only when the step has room for some of its tokens. By then the
// prefix cache has most of the prompts before it, which it may share.
void Scheduler::StartWaiting(Time now, std::size_t budget) {
  for (auto next = waiting_.begin(); next != waiting_.end() && budget > 0;) {
    Sequence& sequence = **next++;
    if (sequence.awaits_mask()) continue;
    bool has_started = Start(sequence);
    while (!has_started && PreemptStalled(now)) has_started = Start(sequence);
    if (has_started) {
      budget -= Schedule(sequence, budget);
    } else if (running_.empty()) {  // The cache could not grow.
      Fail(sequence, std::make_exception_ptr(std::bad_alloc()));
    } else {
      return;
    }
  }
}

std::size_t Scheduler::Schedule(Sequence& sequence, std::size_t budget) {
  if (budget == 0 || sequence.awaits_mask()) return 0;
  const std::size_t count = std::min(sequence.uncached(), budget);
  step_.push_back({&sequence, count, count == sequence.uncached()});
  return count;
}

void Scheduler::Advance(StepEntry& entry, Time now) {
  Sequence& sequence = *entry.sequence;
  const std::size_t page_size = options_.pages.page_size;
  const std::size_t first_page = sequence.cached / page_size;
  sequence.cached += entry.count;
  for (std::size_t i = first_page; i < sequence.cached / page_size; ++i)
    pool_.Index(sequence.tokens, i, sequence.pages);
  if (!entry.chooses) return;

  if (sequence.options.logprobs)
    sequence.logprobs.push_back(std::move(entry.logprobs));
  if (HasPenalties(sequence.options.sampling))
    ++sequence.times_generated[entry.token];
  sequence.tokens.push_back(entry.token);
  sequence.mask.clear();
  sequence.last_token_at = now;
  ++counts_.generated_tokens;
  if (IsStopToken(sequence, entry.token)) {
    End(sequence, FinishReason::kStop);
  } else if (sequence.tokens.size() == sequence.max_length()) {
    End(sequence, FinishReason::kLength);
  }
}

}  // namespace infini::ops::generation
