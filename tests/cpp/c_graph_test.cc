// Capture and replay through the C interface, alone and with the runtime's.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "infini/rt.h"
#include "tests/cpp/c_support.h"

namespace infini::test {
namespace {

namespace runtime = rt::runtime;

class CGraphTest : public testing::Test {
 protected:
  void Begin() { ASSERT_OK(infiniOpsBeginCapture(handle_)); }
  CExec End() { return EndAndInstantiate(handle_); }
  void Launch(InfiniOpsGraphExec exec) {
    EXPECT_OK(infiniOpsLaunchGraph(handle_, exec));
  }

  // out = (a + b) * b
  void AddThenMul(InfiniOpsTensor sum) {
    EXPECT_OK(infiniOpsAdd(handle_, nullptr, a_, b_, sum));
    EXPECT_OK(infiniOpsMul(handle_, nullptr, sum, b_, out_));
  }

  CTensor Temporary(std::int64_t extent) {
    CTensor tensor;
    EXPECT_OK(infiniOpsCreateTemporary(handle_, 1, &extent, kFloat32, kCpu, 0,
                                       tensor.Receive()));
    return tensor;
  }

  CHandle handle_ = NewHandle();
  CGraph graph_;
  Floats a_data_ = {1, 2, 3};
  Floats b_data_ = {10, 20, 30};
  Floats out_data_ = Floats(3);
  CTensor a_ = Describe(a_data_);
  CTensor b_ = Describe(b_data_);
  CTensor out_ = Describe(out_data_);
  const Floats expected_ = {110, 440, 990};
};

TEST_F(CGraphTest, AReplayReadsWhatTheBuffersHoldThen) {
  Begin();
  AddThenMul(Temporary(3));
  const CExec exec = End();
  EXPECT_EQ(out_data_, Floats(3));
  Launch(exec);
  EXPECT_EQ(out_data_, expected_);
  a_data_[0] = -9;
  EXPECT_OK(infiniOpsLaunchGraph(nullptr, exec));
  EXPECT_EQ(out_data_, (Floats{10, 440, 990}));
}

TEST_F(CGraphTest, AnEmptyGraphCanBeDetectedAndLaunched) {
  std::size_t count = 9;
  CExec exec;
  Begin();
  ASSERT_OK(infiniOpsEndCapture(handle_, graph_.Receive()));
  EXPECT_OK(infiniOpsGetGraphNodeCount(graph_, &count));
  EXPECT_EQ(count, 0U);
  ASSERT_OK(infiniOpsInstantiateGraph(graph_, nullptr, exec.Receive()));
  Launch(exec);
}

TEST_F(CGraphTest, CopiesTensorsStringsAndOptions) {
  std::string mode = "floor";
  double alpha = 2;
  Begin();
  EXPECT_OK(
      infiniOpsDivScalarRounded(handle_, nullptr, a_, -2, mode.c_str(), a_));
  EXPECT_OK(infiniOpsGemmFull(
      handle_, nullptr, Describe(b_data_, {1, 1}), Describe(a_data_, {1, 3}),
      nullptr, &alpha, nullptr, nullptr, nullptr, Describe(out_data_, {1, 3})));
  mode = "trunc";
  alpha = 0;
  EXPECT_OK(infiniOpsSetTensorData(a_, b_data_.data()));
  EXPECT_OK(infiniOpsSetTensorShape(a_, 0, nullptr));
  Launch(End());
  EXPECT_EQ(out_data_, (Floats{-20, -20, -40}));
}

TEST_F(CGraphTest, ConstantsOutliveTheirTensorsHandleAndGraph) {
  Floats weights = {1, 0, 0, 1, 1, 0, 1, 1, 1};
  CTensor weight;
  CTensor bias;
  ASSERT_OK(infiniOpsCreateConstant(handle_, Describe(weights, {3, 3}),
                                    weight.Receive()));
  Begin();
  ASSERT_OK(infiniOpsCreateConstant(handle_, b_, bias.Receive()));
  EXPECT_OK(infiniOpsLinear(handle_, nullptr, a_, weight, bias, out_));
  const CExec exec = End();
  weights.assign(9, 0);
  b_data_.assign(3, 0);
  handle_.Reset();
  // These would land on the memory of the old ones, had that been freed.
  ASSERT_OK(infiniOpsCreateConstant(nullptr, Describe(weights, {3, 3}),
                                    weight.Receive()));
  ASSERT_OK(infiniOpsCreateConstant(nullptr, b_, bias.Receive()));
  Launch(exec);
  EXPECT_EQ(out_data_, (Floats{11, 23, 36}));
}

TEST_F(CGraphTest, RecordsThroughViewsOfATemporary) {
  CTensor even;
  CTensor odd;
  CTensor head;
  Begin();
  const CTensor mixed = Temporary(6);
  ASSERT_OK(infiniOpsSlice(handle_, mixed, 0, 0, 6, 2, even.Receive()));
  ASSERT_OK(infiniOpsSlice(handle_, mixed, 0, 1, 6, 2, odd.Receive()));
  ASSERT_OK(infiniOpsSlice(handle_, mixed, 0, 1, 4, 1, head.Receive()));
  EXPECT_OK(infiniOpsCopy(handle_, nullptr, a_, false, even));
  EXPECT_OK(infiniOpsCopy(handle_, nullptr, b_, false, odd));
  EXPECT_OK(infiniOpsCopy(handle_, nullptr, head, false, out_));
  Launch(End());
  EXPECT_EQ(out_data_, (Floats{10, 2, 20}));
  EXPECT_REFUSED(infiniOpsCopy(handle_, nullptr, head, false, out_),
                 "temporary");
  Begin();
  EXPECT_REFUSED(infiniOpsCopy(handle_, nullptr, head, false, out_),
                 "temporary");
}

TEST_F(CGraphTest, AMarkedTemporaryMovesIntoTheArenaOfLaterExecs) {
  Floats sum_data(3);
  const CTensor sum = Describe(sum_data);
  CExec before;
  CExec after;
  std::size_t bytes = 0;
  Begin();
  AddThenMul(sum);
  ASSERT_OK(infiniOpsEndCapture(handle_, graph_.Receive()));
  ASSERT_OK(infiniOpsInstantiateGraph(graph_, nullptr, before.Receive()));
  EXPECT_REFUSED(infiniOpsMarkGraphTemporary(graph_, a_), "read it before");
  EXPECT_REFUSED(infiniOpsMarkGraphTemporary(graph_, Describe(sum_data, {2})),
                 "around it");
  EXPECT_OK(infiniOpsMarkGraphTemporary(graph_, sum));
  ASSERT_OK(infiniOpsInstantiateGraph(graph_, nullptr, after.Receive()));
  EXPECT_OK(infiniOpsGetGraphExecArenaSize(after, &bytes));
  EXPECT_EQ(bytes, 0U);  // It is fused away.
  Launch(after);
  EXPECT_EQ(out_data_, expected_);
  EXPECT_EQ(sum_data, Floats(3));
  Launch(before);
  EXPECT_EQ(sum_data, (Floats{11, 22, 33}));
}

TEST_F(CGraphTest, OptionsTurnArenaReuseOff) {
  Owner<InfiniOpsGraphOptions, infiniOpsDestroyGraphOptions> options;
  ASSERT_OK(infiniOpsCreateGraphOptions(options.Receive()));
  Begin();
  for (int i = 0; i < 4; ++i) AddThenMul(Temporary(3));
  ASSERT_OK(infiniOpsEndCapture(handle_, graph_.Receive()));
  const auto arena_bytes = [&] {
    CExec exec;
    std::size_t bytes = 0;
    EXPECT_OK(infiniOpsInstantiateGraph(graph_, options, exec.Receive()));
    EXPECT_OK(infiniOpsGetGraphExecArenaSize(exec, &bytes));
    return bytes;
  };
  const std::size_t reused = arena_bytes();
  EXPECT_OK(infiniOpsSetGraphOptionsOptimize(options, false));
  EXPECT_LT(reused, arena_bytes());
}

// Asks for the size, and then for the text.
template <typename Object>
std::string TextOf(InfiniOpsStatus (*get)(Object, char*, size_t, size_t*),
                   std::type_identity_t<Object> object) {
  std::size_t size = 0;
  EXPECT_OK(get(object, nullptr, 0, &size));
  std::string text(size, '?');
  EXPECT_REFUSED(get(object, text.data(), size - 1, nullptr), "capacity");
  EXPECT_OK(get(object, text.data(), size, nullptr));
  EXPECT_EQ(text.find('\0'), size - 1);
  return text;
}

TEST_F(CGraphTest, APassCanBeSwitchedOffByName) {
  Owner<InfiniOpsGraphOptions, infiniOpsDestroyGraphOptions> options;
  ASSERT_OK(infiniOpsCreateGraphOptions(options.Receive()));
  Begin();
  AddThenMul(Temporary(3));
  ASSERT_OK(infiniOpsEndCapture(handle_, graph_.Receive()));
  const auto is_fused = [&] {
    CExec exec;
    EXPECT_OK(infiniOpsInstantiateGraph(graph_, options, exec.Receive()));
    return TextOf(infiniOpsExplainGraph, exec).find("add + mul") !=
           std::string::npos;
  };
  EXPECT_TRUE(is_fused());
  EXPECT_REFUSED(infiniOpsDisableGraphPass(options, "fuse"), "fuse_norms");
  EXPECT_REFUSED(infiniOpsDisableGraphPass(options, nullptr), "name is NULL");
  EXPECT_OK(infiniOpsDisableGraphPass(options, "fuse_elementwise"));
  EXPECT_FALSE(is_fused());
}

TEST_F(CGraphTest, DrawsAndProfiles) {
  Begin();
  AddThenMul(Temporary(3));
  const CExec exec = EndAndInstantiate(handle_);
  EXPECT_TRUE(TextOf(infiniOpsDrawGraph, exec).starts_with("strict digraph"));

  Owner<InfiniOpsGraphProfile, infiniOpsDestroyGraphProfile> profile;
  EXPECT_REFUSED(infiniOpsProfileGraph(handle_, exec, 0, profile.Receive()),
                 "runs is 0");
  ASSERT_OK(infiniOpsProfileGraph(handle_, exec, 2, profile.Receive()));
  EXPECT_EQ(out_data_, expected_);
  for (auto* get :
       {infiniOpsGetGraphProfileTable, infiniOpsGetGraphProfileTrace})
    EXPECT_NE(TextOf(get, profile).find("add + mul"), std::string::npos);
}

TEST_F(CGraphTest, RebindsByTheRecordedTensorAndOnlyToItsLayout) {
  Floats next = {0, 0, 0, -9, -19, -29};
  Ints integers(3);
  const CTensor strided = Describe(next, {3});
  ASSERT_OK(infiniOpsSetTensorStride(strided, Ints{2}.data()));
  Begin();
  AddThenMul(Temporary(3));
  const CExec exec = End();
  const CTensor last = Describe(&next[3], 12, kFloat32, {3});
  EXPECT_OK(infiniOpsRebindGraphTensor(exec, a_, last));
  EXPECT_REFUSED(infiniOpsRebindGraphTensor(exec, last, a_), "did not record");
  EXPECT_REFUSED(infiniOpsRebindGraphTensor(exec, a_, Describe(next)), "[6]");
  EXPECT_REFUSED(infiniOpsRebindGraphTensor(exec, a_, strided), "strides [2]");
  EXPECT_REFUSED(infiniOpsRebindGraphTensor(exec, a_, Describe(integers)),
                 "int64");
  Launch(exec);
  EXPECT_EQ(out_data_, (Floats{10, 20, 30}));
  EXPECT_OK(infiniOpsRebindGraphTensor(exec, a_, a_));
  Launch(exec);
  EXPECT_EQ(out_data_, expected_);
}

TEST_F(CGraphTest, TheByteSizeSaysWhetherAWholeBufferFitsTheReplacement) {
  Floats next = {7, 8, 9};
  const CTensor first = Describe(a_data_, {1});
  Begin();
  EXPECT_OK(infiniOpsMul(handle_, nullptr, a_, first, out_));
  const CExec exec = End();
  EXPECT_REFUSED(infiniOpsRebindGraphTensor(
                     exec, first, Describe(next.data(), 8, kFloat32, {1})),
                 "outside");
  EXPECT_OK(infiniOpsRebindGraphTensor(exec, first, Describe(next, {1})));
  Launch(exec);
  EXPECT_EQ(out_data_, (Floats{49, 56, 63}));
}

TEST_F(CGraphTest, AFailedCallLeavesNoGraphAndTheNextCaptureWorks) {
  CTensor made;
  const std::map<std::string, std::function<InfiniOpsStatus()>> failures = {
      {"mul",
       [&] {
         return infiniOpsMul(handle_, nullptr, a_, Describe(b_data_, {2}), a_);
       }},
      {"other is NULL",
       [&] { return infiniOpsAdd(handle_, nullptr, a_, nullptr, a_); }},
      {"nothing has written",
       [&] { return infiniOpsRelu(handle_, nullptr, Temporary(3), a_); }},
      {"synchronised", [&] { return infiniOpsSynchronize(handle_); }},
      {"exec is NULL", [&] { return infiniOpsLaunchGraph(handle_, nullptr); }},
      {"to is NULL",
       [&] { return infiniOpsFillMemory(handle_, kCpu, nullptr, 0, 1); }},
      {"step",
       [&] { return infiniOpsSlice(handle_, a_, 0, 0, 1, 0, made.Receive()); }},
      {"capture writes",
       [&] { return infiniOpsCreateConstant(handle_, out_, made.Receive()); }}};
  for (const auto& [cause, fail] : failures) {
    Begin();
    AddThenMul(out_);
    EXPECT_EQ(fail(), kInvalid) << cause;
    AddThenMul(out_);
    auto graph = reinterpret_cast<InfiniOpsGraph>(this);
    EXPECT_REFUSED(infiniOpsEndCapture(handle_, &graph), cause);
    EXPECT_EQ(graph, nullptr);
  }
  EXPECT_EQ(out_data_, Floats(3));
  Begin();
  AddThenMul(out_);
  Launch(End());
  EXPECT_EQ(out_data_, expected_);
}

TEST_F(CGraphTest, RefusesCallsOutOfTurn) {
  EXPECT_REFUSED(infiniOpsEndCapture(handle_, graph_.Receive()),
                 "not capturing");
  EXPECT_REFUSED(infiniOpsAbortCapture(handle_), "not capturing");
  Begin();
  EXPECT_REFUSED(infiniOpsBeginCapture(handle_), "already capturing");
  EXPECT_REFUSED(infiniOpsSetHandleStream(handle_, nullptr), "capturing");
  AddThenMul(out_);
  EXPECT_OK(infiniOpsAbortCapture(handle_));
  EXPECT_EQ(out_data_, Floats(3));
  AddThenMul(out_);
  EXPECT_EQ(out_data_, expected_);
}

TEST_F(CGraphTest, RefusesNullButDestroysIt) {
  std::size_t size = 0;
  Begin();
  const CExec exec = End();
  CExec other;
  Begin();
  ASSERT_OK(infiniOpsEndCapture(handle_, graph_.Receive()));
  Begin();
  CGraph unmade;
  const InfiniOpsStatus statuses[] = {
      infiniOpsBeginCapture(nullptr),
      infiniOpsAbortCapture(nullptr),
      infiniOpsEndCapture(nullptr, unmade.Receive()),
      infiniOpsEndCapture(handle_, nullptr),
      infiniOpsGetGraphNodeCount(nullptr, &size),
      infiniOpsGetGraphNodeCount(graph_, nullptr),
      infiniOpsMarkGraphTemporary(nullptr, a_),
      infiniOpsMarkGraphTemporary(graph_, nullptr),
      infiniOpsCreateGraphOptions(nullptr),
      infiniOpsSetGraphOptionsOptimize(nullptr, true),
      infiniOpsInstantiateGraph(nullptr, nullptr, other.Receive()),
      infiniOpsInstantiateGraph(graph_, nullptr, nullptr),
      infiniOpsGetGraphExecArenaSize(nullptr, &size),
      infiniOpsGetGraphExecArenaSize(exec, nullptr),
      infiniOpsRebindGraphTensor(nullptr, a_, a_),
      infiniOpsRebindGraphTensor(exec, nullptr, a_),
      infiniOpsRebindGraphTensor(exec, a_, nullptr)};
  for (const auto& status : statuses) {
    EXPECT_EQ(status, kInvalid) << &status - statuses;
  }
  EXPECT_OK(infiniOpsDestroyGraph(nullptr));
  EXPECT_OK(infiniOpsDestroyGraphOptions(nullptr));
  EXPECT_OK(infiniOpsDestroyGraphExec(nullptr));
}

// The handle is on a stream of the runtime's.
class CStreamTest : public CGraphTest {
 protected:
  void SetUp() override {
    ASSERT_EQ(runtime::StreamCreate(&stream_), 0);
    Attach(handle_, stream_);
  }
  void TearDown() override { runtime::StreamDestroy(stream_); }

