// The batcher's policy, on a clock that the tests move.
#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "graph/batching/policy.h"

namespace infini::ops::batching {
namespace {

using namespace std::chrono_literals;
using Requests = Policy::Requests;

class BatchPolicyTest : public testing::Test {
 protected:
  std::shared_ptr<Queued> Add(std::size_t rows = 1, std::size_t group = 0,
                              Duration timeout = kForever) {
    auto request = std::make_shared<Queued>();
    request->group = {group};
    request->rows = rows;
    request->arrival = now_;
    request->deadline = After(now_, timeout);
    due_ = policy_.Add(request);
    return request;
  }
  Requests Take() { return policy_.TakeBatch(now_); }

  Policy policy_{{.max_batch = 4, .max_delay = 2ms, .max_queue = 10}};
  Time now_ = Time(1000ms);
  Time due_;
};

TEST_F(BatchPolicyTest, ALoneRequestLeavesAtItsDelayAndNotBefore) {
  EXPECT_EQ(policy_.NextBatch(), kNever);
  const auto request = Add();
  EXPECT_EQ(due_, now_ + 2ms);
  EXPECT_EQ(policy_.NextBatch(), now_ + 2ms);
  now_ += 2ms - 1ns;
  EXPECT_EQ(Take(), Requests());
  now_ += 1ns;
  EXPECT_EQ(Take(), Requests{request});
  EXPECT_EQ(policy_.NextBatch(), kNever);
}

TEST_F(BatchPolicyTest, LaterRequestsDoNotPutOffTheFirst) {
  const auto first = Add();
  now_ += 1ms;
  const auto second = Add();
  now_ += 1ms;
  EXPECT_EQ(Take(), (Requests{first, second}));
}

TEST_F(BatchPolicyTest, AFullBatchLeavesAtOnce) {
  const Requests requests = {Add(3), Add(1)};
  EXPECT_LE(due_, now_);
  EXPECT_EQ(Take(), requests);
}

TEST_F(BatchPolicyTest, WhatQueuedDuringARunLeavesInOrderAsItFits) {
  const Requests all = {Add(2), Add(1), Add(2), Add(1), Add(1), Add(4), Add(1)};
  now_ += 50ms;
  EXPECT_EQ(Take(), (Requests{all[0], all[1]}));
  EXPECT_EQ(Take(), (Requests{all[2], all[3], all[4]}));
  EXPECT_EQ(Take(), Requests{all[5]});
  EXPECT_EQ(Take(), Requests{all[6]});
}

TEST_F(BatchPolicyTest, ABusyGroupDoesNotStarveARareOne) {
  const auto rare = Add(1, 7);
  now_ += 1ms;
  const Requests busy = {Add(4), Add(4)};
  EXPECT_EQ(Take(), Requests{busy[0]});
  now_ += 1ms;
  EXPECT_EQ(Take(), Requests{rare});
  EXPECT_EQ(Take(), Requests{busy[1]});
}

TEST_F(BatchPolicyTest, ARemovedRequestGivesUpItsRowsItsDelayAndItsAlarm) {
  const auto first = Add(3, 0, 1ms);
  now_ += 1ms;
  Add(2);
  EXPECT_EQ(policy_.Remove(*first), first);
  EXPECT_EQ(policy_.Remove(*first), nullptr);
  EXPECT_EQ(policy_.NextBatch(), now_ + 2ms);
  EXPECT_EQ(policy_.NextExpiry(), kNever);
}

TEST_F(BatchPolicyTest, ARequestExpiresOnlyPastItsDeadline) {
  const Requests all = {Add(), Add(1, 0, 1ms)};
  now_ += 1ms;
  EXPECT_EQ(policy_.TakeExpired(now_), Requests());
  EXPECT_EQ(policy_.NextExpiry(), now_ + 1ns);
  EXPECT_EQ(policy_.TakeExpired(now_ + 1ns), Requests{all[1]});
  now_ += 1ms;
  EXPECT_EQ(Take(), Requests{all[0]});
}

TEST_F(BatchPolicyTest, StoppingEndsTheDelay) {
  const auto request = Add();
  policy_.StopDelaying();
  EXPECT_EQ(Take(), Requests{request});
}

TEST_F(BatchPolicyTest, ChurnEndsEachRequestOnceAndLeavesNoTrace) {
  std::mt19937 random(1);
  Requests all;
  std::map<Queued*, int> ends;
  const auto end = [&](const Requests& requests) {
    for (const auto& request : requests) ++ends[request.get()];
    return !requests.empty();
  };
  for (int step = 0; step < 20'000; ++step) {
    now_ += Duration(random() % 500'000);
    if (!policy_.full()) {
      all.push_back(
          Add(random() % 5, random() % 3,
              random() % 2 ? kForever : Duration(random() % 3'000'000)));
    }
    if (step % 3 == 0) {
      Queued& recent = *all[all.size() - 1 -
                            random() % std::min<std::size_t>(all.size(), 8)];
      if (const auto removed = policy_.Remove(recent)) end({removed});
    }
    end(policy_.TakeExpired(now_));
    if (step % 4 == 0) end(Take());
  }
  now_ += 2ms;
  while (end(Take())) continue;
  for (const auto& request : all) {
    ASSERT_EQ(ends[request.get()], 1);
    ASSERT_EQ(request.use_count(), 1);
  }
  EXPECT_EQ(policy_.NextExpiry(), kNever);

  for (int i = 0; i < 10; ++i) {
    EXPECT_FALSE(policy_.full());
    Add();
  }
  EXPECT_TRUE(policy_.full());
  EXPECT_EQ(Take().size(), 4);
  EXPECT_EQ(Take().size(), 4);
  EXPECT_EQ(Take().size(), 0);
}

}  // namespace
}  // namespace infini::ops::batching
