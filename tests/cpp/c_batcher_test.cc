// The batcher through the C interface. Its delay is endless unless a test sets
// one, so which requests share a batch does not depend on timing.
#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/cpp/c_support.h"
#include "tests/cpp/thread_support.h"

namespace infini::test {
namespace {

using COptions = Owner<InfiniOpsBatcherOptions, infiniOpsDestroyBatcherOptions>;
using Callback = std::function<void(InfiniOpsTicket)>;

InfiniOpsTicketState StateOf(InfiniOpsTicket ticket, double limit_ms = 0) {
  InfiniOpsTicketState state{};
  EXPECT_OK(infiniOpsWaitForTicket(ticket, limit_ms, &state));
  return state;
}

Floats ResultOf(InfiniOpsTicket ticket, std::int64_t rows = 1) {
  Floats values(rows);
  EXPECT_OK(infiniOpsReadTicketOutput(nullptr, ticket, "y",
                                      Describe(values, {rows, 1})));
  return values;
}

// The graph looks each token up in a table of the first ten squares.
class CBatcherTest : public testing::Test {
 protected:
  void SetUp() override {
    Ints ids(3);
    Floats found(3);
    const CTensor x = Describe(ids), y = Describe(found, {3, 1});
    const CHandle handle = NewHandle();
    CGraph graph;
    ASSERT_OK(infiniOpsBeginCapture(handle));
    ASSERT_OK(
        infiniOpsEmbedding(handle, nullptr, x, Describe(squares_, {10, 1}), y));
    ASSERT_OK(infiniOpsEndCapture(handle, graph.Receive()));
    ASSERT_OK(infiniOpsMarkGraphInput(graph, x, "x"));
    ASSERT_OK(infiniOpsNameGraphAxis(graph, x, 0, "batch"));
    ASSERT_OK(infiniOpsMarkGraphOutput(graph, y, "y"));
    ASSERT_OK(infiniOpsCreateRunner(graph, nullptr, runner_.Receive()));
    ASSERT_OK(infiniOpsCreateBatcherOptions(options_.Receive()));
  }

  void Create(std::size_t max_batch, double max_delay_ms = INFINITY) {
    ASSERT_OK(infiniOpsSetBatcherOptionsMaxBatch(options_, max_batch));
    ASSERT_OK(infiniOpsSetBatcherOptionsMaxDelay(options_, max_delay_ms));
    ASSERT_OK(infiniOpsCreateBatcher(runner_, options_, batcher_.Receive()));
    raw_ = batcher_;
  }

  // Converts to its ticket.
  struct Submission {
    InfiniOpsStatus status;
    std::string message;
    CTicket ticket;

    operator InfiniOpsTicket() const { return ticket; }  // NOLINT(*-explicit-*)
  };

  Submission Submit(Ints ids, double timeout_ms = INFINITY,
                    Callback* callback = nullptr) {
    const CTensor tensor = Describe(ids);
    const InfiniOpsTensor input = tensor;
    const auto call = [](InfiniOpsTicket ticket, void* context) {
      (*static_cast<Callback*>(context))(ticket);
    };
    CTicket ticket;
    const InfiniOpsStatus status =
        callback != nullptr ? infiniOpsSubmitWithCallback(
                                  nullptr, raw_, nullptr, &input, 1, timeout_ms,
                                  call, callback, ticket.Receive())
                            : infiniOpsSubmit(nullptr, raw_, nullptr, &input, 1,
                                              timeout_ms, ticket.Receive());
    return {status, LastError(), std::move(ticket)};
  }

  double Statistic(InfiniOpsStatistic which) {
    double value = -1;
    EXPECT_OK(infiniOpsGetBatcherStatistic(raw_, which, &value));
    return value;
  }

  std::size_t BatchesOf(std::size_t rows) {
    std::size_t count = 0;
    EXPECT_OK(infiniOpsGetBatchSizeCount(raw_, rows, &count));
    return count;
  }

  // Keeps the batcher's thread in a callback, as if it ran a long batch.
  void Occupy(const Ints& full_batch) {
    Submit(full_batch, INFINITY, &hold_);
    held_.get_future().wait();
  }

