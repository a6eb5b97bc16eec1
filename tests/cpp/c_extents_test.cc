// Sizes as expressions, from C.
#include <cstddef>
#include <cstdint>
#include <deque>
#include <numeric>
#include <string>
#include <utility>

#include "tests/cpp/c_support.h"

namespace infini::test {
namespace {

// Captures a function of x, [batch, seq, 2], at [3, 4, 2].
class CExtentsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(infiniOpsCreateConfig(config_.Receive()));
    Begin();
  }

  void Begin() {
    ASSERT_OK(infiniOpsBeginCapture(handle_));
    ASSERT_OK(infiniOpsDeclareExtent(handle_, "batch", 3, 0, INT64_MAX, 1));
    ASSERT_OK(infiniOpsDeclareExtent(handle_, "seq", 4, 1, 64, 1));
  }

  CTensor Temporary(const char* shape) {
    CTensor tensor;
    EXPECT_OK(infiniOpsCreateTemporarySymbolic(handle_, shape, kFloat32, kCpu,
                                               0, tensor.Receive()));
    return tensor;
  }

  CGraph End(InfiniOpsTensor output) {
    CGraph graph;
    EXPECT_OK(infiniOpsEndCapture(handle_, graph.Receive()));
    EXPECT_OK(infiniOpsMarkGraphInput(graph, x_, "x"));
    EXPECT_OK(infiniOpsNameGraphAxis(graph, x_, 0, "batch"));
    EXPECT_OK(infiniOpsNameGraphAxis(graph, x_, 1, "seq"));
    EXPECT_OK(infiniOpsMarkGraphOutput(graph, output, "y"));
    return graph;
  }

  void Create(InfiniOpsGraph graph) {
    ASSERT_OK(infiniOpsCreateRunner(graph, nullptr, runner_.Receive()));
  }

  // On x = 0, 1, 2 and so on. It fills `result_`.
  InfiniOpsStatus Run(std::int64_t batch, std::int64_t seq) {
    Floats x(batch * seq * 2);
    std::iota(x.begin(), x.end(), 0.0F);
    result_.assign(x.size(), -1);
    // Destroying them would clear the last error.
    const InfiniOpsTensor input =
        described_.emplace_back(Describe(x, {batch, seq, 2}));
    const InfiniOpsTensor output =
        described_.emplace_back(Describe(result_, {batch, seq, 2}));
    return infiniOpsRun(handle_, runner_, nullptr, &input, 1, nullptr, &output,
                        1);
  }

  // `expected(i, seq)` is element i of the result.
  template <typename Expected>
  void ExpectAtAllSizes(const Expected& expected) {
    for (const auto& [batch, seq] :
         {std::pair(3, 4), {1, 1}, {5, 1}, {4, 3}, {0, 2}, {7, 64}}) {
      ASSERT_OK(Run(batch, seq));
      for (int i = 0; i < batch * seq * 2; ++i)
        ASSERT_FLOAT_EQ(result_[i], expected(i, seq)) << batch << " by " << seq;
    }
  }

  CHandle handle_ = NewHandle();
  CConfig config_;
  CRunner runner_;
  Floats x_data_ = Floats(24);
  Floats y_data_ = Floats(24);
  Floats result_;
  std::deque<CTensor> described_;
  CTensor x_ = Describe(x_data_, {3, 4, 2});
  CTensor y_ = Describe(y_data_, {3, 4, 2});
};

TEST_F(CExtentsTest, RowsAreFlattenedAndReshapedBack) {
  const CTensor doubled = Temporary("seq * batch, 2");
  CTensor rows, back;
  ASSERT_OK(
      infiniOpsReshapeSymbolic(handle_, x_, "batch * seq, 2", rows.Receive()));
  ASSERT_OK(infiniOpsAdd(handle_, nullptr, rows, rows, doubled));
  ASSERT_OK(infiniOpsReshapeSymbolic(handle_, doubled, "batch, seq, 2",
                                     back.Receive()));
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, back, 1, y_));
  Create(End(y_));
  ExpectAtAllSizes([](int i, int /*seq*/) { return 2 * i + 1; });
}

