// The engine's scheduler, on a clock that the tests move. Its model keeps each
// token in its slot, and chooses the next from what the sequence's pages hold.
#include "graph/generation/scheduler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <random>
#include <vector>

namespace infini::ops::generation {
namespace {

using namespace std::chrono_literals;
using Counts = std::vector<std::size_t>;
using Tokens = std::vector<TokenId>;

constexpr std::size_t kPage = 4;

// Of all that came before, as keys and values are.
unsigned Mix(unsigned before, TokenId token) {
  return before * 2654435761U + token + 1;
}
TokenId Choose(unsigned mixed) { return static_cast<TokenId>(mixed % 7 % 3); }

Tokens Alone(Tokens tokens, std::size_t length) {
  unsigned mixed = 0;
  for (std::size_t at = 0; tokens.size() < length; ++at) {
    mixed = Mix(mixed, tokens[at]);
    if (at + 1 == tokens.size()) tokens.push_back(Choose(mixed));
  }
  return tokens;
}

class SchedulerTest : public testing::Test {
 protected:
  void Start(std::size_t max_batch, std::size_t step_tokens, std::size_t pages,
             std::size_t max_idle = 100) {
    cache_.clear();
    scheduler_.emplace(
        Scheduler::Options{max_batch, step_tokens, {kPage, pages, max_idle}},
        [this](std::size_t wanted) {
          if (wanted <= memory_pages_) cache_.resize(wanted * kPage);
          return cache_.size() / kPage;
        });
  }

  std::shared_ptr<Sequence> Add(const Tokens& prompt, std::size_t count,
                                Duration timeout = kForever,
                                bool masked = false) {
    auto sequence = std::make_shared<Sequence>(
        prompt, GenerationOptions{.max_new_tokens = count, .masked = masked});
    sequence->deadline = After(now_, timeout);
    scheduler_->Add(sequence);
    return sequence;
  }

  unsigned& SlotOf(const Sequence& sequence, std::size_t at) {
    return cache_.at(sequence.pages.at(at / kPage) * kPage + at % kPage);
  }

  // Gives how many tokens each sequence fed in.
  Counts Step(const std::function<void()>& meanwhile = [] {}) {
    Counts fed;
    for (StepEntry& entry : scheduler_->Plan(now_)) {
      const Sequence& sequence = *entry.sequence;
      unsigned mixed = 0;
      for (std::size_t at = 0; at < sequence.cached + entry.count; ++at) {
        mixed = Mix(mixed, sequence.tokens[at]);
        if (at >= sequence.cached) SlotOf(sequence, at) = mixed;
        EXPECT_EQ(SlotOf(sequence, at), mixed) << "another's page";
      }
      entry.token = Choose(mixed);
      fed.push_back(entry.count);
    }
    meanwhile();
    if (!fed.empty()) scheduler_->Commit(now_);
    return fed;
  }

  std::vector<Counts> Drain() {
    std::vector<Counts> steps;
    for (Counts fed = Step(); !fed.empty(); fed = Step()) steps.push_back(fed);
    return steps;
  }

  EngineStatistics counts() const { return scheduler_->statistics(); }