  Floats squares_ = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81};
  Floats result_data_ = {-1};
  CTensor result_ = Describe(result_data_, {1, 1});
  std::promise<void> held_, release_;
  Callback hold_ = [this](InfiniOpsTicket) {
    held_.set_value();
    release_.get_future().wait();
  };
  CRunner runner_;
  COptions options_;
  CBatcher batcher_;
  InfiniOpsBatcher raw_ = nullptr;  // Still set while it is being destroyed.
};

TEST_F(CBatcherTest, RequestsShareARunAndGetTheirOwnRows) {
  Create(5);
  runner_.Reset();
  const auto a = Submit({2, 3}), b = Submit({9});
  EXPECT_EQ(StateOf(a, 1), INFINI_OPS_TICKET_STATE_WAITING);
  const auto c = Submit({4, 1});
  EXPECT_EQ(ResultOf(a, 2), (Floats{4, 9}));
  EXPECT_EQ(ResultOf(b), Floats{81});
  EXPECT_EQ(ResultOf(c, 2), (Floats{16, 1}));
  EXPECT_EQ(BatchesOf(5), 1);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_BATCHES), 1);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_CACHE_MISSES), 1);
  EXPECT_DOUBLE_EQ(Statistic(INFINI_OPS_STATISTIC_PADDING_WASTE), 1.0 / 6);
  EXPECT_GE(Statistic(INFINI_OPS_STATISTIC_MAX_QUEUE_MS), 1);
  EXPECT_REFUSED(infiniOpsReadTicketOutput(nullptr, a, "y", result_), "[2, 1]");
  EXPECT_REFUSED(infiniOpsReadTicketOutput(nullptr, b, "z", result_),
                 "named z");
}

TEST_F(CBatcherTest, AnOutputOutlivesItsTicketAndItsBatcher) {
  Create(4, 1);
  CTensor output;
  ASSERT_OK(infiniOpsGetTicketOutput(Submit({7}), "y", output.Receive()));
  batcher_.Reset();
  runner_.Reset();
  void* data = nullptr;
  ASSERT_OK(infiniOpsGetTensorData(output, &data));
  EXPECT_EQ(*static_cast<float*>(data), 49);
}

TEST_F(CBatcherTest, ATokenOutOfRangeFailsItsRequestAlone) {
  Create(8);
  std::vector<Submission> all;
  for (const int id : {0, 1, 2, 3, 4, 55, 6, 7}) all.push_back(Submit({id}));
  for (const int i : {0, 1, 2, 3, 4, 6, 7})
    EXPECT_EQ(ResultOf(all[i]), Floats{squares_[i]});
  EXPECT_REFUSED(infiniOpsReadTicketOutput(nullptr, all[5], "y", result_),
                 "55");
  EXPECT_EQ(StateOf(all[5]), INFINI_OPS_TICKET_STATE_FAILED);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_FAILED), 1);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_RERUNS), 6);
}

TEST_F(CBatcherTest, AFullQueueRefusesUntilThereIsRoom) {
  ASSERT_OK(infiniOpsSetBatcherOptionsMaxQueue(options_, 2));
  Create(8);
  const auto a = Submit({1}), b = Submit({2}), refused = Submit({3});
  EXPECT_EQ(refused.status, INFINI_OPS_STATUS_QUEUE_FULL);
  EXPECT_EQ(refused.message,
            "the batcher's queue is full: 2 requests are waiting");

  bool cancelled = false;
  ASSERT_OK(infiniOpsCancelTicket(a, &cancelled));
  EXPECT_TRUE(cancelled);
  EXPECT_EQ(infiniOpsReadTicketOutput(nullptr, a, "y", result_),
            INFINI_OPS_STATUS_CANCELLED);
  const auto c = Submit({3});
  ASSERT_OK(infiniOpsStopBatcher(batcher_));
  EXPECT_EQ(ResultOf(c), Floats{9});
  ASSERT_OK(infiniOpsCloseBatcher(batcher_));
  EXPECT_EQ(StateOf(b), INFINI_OPS_TICKET_STATE_SUCCEEDED);
  ASSERT_OK(infiniOpsCancelTicket(b, &cancelled));
  EXPECT_FALSE(cancelled);
  EXPECT_EQ(Submit({1}).message, "the batcher is closed");
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_REFUSED), 1);
}

