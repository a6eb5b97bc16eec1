// Long runs, in which the count of live allocations must stay level.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>
#include <string>
#include <thread>

#include "tests/cpp/affine_graph.h"
#include "tests/cpp/counting_malloc.h"
#include "tests/cpp/thread_support.h"

namespace infini::test {
namespace {

using Clock = std::chrono::steady_clock;

class SoakTest : public testing::Test, protected AffineGraph {
 protected:
  // Until `end`: submits, sometimes with a time-out or a cancellation, and
  // checks the answer.
  void ActAsClient(int seed, Clock::time_point end) {
    std::minstd_rand random(seed);
    while (Clock::now() < end && !HasFailure()) {
      const auto rows = static_cast<std::int64_t>(1 + random() % 4);
      const auto value = static_cast<float>(random() % 100000);
      Floats in(rows * kWidth, value);
      Floats out(in.size());
      const CTensor tensor = Describe(in, {rows, kWidth});
      const InfiniOpsTensor input = tensor;
      std::atomic<int> answers = 0;
      const auto count = [](InfiniOpsTicket, void* context) {
        ++*static_cast<std::atomic<int>*>(context);
      };
      const auto choice = random() % 8;
      CTicket ticket;
      ASSERT_OK(infiniOpsSubmitWithCallback(nullptr, batcher_, nullptr, &input,
                                            1, choice == 0 ? 0.02 : INFINITY,
                                            count, &answers, ticket.Receive()));
      if (choice == 1) {
        EXPECT_OK(infiniOpsCancelTicket(ticket, nullptr));
      }
      const InfiniOpsStatus status = infiniOpsReadTicketOutput(
          nullptr, ticket, "y", Describe(out, {rows, kWidth}));
      while (answers == 0) std::this_thread::yield();
      answers_ += answers;
      if (choice == 0 && status == INFINI_OPS_STATUS_TIMED_OUT) {
        ++timed_out_;
      } else if (choice == 1 && status == INFINI_OPS_STATUS_CANCELLED) {
        ++cancelled_;
      } else {
        ASSERT_OK(status);
        ASSERT_EQ(out, Floats(out.size(), 2 * value + 1));
        ++succeeded_;
      }
    }
  }

  double Statistic(InfiniOpsStatistic which) const {
    double value = -1;
    EXPECT_OK(infiniOpsGetBatcherStatistic(batcher_, which, &value));
    return value;
  }

  CHandle handle_ = NewHandle();
  CGraph graph_;
  CBatcher batcher_;
  std::atomic<std::int64_t> answers_ = 0;
  std::atomic<std::int64_t> succeeded_ = 0;
  std::atomic<std::int64_t> timed_out_ = 0;
  std::atomic<std::int64_t> cancelled_ = 0;
};

TEST_F(SoakTest, AMillionReplays) {
  CExec exec;
  ASSERT_OK(Record(handle_, graph_));
  ASSERT_OK(infiniOpsInstantiateGraph(graph_, nullptr, exec.Receive()));
  int wrong = 0;
  const int allocated = AllocationsIn([&] {
    for (int step = 0; step < 1'000'000; ++step) {
      x[0] = static_cast<float>(step);
      wrong +=
          infiniOpsLaunchGraph(handle_, exec) != INFINI_OPS_STATUS_SUCCESS ||
          y[0] != 2 * x[0] + 1;
    }
  });
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(allocated, 0);
}

TEST_F(SoakTest, SixteenClientsWithCancellationsAndTimeOuts) {
  constexpr int kRounds = 10;
  constexpr std::size_t kMaxBatch = 32;
  const char* seconds = std::getenv("INFINI_SOAK_SECONDS");
  const std::chrono::milliseconds round(
      1000 * std::stoi(seconds != nullptr ? seconds : "2") / kRounds);
  CRunner runner;
  ASSERT_OK(RecordWithPorts(handle_, graph_));
  ASSERT_OK(infiniOpsCreateRunner(graph_, nullptr, runner.Receive()));
  const char* extent = "batch";
  for (std::int64_t rows = 1; rows <= std::int64_t{kMaxBatch}; ++rows)
    ASSERT_OK(infiniOpsPrepareRunner(runner, &extent, &rows, 1));
  ASSERT_OK(infiniOpsCreateBatcher(runner, nullptr, batcher_.Receive()));

  int live_after_first = 0;
  for (int i = 0; i < kRounds; ++i) {
    const std::int64_t earlier = answers_;
    const Clock::time_point end = Clock::now() + round;
    OnThreads(16, [&](int client) { ActAsClient(1 + 16 * i + client, end); });
    if (i == 0) live_after_first = live_blocks;
    std::cout << "round " << i << ": " << answers_ - earlier << " requests\n";
  }
  ASSERT_OK(infiniOpsCloseBatcher(batcher_));
  // A new batch size adds an entry to the statistics, and one to the checked
  // joins for each of the four sizes of request.
  EXPECT_LE(live_blocks, live_after_first + 6 * static_cast<int>(kMaxBatch));
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_SUBMITTED), answers_);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_SUCCEEDED), succeeded_);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_TIMED_OUT), timed_out_);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_CANCELLED), cancelled_);
  EXPECT_GT(std::min({succeeded_.load(), timed_out_.load(), cancelled_.load()}),
            0);
  std::cout << answers_ << " requests; live allocations went from "
            << live_after_first << " to " << live_blocks << "\n";
}

}  // namespace
}  // namespace infini::test