TEST_F(CExtentsTest, ASizeIsANumberToAnOperator) {
  ASSERT_OK(infiniOpsSetConfigSymbolicArgument(
      config_, "other", "-(seq % 3) + 6 * seq ** -1 / 2"));
  ASSERT_OK(infiniOpsAddScalar(handle_, config_, x_, 0, y_));
  Create(End(y_));
  ExpectAtAllSizes([](int i, int seq) {
    return static_cast<float>(i) + static_cast<float>(3.0 / seq - seq % 3);
  });
}

TEST_F(CExtentsTest, TheLastPositionIsSlicedAndRepeated) {
  CTensor last, repeated;
  ASSERT_OK(infiniOpsSliceSymbolic(handle_, x_, 1, "seq - 1", nullptr, 1,
                                   last.Receive()));
  ASSERT_OK(infiniOpsBroadcastToSymbolic(handle_, last, "batch, seq, 2",
                                         repeated.Receive()));
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, repeated, 0, y_));
  Create(End(y_));
  ExpectAtAllSizes(
      [](int i, int seq) { return (i / (2 * seq) + 1) * 2 * seq - 2 + i % 2; });
}

TEST_F(CExtentsTest, GuardsAreListedAndRefuseSizes) {
  ASSERT_OK(infiniOpsRequireSizes(handle_, "batch <= 2 * seq"));
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, x_, 1, y_));
  Create(End(y_));
  std::size_t count = 0;
  std::string listed;
  ASSERT_OK(infiniOpsGetRunnerGuardCount(runner_, &count));
  for (std::size_t i = 0; i < count; ++i) {
    const char* guard = nullptr;
    ASSERT_OK(infiniOpsGetRunnerGuard(runner_, i, &guard));
    listed.append(guard).append(";");
  }
  EXPECT_EQ(listed, "seq >= 1;seq <= 64;2 * seq >= batch;");
  EXPECT_REFUSED(Run(2, 65), "seq is 65, but this graph needs seq <= 64");
  EXPECT_REFUSED(Run(3, 1), "batch is 3 and seq is 1");
  EXPECT_EQ(result_, Floats(6, -1));
  EXPECT_OK(Run(2, 1));
}

TEST_F(CExtentsTest, ASecondCaseTakesTheSizesThatTheFirstExcludes) {
  ASSERT_OK(infiniOpsRequireSizes(handle_, "seq > 1"));
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, x_, 1, y_));
  const CGraph first = End(y_);
  Begin();
  ASSERT_OK(infiniOpsAddScalar(handle_, nullptr, x_, 100, y_));
  ASSERT_OK(infiniOpsAddGraphCase(first, End(y_)));
  Create(first);
  ExpectAtAllSizes([](int i, int seq) { return i + (seq > 1 ? 1 : 100); });
}

TEST_F(CExtentsTest, BadTextNamesItsFaultAndInvalidatesTheCapture) {
  const std::pair<const char*, const char*> texts[] = {
      {"batch * ", "needs a number or a name"},
      {"(seq", "needs ')'"},
      {"seq seq", "needs an operator"},
      {"width", "not an extent of this capture"},
      {"seq / 2", "divide with //"},
      {"seq // (batch - 3)", "divided by zero"},
      {"99999999999999999999", "64 bits"}};
  for (const auto& [text, fault] : texts) {
    CTensor view;
    CGraph graph;
    EXPECT_REFUSED(infiniOpsReshapeSymbolic(handle_, x_, text, view.Receive()),
                   fault);
    EXPECT_REFUSED(infiniOpsEndCapture(handle_, graph.Receive()), fault);
    Begin();
  }
  for (const std::string& text : {std::string(65, '('), std::string(4097, ' ')})
    EXPECT_EQ(infiniOpsRequireSizes(handle_, text.c_str()),
              INFINI_OPS_STATUS_NOT_SUPPORTED);
}

}  // namespace
}  // namespace infini::test