TEST_F(CBatcherTest, WhileItIsBusyRequestsTimeOutOrJoinTheNextBatch) {
  Create(3, 0);
  Occupy({1, 1, 1});
  const auto a = Submit({2}), late = Submit({3}, 1), b = Submit({4});
  EXPECT_EQ(infiniOpsReadTicketOutput(nullptr, late, "y", result_),
            INFINI_OPS_STATUS_TIMED_OUT);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_WAITING), 2);
  release_.set_value();
  EXPECT_EQ(ResultOf(a), Floats{4});
  EXPECT_EQ(ResultOf(b), Floats{16});
  EXPECT_EQ(BatchesOf(2), 1);
}

TEST_F(CBatcherTest, ACallbackMaySubmitAndCancelButNotWait) {
  Create(2);
  std::promise<Floats> chained;
  Callback second = [&](InfiniOpsTicket ticket) {
    chained.set_value(ResultOf(ticket, 2));
  };
  Callback first = [&](InfiniOpsTicket ticket) {
    const auto dropped = Submit({1});
    EXPECT_REFUSED(infiniOpsReadTicketOutput(nullptr, dropped, "y", result_),
                   "a callback cannot wait");
    EXPECT_OK(infiniOpsCancelTicket(dropped, nullptr));
    const Floats squares = ResultOf(ticket, 2);
    Submit(Ints(squares.begin(), squares.end()), INFINITY, &second);
  };
  Submit({2, 3}, INFINITY, &first);
  EXPECT_EQ(chained.get_future().get(), (Floats{16, 81}));
  batcher_.Reset();
}

TEST_F(CBatcherTest, ACallbackMayDestroyTheBatcherWhichStillDrains) {
  Create(2);
  Callback destroy = [&](InfiniOpsTicket) { batcher_.Reset(); };
  Occupy({1, 1});
  Submit({2, 2}, INFINITY, &destroy);
  const auto last = Submit({3});
  release_.set_value();
  EXPECT_EQ(ResultOf(last), Floats{9});
  EXPECT_EQ(InfiniOpsBatcher{batcher_}, nullptr);
}

TEST_F(CBatcherTest, UnderChurnEachRequestEndsExactlyOnce) {
  constexpr int kThreads = 4;
  constexpr int kEach = 1500;
  Create(8, 0.05);
  std::vector<std::atomic<int>> ends(kThreads * kEach);
  std::vector<int> taken(ends.size());
  std::vector<Callback> callbacks(ends.size());
  OnThreads(kThreads, [&](int thread) {
    for (int i = thread * kEach; i < (thread + 1) * kEach; ++i) {
      const int id = i % 11;  // Ten is out of range.
      callbacks[i] = [&, i, id](InfiniOpsTicket ticket) {
        ++ends[i];
        const InfiniOpsTicketState state = StateOf(ticket);
        if (state == INFINI_OPS_TICKET_STATE_SUCCEEDED) {
          EXPECT_EQ(ResultOf(ticket), Floats{squares_.at(id)});
        } else if (state == INFINI_OPS_TICKET_STATE_FAILED) {
          EXPECT_EQ(id, 10);
        }
      };
      const auto request =
          Submit({id}, i % 3 == 0 ? 0.02 : INFINITY, &callbacks[i]);
      taken[i] = request.status == INFINI_OPS_STATUS_SUCCESS;
      if (taken[i] && i % 5 == 0) infiniOpsCancelTicket(request, nullptr);
      if (taken[i] && i % 16 == 0) StateOf(request, INFINITY);
    }
  });
  ASSERT_OK(infiniOpsCloseBatcher(batcher_));
  EXPECT_EQ(std::vector<int>(ends.begin(), ends.end()), taken);
  double ended = 0;
  for (const auto outcome :
       {INFINI_OPS_STATISTIC_SUCCEEDED, INFINI_OPS_STATISTIC_FAILED,
        INFINI_OPS_STATISTIC_TIMED_OUT, INFINI_OPS_STATISTIC_CANCELLED})
    ended += Statistic(outcome);
  EXPECT_EQ(ended, Statistic(INFINI_OPS_STATISTIC_SUBMITTED));
  EXPECT_GT(Statistic(INFINI_OPS_STATISTIC_SUCCEEDED), 0);
}

