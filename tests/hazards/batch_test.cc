// Padding changes a result, caches grow, or a request depends on its batch.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/cpp/thread_support.h"
#include "tests/hazards/on_each_device.h"

namespace infini::test {
namespace {

constexpr std::int64_t kWidth = 4;

class BatchHazard : public OnEachDevice {
 protected:
  BatchHazard() { EXPECT_OK(infiniOpsCreateGraphOptions(options_.Receive())); }

  // Of `calls`, which make y_ from x_.
  CGraph CaptureRows(const std::function<void()>& calls) {
    return CaptureRows(calls, x_, y_);
  }
  CGraph CaptureRows(const std::function<void()>& calls, InfiniOpsTensor x,
                     InfiniOpsTensor y) {
    CGraph graph = Capture(calls);
    EXPECT_OK(infiniOpsMarkGraphInput(graph, x, "x"));
    EXPECT_OK(infiniOpsNameGraphAxis(graph, x, 0, "batch"));
    EXPECT_OK(infiniOpsMarkGraphOutput(graph, y, "y"));
    return graph;
  }

  void MakeRunner(InfiniOpsGraph graph) {
    EXPECT_OK(infiniOpsCreateRunner(graph, options_, runner_.Receive()));
  }

  void Run(const std::vector<InfiniOpsTensor>& inputs, InfiniOpsTensor output) {
    EXPECT_OK(infiniOpsRun(handle, runner_, nullptr, inputs.data(),
                           inputs.size(), nullptr, &output, 1));
  }

  std::size_t Count(InfiniOpsRunnerCount which) const {
    std::size_t count = 0;
    EXPECT_OK(infiniOpsGetRunnerCount(runner_, which, &count));
    return count;
  }

  InfiniOpsStatus Submit(InfiniOpsTensor input, double timeout_ms,
                         CTicket& ticket) {
    return infiniOpsSubmit(handle, batcher_, nullptr, &input, 1, timeout_ms,
                           ticket.Receive());
  }

  const CTensor x_ = New({8, kWidth});
  const CTensor y_ = New({8, kWidth});
  Owner<InfiniOpsGraphOptions, infiniOpsDestroyGraphOptions> options_;
  CRunner runner_;
  CBatcher batcher_;
};

TEST_P(BatchHazard, PaddingReachesNoResultAndNoCacheSlot) {
  const CTensor slots = New({8}, kInt64);
  const CTensor keys = New({1, 16, 1, kWidth});
  const CTensor values = New({1, 16, 1, kWidth});
  const CGraph graph = CaptureRows([&] {
    const std::int64_t shape[] = {-1, 1, kWidth};
    CTensor heads;
    EXPECT_OK(infiniOpsReshape(handle, x_, 3, shape, heads.Receive()));
    EXPECT_OK(infiniOpsReshapeAndCacheFlash(handle, nullptr, heads, heads,
                                            slots, nullptr, nullptr, "auto",
                                            keys, values));
    EXPECT_OK(infiniOpsNeg(handle, nullptr, x_, y_));
  });
  const std::int64_t bucket = 8;
  ASSERT_OK(infiniOpsMarkGraphInput(graph, slots, "slots"));
  ASSERT_OK(infiniOpsNameGraphAxis(graph, slots, 0, "batch"));
  ASSERT_OK(infiniOpsSetGraphInputFiller(graph, "slots", -1));
  ASSERT_OK(infiniOpsSetGraphOptionsBuckets(options_, "batch", &bucket, 1));
  MakeRunner(graph);
  for (const std::int64_t rows : {0, 1, 5, 7, 8, 9}) {
    Run({Full({8, kWidth}, NAN), Full({8}, 15, kInt64)}, y_);
    Floats expected(16 * kWidth, 777);
    Write(keys, expected);
    Ints first_slots(rows);
    std::iota(first_slots.begin(), first_slots.end(), 0);
    const CTensor out = Put(expected);
    Run({Full({rows, kWidth}, 3), Put(first_slots, {rows}, kInt64)},
        View(out, 0, {rows, kWidth}));
    std::fill_n(expected.begin(), rows * kWidth, 3);
    EXPECT_EQ(Read(keys), expected) << rows;
    std::fill_n(expected.begin(), rows * kWidth, -3);
    EXPECT_EQ(Read(out), expected) << rows;
  }
  EXPECT_GT(Count(INFINI_OPS_RUNNER_COUNT_FILLER_ROWS), 0U);
}

TEST_P(BatchHazard, WorkAcrossRowsIsNeverPadded) {
  const CGraph graph = CaptureRows([&] {
    EXPECT_OK(infiniOpsSoftmax(handle, nullptr, x_, 0, nullptr, y_));
  });
  MakeRunner(graph);
  const CTensor out = New({5, kWidth});
  Run({Full({5, kWidth}, 1)}, out);
  for (const float share : Read(out)) EXPECT_FLOAT_EQ(share, 0.2F);
  ASSERT_OK(infiniOpsSetGraphOptionsBuckets(options_, "batch", nullptr, 0));
  EXPECT_REFUSED(
      infiniOpsCreateRunner(graph, options_, runner_.Receive()),
      "is not batch-independent: it combines the batch's rows along axis 0");
}

TEST_P(BatchHazard, TenThousandShapesKeepABoundedSetInOneArena) {
  const CGraph graph = CaptureRows(
      [&] { EXPECT_OK(infiniOpsCumsum(handle, nullptr, x_, 0, nullptr, y_)); });
  ASSERT_OK(infiniOpsNameGraphAxis(graph, x_, 1, "width"));
  ASSERT_OK(infiniOpsSetGraphOptionsMaxExecs(options_, 8));
  MakeRunner(graph);
  const char* extents[] = {"batch", "width"};
  const std::int64_t largest[] = {100, 100};
  std::size_t foretold = 0;
  ASSERT_OK(
      infiniOpsGetRunnerArenaSize(runner_, extents, largest, 2, &foretold));
  for (int i = 0; i < 10'000; ++i) {
    const std::int64_t sizes[] = {1 + i * 37 % 100, 1 + i / 100};
    ASSERT_OK(infiniOpsPrepareRunner(runner_, extents, sizes, 2));
  }
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_EXECS), 8U);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_EVICTIONS), 10'000U - 8);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_ARENA_BYTES), foretold);

  for (int i = 0; i < 20; ++i) {
    const Ints shape = {2 + i % 2, kWidth};
    Run({View(x_, 0, shape)}, View(y_, 0, shape));
  }
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_MISSES), 10'000U + 2);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_HITS), 18U);
}

