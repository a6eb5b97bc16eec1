// Graphs that are captured from C at one size, and run at others.
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>

#include "tests/cpp/c_support.h"

namespace infini::test {
namespace {

using COptions = Owner<InfiniOpsGraphOptions, infiniOpsDestroyGraphOptions>;
using CProfile = Owner<InfiniOpsGraphProfile, infiniOpsDestroyGraphProfile>;

const char* const kBatch = "batch";
constexpr float kJunk = -77;

Floats Counting(std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

class CRunnerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(infiniOpsCreateGraphOptions(options_.Receive()));
    ASSERT_OK(infiniOpsBeginCapture(handle_));
  }

  CTensor Temporary(const Ints& shape) {
    CTensor tensor;
    EXPECT_OK(infiniOpsCreateTemporary(
        handle_, static_cast<int32_t>(shape.size()), shape.data(), kFloat32,
        kCpu, 0, tensor.Receive()));
    return tensor;
  }

  void End(InfiniOpsTensor output) {
    ASSERT_OK(infiniOpsEndCapture(handle_, graph_.Receive()));
    ASSERT_OK(infiniOpsMarkGraphInput(graph_, x_, "x"));
    ASSERT_OK(infiniOpsNameGraphAxis(graph_, x_, 0, kBatch));
    ASSERT_OK(infiniOpsMarkGraphOutput(graph_, output, "y"));
  }

  void Create() {
    ASSERT_OK(infiniOpsCreateRunner(graph_, options_, runner_.Receive()));
    graph_.Reset();
  }

  // y = (x + 1)[:, :2] * x[:, 2:], through a temporary and views of both.
  void RecordHalves() {
    const CTensor sum = Temporary({3, 4});
    CTensor left, right;
    ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, x_, 1, sum));
    ASSERT_OK(infiniOpsSlice(handle_, sum, 1, 0, 2, 1, left.Receive()));
    ASSERT_OK(infiniOpsSlice(handle_, x_, 1, 2, 4, 1, right.Receive()));
    ASSERT_OK(infiniOpsMul(handle_, nullptr, left, right, half_));
    End(half_);
  }

  InfiniOpsStatus Run(InfiniOpsTensor x, InfiniOpsTensor y,
                      const char* input = "x", const char* output = "y") {
    return infiniOpsRun(handle_, runner_, &input, &x, 1, &output, &y, 1);
  }

  void ExpectHalves(std::int64_t rows) {
    Floats x = Counting(rows * 4);
    Floats y(rows * 2 + 2, kJunk);
    Floats expected = y;
    for (std::int64_t i = 0; i < rows * 2; ++i) {
      const std::int64_t place = i / 2 * 4 + i % 2;
      expected[i] = (x[place] + 1) * x[place + 2];
    }
    ASSERT_OK(Run(Describe(x, {rows, 4}), Describe(y, {rows, 2})));
    EXPECT_EQ(y, expected) << rows << " rows";
  }

  std::size_t Count(InfiniOpsRunnerCount which) {
    std::size_t count = 0;
    EXPECT_OK(infiniOpsGetRunnerCount(runner_, which, &count));
    return count;
  }

  CHandle handle_ = NewHandle();
  CGraph graph_;
  COptions options_;
  CRunner runner_;
  Floats x_data_ = Floats(12, kJunk);
  Floats out_data_ = Floats(12, kJunk);
  CTensor x_ = Describe(x_data_, {3, 4});
  CTensor half_ = Describe(out_data_, {3, 2});
  CTensor whole_ = Describe(out_data_, {3, 4});
};

TEST_F(CRunnerTest, ViewsAndTemporariesFollowTheBatch) {
  RecordHalves();
  Create();
  for (const std::int64_t rows : {3, 0, 1, 5, 7, 8, 9, 100}) ExpectHalves(rows);
  EXPECT_EQ(out_data_, Floats(12, kJunk));
}

TEST_F(CRunnerTest, AReshapeAndATransposeFollowTheBatch) {
  const CTensor doubled = Temporary({3, 4});
  const CTensor y = Describe(out_data_, {2, 6});
  const Ints pairs = {-1, 2};
  CTensor reshaped, transposed;
  ASSERT_OK(infiniOpsAdd(handle_, nullptr, x_, x_, doubled));
  ASSERT_OK(
      infiniOpsReshape(handle_, doubled, 2, pairs.data(), reshaped.Receive()));
  ASSERT_OK(infiniOpsTranspose(handle_, reshaped, 0, 1, transposed.Receive()));
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, transposed, 1, y));
  End(y);
  Create();

  const std::int64_t rows = 5;
  Ints shape(2);
  EXPECT_REFUSED(infiniOpsGetRunnerOutputShape(runner_, &kBatch, &rows, 1, "y",
                                               shape.data(), 1),
                 "rank 2");
  ASSERT_OK(infiniOpsGetRunnerOutputShape(runner_, &kBatch, &rows, 1, "y",
                                          shape.data(), 2));
  ASSERT_EQ(shape, (Ints{2, 10}));
  Floats x = Counting(20), result(20), expected(20);
  for (int i = 0; i < 20; ++i) expected[i % 2 * 10 + i / 2] = 2 * x[i] + 1;
  EXPECT_REFUSED(Run(Describe(x, {5, 4}), Describe(result, {2, 9})), "[2, 10]");
  ASSERT_OK(Run(Describe(x, {5, 4}), Describe(result, shape)));
  EXPECT_EQ(result, expected);
}