TEST_F(CBatcherTest, AForkedChildIsRefusedAndCanMakeItsOwn) {
  Create(2);
  const auto waiting = Submit({2});
  EXPECT_TRUE(HoldsInAForkedChild([&] {
    const bool refused =
        Submit({3}).message.find("parent") != std::string::npos &&
        Refused(infiniOpsReadTicketOutput(nullptr, waiting, "y", result_),
                "parent");
    Create(1);
    return refused && ResultOf(Submit({3})) == Floats{9};
  }));
  Submit({1});
  EXPECT_EQ(ResultOf(waiting), Floats{4});
}

TEST(BatcherTest, AThreadThatWaitsRunsItsOwnBatch) {
  ops::Capture capture;
  const std::vector<ops::Extent> shape{capture.NameExtent("batch")};
  const auto y = capture.NewTemporary(shape, ops::DataType::kFloat32);
  ops::functional::Neg(capture.handle(), {},
                       capture.AddInput("x", shape, ops::DataType::kFloat32),
                       y);
  capture.AddOutput(y, "y");
  const ops::Endpoint endpoint{ops::Runner(capture.End())};
  ops::Batcher batcher({.max_delay = {}});
  // Whether this thread ran it.
  const auto request = [&](float value) {
    const ops::Tensor x(&value, ops::Tensor::Shape{1});
    const auto runner = std::make_shared<std::promise<std::thread::id>>();
    std::future<std::thread::id> id = runner->get_future();
    const auto on_end = [runner](const ops::Ticket&) {
      runner->set_value(std::this_thread::get_id());
    };
    const ops::Ticket ticket = batcher.Submit(
        {}, endpoint, {&x, 1}, {.on_end = on_end, .background = false});
    EXPECT_EQ(*static_cast<const float*>(ticket.Output("y").data()), -value);
    return id.get() == std::this_thread::get_id();
  };
  // The batcher's own thread takes what it finds as it starts.
  while (!request(1)) std::this_thread::yield();
  OnThreads(6, [&](int thread) {
    for (int i = 0; i < 200; ++i)
      request(static_cast<float>(1000 * thread + i));
  });
  batcher.Close();
  EXPECT_EQ(batcher.statistics().succeeded, batcher.statistics().submitted);
}

TEST_F(CBatcherTest, BadOptionsAndRequestsAreRefused) {
  Create(2);
  EXPECT_EQ(Submit({1, 2, 3}).message,
            "the request has 3 rows, but max_batch is 2; split the request, or "
            "raise max_batch");
  EXPECT_EQ(Submit({1}, NAN).status, kInvalid);
  EXPECT_EQ(Statistic(INFINI_OPS_STATISTIC_SUBMITTED), 0);
  EXPECT_REFUSED(infiniOpsSetBatcherOptionsMaxDelay(options_, -1),
                 "delay_ms is -1");
  ASSERT_OK(infiniOpsSetBatcherOptionsMaxBatch(options_, 0));
  EXPECT_REFUSED(infiniOpsCreateBatcher(runner_, options_, batcher_.Receive()),
                 "max_batch");
  ASSERT_OK(infiniOpsSetBatcherOptionsLengths(options_, "count", "seq"));
  EXPECT_REFUSED(infiniOpsCreateBatcher(runner_, options_, batcher_.Receive()),
                 "count");
  ASSERT_OK(infiniOpsSetBatcherOptionsStarts(options_, "x"));
  EXPECT_REFUSED(infiniOpsCreateBatcher(runner_, options_, batcher_.Receive()),
                 "not both");
}

}  // namespace
}  // namespace infini::test
