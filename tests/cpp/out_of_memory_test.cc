// Each allocation of a task fails in turn: alone, or with all that follow it.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <string>

#include "tests/cpp/affine_graph.h"
#include "tests/cpp/counting_malloc.h"
#include "tests/cpp/thread_support.h"

namespace infini::test {
namespace {

class OutOfMemoryTest : public testing::TestWithParam<bool>,
                        protected AffineGraph {
 protected:
  OutOfMemoryTest() { shortage_lasts = GetParam(); }
  ~OutOfMemoryTest() override {
    shortage_lasts = false;
    unlink(path_.c_str());
  }

  // `task` must leave 7 in all of y. It may succeed despite a failure, as a
  // sort does without its buffer.
  void FailEachAllocationOf(const std::function<InfiniOpsStatus()>& task) {
    // The first time fills whatever lasts.
    ASSERT_OK(task());
    const int count = AllocationsIn(task);
    int reported = 0;
    for (int failing = 1; failing <= count; ++failing) {
      std::ranges::fill(y, 0);
      const int live_before = live_blocks;
      failure_countdown = failing;
      const InfiniOpsStatus status = task();
      failure_countdown = 0;
      ASSERT_LE(live_blocks, live_before) << "allocation " << failing;
      if (status != INFINI_OPS_STATUS_SUCCESS) {
        ASSERT_EQ(status, INFINI_OPS_STATUS_OUT_OF_MEMORY)
            << "allocation " << failing << ": " << LastError();
        ++reported;
        ASSERT_EQ(y, Floats(y.size(), 0)) << "allocation " << failing;
        ASSERT_OK(task());
      }
      ASSERT_EQ(y, Floats(y.size(), 7)) << "allocation " << failing;
    }
    EXPECT_GT(reported, 0);
  }

  InfiniOpsStatus Run(InfiniOpsRunner runner) const {
    return Run(runner, x_tensor, y_tensor);
  }
  InfiniOpsStatus Run(InfiniOpsRunner runner, InfiniOpsTensor input,
                      InfiniOpsTensor output) const {
    return infiniOpsRun(handle_, runner, nullptr, &input, 1, nullptr, &output,
                        1);
  }

  const ScopedThreadCount threads_{1};
  CHandle handle_ = NewHandle();
  const std::string path_ =
      testing::TempDir() + "out_of_memory_" + std::to_string(getpid());
};

TEST_P(OutOfMemoryTest, WhileCapturingAndInstantiating) {
  FailEachAllocationOf([&] {
    CGraph graph;
    CExec exec;
    RETURN_IF_FAILED(Record(handle_, graph));
    RETURN_IF_FAILED(infiniOpsInstantiateGraph(graph, nullptr, exec.Receive()));
    return infiniOpsLaunchGraph(handle_, exec);
  });
}

TEST_P(OutOfMemoryTest, WhileNamingPortsAndRunningAPaddedBatch) {
  FailEachAllocationOf([&] {
    CGraph graph;
    CRunner runner;
    RETURN_IF_FAILED(RecordWithPorts(handle_, graph));
    RETURN_IF_FAILED(infiniOpsCreateRunner(graph, nullptr, runner.Receive()));
    const InfiniOpsStatus status = Run(runner);
    // The same runner must work afterwards, whatever the failure left in it.
    if (status == INFINI_OPS_STATUS_SUCCESS) return status;
    failure_countdown = 0;
    const bool recovers = std::ranges::count(y, 0) == std::ssize(y) &&
                          Run(runner) == INFINI_OPS_STATUS_SUCCESS &&
                          y.back() == 7;
    std::ranges::fill(y, 0);
    return recovers ? status : INFINI_OPS_STATUS_INTERNAL_ERROR;
  });
}

TEST_P(OutOfMemoryTest, WhileBindingAState) {
  Floats one = {1};
  Floats four = {4};
  const CTensor old_state = Describe(one);
  const CTensor new_state = Describe(four);
  CGraph graph;
  CRunner runner;
  ASSERT_OK(infiniOpsBeginCapture(handle_));
  ASSERT_OK(infiniOpsAdd(handle_, nullptr, x_tensor, old_state, y_tensor));
  ASSERT_OK(infiniOpsEndCapture(handle_, graph.Receive()));
  ASSERT_OK(infiniOpsMarkGraphState(graph, old_state, "state"));
  ASSERT_OK(NamePorts(graph));
  ASSERT_OK(infiniOpsCreateRunner(graph, nullptr, runner.Receive()));
  const CTensor first_x = Describe(x, {1, kWidth});
  const CTensor first_y = Describe(y, {1, kWidth});
  // Each of two sizes has an exec of its own.
  const auto expect_both_give = [&](float sum) {
    EXPECT_OK(Run(runner, first_x, first_y));
    EXPECT_EQ(y.front(), sum);
    EXPECT_OK(Run(runner));
    EXPECT_EQ(y.back(), sum);
  };
  int failures = 0;
  for (;; ++failures) {
    expect_both_give(3 + 1);
    failure_countdown = failures + 1;
    const InfiniOpsStatus status =
        infiniOpsBindRunnerState(runner, "state", new_state);
    failure_countdown = 0;
    if (status != INFINI_OPS_STATUS_OUT_OF_MEMORY) break;
  }
  expect_both_give(3 + 4);
  EXPECT_GT(failures, 0);
}

TEST_P(OutOfMemoryTest, WhileSaving) {
  CGraph graph;
  CRunner runner;
  ASSERT_OK(RecordWithPorts(handle_, graph));
  ASSERT_OK(infiniOpsCreateRunner(graph, nullptr, runner.Receive()));
  FailEachAllocationOf([&] {
    RETURN_IF_FAILED(
        infiniOpsSaveGraph(handle_, graph, path_.c_str(), nullptr));
    return Run(runner);
  });
}

TEST_P(OutOfMemoryTest, WhileLoading) {
  CGraph saved;
  ASSERT_OK(RecordWithPorts(handle_, saved));
  ASSERT_OK(infiniOpsSaveGraph(handle_, saved, path_.c_str(), nullptr));
  FailEachAllocationOf([&] {
    CGraph graph;
    CRunner runner;
    RETURN_IF_FAILED(
        infiniOpsLoadGraph(path_.c_str(), kCpu, 0, graph.Receive()));
    RETURN_IF_FAILED(infiniOpsCreateRunner(graph, nullptr, runner.Receive()));
    return Run(runner);
  });
}

TEST_P(OutOfMemoryTest, WhileBatching) {
  CGraph graph;
  Owner<InfiniOpsBatcherOptions, infiniOpsDestroyBatcherOptions> options;
  ASSERT_OK(RecordWithPorts(handle_, graph));
  ASSERT_OK(infiniOpsCreateBatcherOptions(options.Receive()));
  ASSERT_OK(infiniOpsSetBatcherOptionsMaxBatch(options, 3));
  FailEachAllocationOf([&] {
    CRunner runner;
    CBatcher batcher;
    CTicket ticket;
    const InfiniOpsTensor input = x_tensor;
    RETURN_IF_FAILED(infiniOpsCreateRunner(graph, nullptr, runner.Receive()));
    RETURN_IF_FAILED(
        infiniOpsCreateBatcher(runner, options, batcher.Receive()));
    RETURN_IF_FAILED(infiniOpsSubmit(nullptr, batcher, nullptr, &input, 1, 1e6,
                                     ticket.Receive()));
    return infiniOpsReadTicketOutput(nullptr, ticket, "y", y_tensor);
  });
}

TEST_P(OutOfMemoryTest, ACallerThatCannotWakeWorkersWorksAlone) {
  const ScopedThreadCount threads(100);  // The pool has to grow for these.
  std::atomic<int> done = 0;
  failure_countdown = 1;
  rt::ForEachChunk(1000, [&](std::size_t /*chunk*/) { ++done; });
  failure_countdown = 0;
  EXPECT_EQ(done, 1000);
}

INSTANTIATE_TEST_SUITE_P(ShortageLasts, OutOfMemoryTest, testing::Bool());

TEST(OutOfThreadsTest, ABatcherReportsItAndTheNextOneWorks) {
  const AffineGraph affine;
  const CHandle handle = NewHandle();
  CGraph graph;
  CRunner runner;
  CBatcher batcher;
  ASSERT_OK(affine.RecordWithPorts(handle, graph));
  ASSERT_OK(infiniOpsCreateRunner(graph, nullptr, runner.Receive()));
  pthread_attr_t usual;
  pthread_attr_t vast;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&vast);
  pthread_attr_setstacksize(&vast, std::size_t{1} << 50);
  pthread_setattr_default_np(&vast);
  EXPECT_EQ(infiniOpsCreateBatcher(runner, nullptr, batcher.Receive()),
            INFINI_OPS_STATUS_OUT_OF_MEMORY);
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&usual);
  EXPECT_OK(infiniOpsCreateBatcher(runner, nullptr, batcher.Receive()));
}

}  // namespace
}  // namespace infini::test