TEST_F(CRunnerTest, BucketsBoundTheExecsAndAreCounted) {
  const Ints buckets = {4, 16, 64};
  RecordHalves();
  ASSERT_OK(
      infiniOpsSetGraphOptionsBuckets(options_, kBatch, buckets.data(), 3));
  ASSERT_OK(infiniOpsSetGraphOptionsMaxExecs(options_, 2));
  Create();

  std::int64_t bucket = 0;
  ASSERT_OK(infiniOpsGetRunnerBucket(runner_, kBatch, 5, &bucket));
  EXPECT_EQ(bucket, 16);
  ASSERT_OK(infiniOpsPrepareRunner(runner_, &kBatch, &bucket, 1));
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_EXECS), 1);
  for (const std::int64_t rows : {5, 16, 3, 17}) ExpectHalves(rows);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_HITS), 2);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_MISSES), 3);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_EVICTIONS), 1);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_EXECS), 2);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_ROWS), 41);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_FILLER_ROWS), 11 + 1 + 47);
}

TEST_F(CRunnerTest, TheArenaIsKnownBeforehand) {
  RecordHalves();
  ASSERT_OK(infiniOpsSetGraphOptionsOptimize(options_, false));
  Create();
  const std::int64_t rows = 1024;
  std::size_t bytes = 0;
  ASSERT_OK(infiniOpsGetRunnerArenaSize(runner_, &kBatch, &rows, 1, &bytes));
  EXPECT_GE(bytes, rows * 4 * sizeof(float));
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_EXECS), 0);
  ExpectHalves(rows);
  EXPECT_EQ(Count(INFINI_OPS_RUNNER_COUNT_ARENA_BYTES), bytes);
}

TEST_F(CRunnerTest, PortsDescribeTheGraph) {
  RecordHalves();
  ASSERT_OK(infiniOpsSetGraphInputFiller(graph_, "x", -1));
  Create();
  std::size_t count = 9;
  ASSERT_OK(
      infiniOpsGetRunnerPortCount(runner_, INFINI_OPS_PORT_KIND_STATE, &count));
  EXPECT_EQ(count, 0);

  InfiniOpsPort port = nullptr;
  const char* text = nullptr;
  std::int64_t size = 0;
  std::int32_t number = -1;
  InfiniOpsDataType dtype{};
  InfiniOpsDeviceType device{};
  bool flag = false;
  double filler = 0;
  EXPECT_REFUSED(
      infiniOpsGetRunnerPort(runner_, INFINI_OPS_PORT_KIND_INPUT, 1, &port),
      "index is 1");
  ASSERT_OK(
      infiniOpsGetRunnerPort(runner_, INFINI_OPS_PORT_KIND_INPUT, 0, &port));
  ASSERT_OK(infiniOpsGetPortFiller(port, &flag, &filler));
  EXPECT_TRUE(flag);
  EXPECT_EQ(filler, -1);
  ASSERT_OK(infiniOpsIsPortWritten(port, &flag));
  EXPECT_FALSE(flag);

  ASSERT_OK(
      infiniOpsGetRunnerPort(runner_, INFINI_OPS_PORT_KIND_OUTPUT, 0, &port));
  ASSERT_OK(infiniOpsGetPortName(port, &text));
  EXPECT_STREQ(text, "y");
  ASSERT_OK(infiniOpsGetPortDataType(port, &dtype));
  EXPECT_EQ(dtype, kFloat32);
  ASSERT_OK(infiniOpsGetPortDevice(port, &device, &number));
  EXPECT_EQ(device, kCpu);
  ASSERT_OK(infiniOpsGetPortRank(port, &number));
  EXPECT_EQ(number, 2);
  ASSERT_OK(infiniOpsGetPortAxis(port, 0, &text, &size));
  EXPECT_STREQ(text, kBatch);
  ASSERT_OK(infiniOpsGetPortAxis(port, 1, &text, &size));
  EXPECT_STREQ(text, "");
  EXPECT_EQ(size, 2);
  EXPECT_REFUSED(infiniOpsGetPortAxis(port, 2, &text, &size), "axis is 2");

  ASSERT_OK(infiniOpsGetRunnerBatchExtent(runner_, &text));
  EXPECT_STREQ(text, kBatch);
  ASSERT_OK(infiniOpsIsRunnerExtentPadded(runner_, kBatch, &flag));
  EXPECT_TRUE(flag);
}