TEST_P(BatchHazard, ARowDependsOnNoNeighbourAndNoThreadCount) {
  constexpr std::int64_t kWide = 512;  // Enough to share among threads.
  const CTensor x = New({8, kWide});
  const CTensor y = New({8, kWide});
  CTensor weight;
  ASSERT_OK(infiniOpsCreateConstant(
      handle, Put(Wave(kWide * kWide), {kWide, kWide}), weight.Receive()));
  const auto project = [&] {
    EXPECT_OK(infiniOpsLinear(handle, nullptr, x, weight, nullptr, y));
  };
  const auto take_first_row = [&] {
    Floats row = Read(y);
    row.resize(kWide);
    Write(y, Floats(kWide, NAN));
    return row;
  };
  MakeRunner(CaptureRows(project, x, y));
  Write(x, Wave(8 * kWide));
  project();
  const Floats expected = take_first_row();
  Write(View(x, kWide, {}), Floats(7 * kWide, NAN));
  // A GPU's results are bitwise equal only within one bucket.
  for (const std::int64_t rows :
       device == kCpu ? Ints{1, 5, 7, 8} : Ints{7, 8}) {
    const ScopedThreadCount threads(static_cast<int>(rows));
    Run({View(x, 0, {rows, kWide})}, View(y, 0, {rows, kWide}));
    EXPECT_EQ(take_first_row(), expected) << rows;
  }
}

TEST_P(BatchHazard, AfterChurnAndBadRequestsALoneOneIsAnswered) {
  MakeRunner(CaptureRows(
      [&] { EXPECT_OK(infiniOpsAdd(handle, nullptr, x_, x_, y_)); }));
  ASSERT_OK(infiniOpsCreateBatcher(runner_, nullptr, batcher_.Receive()));
  const CTensor row = Full({1, kWidth}, 3);
  const CTensor misfit = New({1, kWidth + 1});
  const CTensor out = New({1, kWidth});
  std::vector<CTicket> tickets(300);
  for (std::size_t i = 0; i < tickets.size(); ++i) {
    EXPECT_REFUSED(Submit(misfit, INFINITY, tickets[i]), "shape");
    ASSERT_OK(Submit(row, i % 3 == 0 ? 0.001 : INFINITY, tickets[i]));
    if (i % 3 == 1) {
      EXPECT_OK(infiniOpsCancelTicket(tickets[i], nullptr));
    }
  }
  constexpr InfiniOpsStatus kAllowed[] = {INFINI_OPS_STATUS_TIMED_OUT,
                                          INFINI_OPS_STATUS_CANCELLED,
                                          INFINI_OPS_STATUS_SUCCESS};
  for (std::size_t i = 0; i < tickets.size(); ++i) {
    const auto status = infiniOpsReadTicketOutput(handle, tickets[i], "y", out);
    if (status != kAllowed[i % 3]) {
      EXPECT_OK(status);
    }
  }
  ASSERT_OK(Submit(Full({1, kWidth}, 5), INFINITY, tickets[0]));
  ASSERT_OK(infiniOpsReadTicketOutput(handle, tickets[0], "y", out));
  EXPECT_EQ(Read(out), Floats(kWidth, 10));
  double ended = 0;
  for (const auto which :
       {INFINI_OPS_STATISTIC_SUCCEEDED, INFINI_OPS_STATISTIC_TIMED_OUT,
        INFINI_OPS_STATISTIC_CANCELLED}) {
    double count = 0;
    EXPECT_OK(infiniOpsGetBatcherStatistic(batcher_, which, &count));
    ended += count;
  }
  EXPECT_EQ(ended, 301);
}

INSTANTIATE_ON_EACH_DEVICE(BatchHazard);

}  // namespace
}  // namespace infini::test