  std::optional<Scheduler> scheduler_;
  std::vector<unsigned> cache_;
  std::size_t memory_pages_ = SIZE_MAX;
  Time now_ = Time(1000ms);
};

TEST_F(SchedulerTest, LongPromptsGoInChunksBesideDecodes) {
  Start(4, 8, 100);
  Add({1}, 4);
  Add(Tokens(18, 2), 2);
  Add({3, 4}, 2);
  EXPECT_EQ(Drain(),
            (std::vector<Counts>{{1, 7}, {1, 7}, {1, 4, 2}, {1, 1, 1}}));
}

TEST_F(SchedulerTest, ASequenceJoinsAsSoonAsAnotherLeaves) {
  Start(2, 8, 100);
  Add({1}, 3);
  Add({2, 2}, 1);
  Add({3, 3, 3}, 1);
  EXPECT_EQ(Drain(), (std::vector<Counts>{{1, 2}, {1, 3}, {1}}));
}

TEST_F(SchedulerTest, PagesAreTakenAsTheyAreNeeded) {
  Start(2, 8, 100);
  Add({1, 2, 3}, 90);
  Counts used;
  for (int step = 0; step < 7; ++step) {
    Step();
    used.push_back(counts().pages_used);
  }
  EXPECT_EQ(used, (Counts{1, 1, 2, 2, 2, 2, 3}));
}

TEST_F(SchedulerTest, TheNewestIsPreemptedAndResumesFromTheCache) {
  Start(2, 16, 4);
  const auto older = Add({1, 1, 1, 1}, 7);
  const auto newer = Add({2, 2, 2, 2}, 7);
  // The older takes the newer's last page, and leaves its first.
  EXPECT_EQ(Drain(),
            (std::vector<Counts>{
                {4, 4}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1}, {1}, {5}, {1}}));
  EXPECT_EQ(counts().preemptions, 1);
  EXPECT_EQ(older->tokens, Alone({1, 1, 1, 1}, 11));
  EXPECT_EQ(newer->tokens, Alone({2, 2, 2, 2}, 11));
}

TEST_F(SchedulerTest, EqualPromptsShareTheirPages) {
  Start(4, 8, 100);
  const Tokens prompt(17, 1);
  Add(prompt, 5);
  const auto second = Add(prompt, 5);
  for (int step = 0; step < 3; ++step) Step();
  EXPECT_EQ(second->found_in_cache, 16);
  EXPECT_EQ(counts().pages_used, 4 + 2);
  EXPECT_EQ(counts().prefix_hits, 4);
  EXPECT_EQ(counts().prefix_misses, 4);
}

TEST_F(SchedulerTest, TheLeastRecentlyUsedPrefixIsEvictedFromItsEnd) {
  Start(1, 64, 6);
  const auto found = [&](const Tokens& prompt) {
    const auto sequence = Add(prompt, 1);
    Drain();
    return sequence->found_in_cache;
  };
  EXPECT_EQ(found(Tokens(9, 1)), 0);
  EXPECT_EQ(found(Tokens(9, 2)), 0);
  EXPECT_EQ(found(Tokens(9, 1)), 8);
  EXPECT_EQ(found(Tokens(9, 3)), 0);
  EXPECT_EQ(found(Tokens(9, 1)), 8);
  EXPECT_EQ(found(Tokens(9, 2)), 4);
}

TEST_F(SchedulerTest, RequestsTimeOutWaitingOrRunning) {
  Start(1, 8, 100);
  const auto running = Add({1}, 50, 5ms);
  const auto waiting = Add({2}, 50, 2ms);
  Step();
  now_ += 2ms - 1ns;
  Step();
  EXPECT_FALSE(waiting->has_ended());
  now_ += 1ns;
  Step();
  EXPECT_EQ(waiting->finish, FinishReason::kTimeout);
  EXPECT_EQ(scheduler_->NextPlan(), now_ + 3ms);
  now_ += 3ms;
  EXPECT_EQ(Step(), Counts());
  EXPECT_EQ(running->finish, FinishReason::kTimeout);
  EXPECT_EQ(running->new_count(), 3);
}

TEST_F(SchedulerTest, OneThatIsCancelledInAStepKeepsItsPagesUntilItsEnd) {
  Start(1, 8, 100);
  const auto sequence = Add({1}, 5);
  Step([&] {
    EXPECT_TRUE(scheduler_->End(*sequence, FinishReason::kCancelled));
    EXPECT_EQ(counts().pages_used, 1);
  });
  EXPECT_FALSE(scheduler_->End(*sequence, FinishReason::kCancelled));
  EXPECT_EQ(counts().pages_used, 0);
  EXPECT_EQ(sequence->new_count(), 0);
}

TEST_F(SchedulerTest, OneThatWaitsForItsMaskKeepsItsPlaceOnlyForAWhile) {
  Start(1, 8, 100);
  const auto masked = Add({1}, 5, kForever, true);
  EXPECT_EQ(Step(), Counts());
  masked->mask = {1};
  EXPECT_EQ(Step(), Counts{1});
  Add({2, 2}, 1);
  EXPECT_EQ(Step(), Counts());
  EXPECT_EQ(scheduler_->NextPlan(), now_ + Scheduler::kMaskPatience);
  now_ += Scheduler::kMaskPatience;
  EXPECT_EQ(Drain(), std::vector<Counts>{{2}});
  EXPECT_FALSE(masked->has_ended());
}

TEST_F(SchedulerTest, OneThatMemoryCannotHoldFailsAlone) {
  memory_pages_ = 3;
  Start(4, 8, 100);
  const auto first = Add({1}, 10);
  const auto large = Add(Tokens(13, 2), 1);
  const auto last = Add({3}, 10);
  Drain();
  EXPECT_EQ(first->tokens, Alone({1}, 11));
  EXPECT_EQ(last->tokens, Alone({3}, 11));
  ASSERT_EQ(large->finish, FinishReason::kError);
  EXPECT_THROW(std::rethrow_exception(large->error), std::bad_alloc);
}

TEST_F(SchedulerTest, RandomTrafficLosesNoRequestNoTokenAndNoPage) {
  std::mt19937 random(1);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  std::size_t preemptions = 0;
  std::size_t hits = 0;
  for (int round = 0; round < 40; ++round) {
    Start(1 + below(6), 1 + below(20), 10 + below(20), below(3) * 6);
    std::vector<std::shared_ptr<Sequence>> all;
    std::map<const Sequence*, int> endings;
    const auto act = [&] {
      Sequence& any = *all[below(all.size())];
      if (below(12) == 0) scheduler_->End(any, FinishReason::kCancelled);
      for (const auto& each : all) {
        if (each->awaits_mask() && below(4) == 0) each->mask = {1};
      }
    };
    for (int step = 0; all.size() < 60 || endings.size() < all.size(); ++step) {
      ASSERT_LT(step, 100000) << "it is stuck";
      if (all.empty() || (all.size() < 60 && below(3) == 0)) {
        Tokens prompt(1 + below(20));
        for (TokenId& token : prompt) token = below(8) == 0 ? 1 : 0;
        all.push_back(Add(prompt, below(20), below(5) == 0 ? 3s : kForever,
                          below(5) == 0));
      }
      act();
      Step(act);
      now_ += 100ms;
      for (const auto& ended : scheduler_->ended()) ++endings[ended.get()];
      scheduler_->ended().clear();
    }
    for (const auto& each : all) {
      const Tokens& tokens = each->tokens;
      const Tokens prompt(tokens.data(), tokens.data() + each->prompt_length);
      EXPECT_EQ(endings[each.get()], 1);
      EXPECT_EQ(tokens, Alone(prompt, tokens.size()));
      EXPECT_NE(each->finish, FinishReason::kError);
      EXPECT_EQ(each->finish == FinishReason::kLength,
                tokens.size() == each->max_length());
    }
    EXPECT_EQ(counts().pages_used, 0);
    preemptions += counts().preemptions;
    hits += counts().prefix_hits;
  }
  EXPECT_GT(preemptions, 100);
  EXPECT_GT(hits, 100);
}

}  // namespace
}  // namespace infini::ops::generation