TEST_F(CRunnerTest, AStateLastsAndCanBeBoundAndReset) {
  Floats offset_data(4);
  const CTensor offset = Describe(offset_data);
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, offset, 10, offset));
  ASSERT_OK(infiniOpsAdd(handle_, nullptr, x_, offset, whole_));
  End(whole_);
  ASSERT_OK(infiniOpsMarkGraphState(graph_, offset, "offset"));
  Create();

  Floats x = Counting(4), y(4), other = {100, 200, 300, 400};
  const auto run = [&] {
    EXPECT_OK(Run(Describe(x, {1, 4}), Describe(y, {1, 4})));
    return y;
  };
  EXPECT_EQ(run(), (Floats{11, 12, 13, 14}));
  // A rejected run must not advance it.
  EXPECT_REFUSED(Run(Describe(x, {1, 4}), Describe(y, {2, 2})), "[1, 4]");
  EXPECT_EQ(run(), (Floats{21, 22, 23, 24}));
  ASSERT_OK(infiniOpsResetRunnerStates(handle_, runner_));
  EXPECT_EQ(run(), (Floats{11, 12, 13, 14}));
  ASSERT_OK(infiniOpsBindRunnerState(runner_, "offset", Describe(other)));
  EXPECT_EQ(run(), (Floats{111, 212, 313, 414}));
  EXPECT_EQ(other, (Floats{110, 210, 310, 410}));

  bool pure = true;
  ASSERT_OK(infiniOpsIsRunnerPure(runner_, &pure));
  EXPECT_FALSE(pure);

  CTensor state;
  void* data = nullptr;
  ASSERT_OK(infiniOpsGetRunnerState(runner_, "offset", state.Receive()));
  ASSERT_OK(infiniOpsGetTensorData(state, &data));
  EXPECT_EQ(data, other.data());
}

TEST_F(CRunnerTest, AGraphThatMixesRowsRunsUnpaddedAndIsNotBatched) {
  ASSERT_OK(infiniOpsSoftmax(handle_, nullptr, x_, 0, nullptr, whole_));
  End(whole_);
  Create();
  Floats x(20, 1), y(20);
  ASSERT_OK(Run(Describe(x, {5, 4}), Describe(y, {5, 4})));
  for (const float share : y) EXPECT_FLOAT_EQ(share, 0.2F);

  const char* reason = nullptr;
  InfiniOpsBatcher batcher = nullptr;
  ASSERT_OK(infiniOpsGetRunnerObstacleToBatching(runner_, &reason));
  EXPECT_NE(std::string(reason).find("softmax"), std::string::npos);
  EXPECT_REFUSED(infiniOpsCreateBatcher(runner_, nullptr, &batcher), reason);
}

TEST_F(CRunnerTest, BadArgumentsAreRefusedByName) {
  RecordHalves();
  Create();
  const InfiniOpsTensor twice[] = {x_, x_};
  const char* const names[] = {"x", "x"};
  const std::int64_t negative = -1;
  EXPECT_REFUSED(Run(x_, half_, "z"), "no input named z; they are [x]");
  EXPECT_REFUSED(Run(x_, half_, "x", "z"), "no output named z");
  EXPECT_REFUSED(Run(x_, half_, nullptr), "NULL");
  EXPECT_REFUSED(Run(nullptr, half_), "x is NULL");
  EXPECT_REFUSED(Run(x_, whole_), "output y is float32[3, 2]");
  EXPECT_REFUSED(Run(Describe(x_data_), half_), "[12]");
  EXPECT_REFUSED(
      infiniOpsRun(nullptr, runner_, names, twice, 2, nullptr, nullptr, 0),
      "twice");
  EXPECT_REFUSED(
      infiniOpsRun(nullptr, runner_, nullptr, twice, 2, nullptr, nullptr, 0),
      "without names");
  EXPECT_REFUSED(
      infiniOpsRun(nullptr, runner_, nullptr, nullptr, 0, nullptr, nullptr, 0),
      "x is missing");
  EXPECT_REFUSED(infiniOpsPrepareRunner(runner_, &kBatch, &negative, 1),
                 "batch is -1");
  EXPECT_REFUSED(infiniOpsPrepareRunner(nullptr, nullptr, nullptr, 0),
                 "runner is NULL");
  EXPECT_EQ(out_data_, Floats(12, kJunk));
}

TEST_F(CRunnerTest, ItIsExplainedDrawnAndProfiled) {
  RecordHalves();
  Create();
  const std::int64_t rows = 8;
  std::string text(10'000, '\0');
  ASSERT_OK(infiniOpsExplainRunner(runner_, &kBatch, &rows, 1, text.data(),
                                   text.size(), nullptr));
  EXPECT_NE(text.find("mul"), std::string::npos);
  ASSERT_OK(infiniOpsDrawRunner(runner_, nullptr, nullptr, 0, text.data(),
                                text.size(), nullptr));
  EXPECT_TRUE(text.starts_with("strict digraph"));

  CProfile profile;
  const InfiniOpsTensor x = x_;
  text.assign(text.size(), '\0');
  ASSERT_OK(infiniOpsProfileRunner(handle_, runner_, nullptr, &x, 1, 2,
                                   profile.Receive()));
  ASSERT_OK(infiniOpsGetGraphProfileTable(profile, text.data(), text.size(),
                                          nullptr));
  EXPECT_NE(text.find("mul"), std::string::npos);
}

}  // namespace
}  // namespace infini::test