  static void Attach(InfiniOpsHandle handle, runtime::Stream stream) {
    ASSERT_OK(
        infiniOpsSetHandleStream(handle, static_cast<InfiniOpsStream>(stream)));
  }

  runtime::Stream stream_ = nullptr;
};

TEST_F(CStreamTest, AllWorkOnTheStreamLandsInOneGraph) {
  const CHandle second = NewHandle();
  Attach(second, stream_);
  Begin();
  EXPECT_REFUSED(infiniOpsBeginCapture(second), "already capturing");
  EXPECT_EQ(runtime::MemcpyAsync(out_data_.data(), a_data_.data(), 12,
                                 runtime::kMemcpyDeviceToDevice, stream_),
            0);
  EXPECT_OK(infiniOpsAdd(second, nullptr, out_, b_, out_));
  EXPECT_OK(
      infiniOpsCopyMemory(handle_, kCpu, &out_data_[1], out_data_.data(), 8));
  EXPECT_OK(infiniOpsFillMemory(handle_, kCpu, out_data_.data(), 0, 4));
  EXPECT_OK(infiniOpsCopyMemory(handle_, kCpu, nullptr, nullptr, 0));
  const CExec exec = End();
  EXPECT_EQ(out_data_, Floats(3));
  Launch(exec);
  EXPECT_EQ(out_data_, (Floats{0, 11, 22}));
}

TEST_F(CStreamTest, DestroyingAHandleFreesItsStream) {
  CHandle second = NewHandle();
  Attach(second, stream_);
  ASSERT_OK(infiniOpsBeginCapture(second));
  second.Reset();
  AddThenMul(out_);
  EXPECT_EQ(out_data_, expected_);
}

TEST_F(CStreamTest, TheRuntimesCaptureRecordsOperatorsOnAForkedStream) {
  runtime::Stream side = nullptr;
  runtime::Event event = nullptr;
  runtime::Graph graph = nullptr;
  runtime::GraphExec exec = nullptr;
  ASSERT_EQ(runtime::StreamCreate(&side), 0);
  ASSERT_EQ(runtime::EventCreate(&event), 0);
  const CHandle side_handle = NewHandle();
  Attach(side_handle, side);

  ASSERT_EQ(runtime::StreamBeginCapture(
                stream_, runtime::StreamCaptureMode::kStreamCaptureModeRelaxed),
            0);
  EXPECT_EQ(runtime::MemsetAsync(a_data_.data(), 0, 4, stream_), 0);
  EXPECT_EQ(runtime::EventRecord(event, stream_), 0);
  EXPECT_EQ(runtime::StreamWaitEvent(side, event, 0), 0);
  EXPECT_OK(infiniOpsAdd(side_handle, nullptr, a_, b_, out_));
  EXPECT_EQ(runtime::EventRecord(event, side), 0);
  EXPECT_EQ(runtime::StreamWaitEvent(stream_, event, 0), 0);
  EXPECT_OK(infiniOpsMul(handle_, nullptr, out_, b_, out_));
  ASSERT_EQ(runtime::StreamEndCapture(stream_, &graph), 0);
  ASSERT_EQ(runtime::GraphInstantiate(&exec, graph), 0);
  EXPECT_EQ(runtime::GraphDestroy(graph), 0);
  EXPECT_EQ(out_data_, Floats(3));

  // The two kinds of graph nest.
  Begin();
  EXPECT_EQ(runtime::GraphLaunch(exec, stream_), 0);
  const CExec outer = End();
  EXPECT_EQ(out_data_, Floats(3));
  EXPECT_EQ(runtime::GraphLaunch(exec, stream_), 0);
  EXPECT_EQ(out_data_, (Floats{100, 440, 990}));
  EXPECT_EQ(runtime::GraphExecDestroy(exec), 0);
  b_data_[0] = 5;
  Launch(outer);
  EXPECT_EQ(out_data_, (Floats{25, 440, 990}));
  EXPECT_EQ(runtime::EventDestroy(event), 0);
  EXPECT_EQ(runtime::StreamDestroy(side), 0);
}

TEST_F(CStreamTest, AFailedOperatorInvalidatesTheRuntimesCapture) {
  runtime::Graph graph = nullptr;
  ASSERT_EQ(runtime::StreamBeginCapture(stream_, {}), 0);
  EXPECT_REFUSED(infiniOpsAdd(handle_, nullptr, a_, nullptr, out_), "other");
  EXPECT_EQ(runtime::StreamEndCapture(stream_, &graph),
            runtime::kErrorStreamCaptureInvalidated);
}

}  // namespace
}  // namespace infini::test
