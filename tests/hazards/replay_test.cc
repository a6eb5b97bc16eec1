// A recording outlives its memory, fixes what should vary, or is fragile.
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <set>

#include "tests/cpp/thread_support.h"
#include "tests/hazards/on_each_device.h"

namespace infini::test {
namespace {

class ReplayHazard : public OnEachDevice {
 protected:
  CExec RecordDoubling(InfiniOpsTensor from, InfiniOpsTensor to) {
    return Record(
        [&] { EXPECT_OK(infiniOpsAdd(handle, nullptr, from, from, to)); });
  }

  // x += x.T, which needs scratch for a copy.
  CExec RecordSymmetrising(InfiniOpsTensor x, std::int64_t side) {
    const CTensor transposed = View(x, 0, {side, side}, {1, side});
    return Record(
        [&] { EXPECT_OK(infiniOpsAdd(handle, nullptr, x, transposed, x)); });
  }

  // From the library's own allocator.
  CTensor Owned(const Floats& values) {
    const std::int64_t shape[] = {2, 2};
    CTensor tensor;
    EXPECT_OK(infiniOpsCreateTemporary(handle, 2, shape, kFloat32, device, 0,
                                       tensor.Receive()));
    Write(tensor, values);
    return tensor;
  }

  const CTensor x_ = Put({1, 2, 3, 4}, {2, 2});
  const CTensor y_ = Full({2, 2}, 0);
  const Floats doubled_ = {2, 4, 6, 8};
  const Floats junk_ = Floats(4, 777);
};

TEST_P(ReplayHazard, ItsScratchSurvivesLargerWorkAndOtherGraphs) {
  const CExec small = RecordSymmetrising(x_, 2);
  Launch(RecordSymmetrising(Full({64, 64}, 1), 64));
  const CTensor canary = Owned(junk_);
  Launch(small);
  EXPECT_EQ(Read(x_), (Floats{2, 5, 5, 8}));
  EXPECT_EQ(Read(canary), junk_);
}

TEST_P(ReplayHazard, AnInputThatTheLibraryOwnsIsKeptAlive) {
  const CExec exec = RecordDoubling(Owned({1, 2, 3, 4}), y_);
  const CTensor successor = Owned(junk_);
  Launch(exec);
  EXPECT_EQ(Read(y_), doubled_);
}

TEST_P(ReplayHazard, LayoutsAndOptionsAreCopied) {
  const CTensor sums = New({2});
  std::int64_t axes[] = {1, 0};
  const CGraph graph = Capture([&] {
    EXPECT_OK(infiniOpsSum(handle, nullptr, x_, axes, 1, false, nullptr, sums));
  });
  axes[0] = 0;
  ASSERT_OK(infiniOpsSetTensorStride(x_, axes));
  CExec exec;
  ASSERT_OK(infiniOpsInstantiateGraph(graph, nullptr, exec.Receive()));
  Launch(exec);
  EXPECT_EQ(Read(sums), (Floats{3, 7}));
}

TEST_P(ReplayHazard, DestroyingAnExecWaitsForItsLaunch) {
  CExec exec = RecordSymmetrising(x_, 2);
  Launch(exec);
  exec.Reset();
  Launch(RecordSymmetrising(y_, 2));
  EXPECT_EQ(Read(x_), (Floats{2, 5, 5, 8}));
}

TEST_P(ReplayHazard, OneRecordingServes300Positions) {
  constexpr std::int64_t kSteps = 300;
  const Ints token = {1, 1, 1, 8};
  const CTensor zeros = Full(token, 0);
  const CTensor value = Full(token, 0);
  const CTensor out = New(token);
  const CTensor keys = Full({1, kSteps, 1, 8}, NAN);
  const CTensor values = Full({1, kSteps, 1, 8}, NAN);
  const CTensor length = Full({1}, 0, kInt32);
  const std::int64_t window[] = {-1, -1};
  const CExec exec = Record([&] {
    EXPECT_OK(infiniOpsFlashAttnWithKvcacheFull(
        handle, nullptr, zeros, keys, values, zeros, value, nullptr, nullptr,
        length, nullptr, nullptr, nullptr, nullptr, nullptr, true, window, 2, 0,
        false, 0, false, out, nullptr));
    EXPECT_OK(infiniOpsAddScalar(handle, nullptr, length, 1, length));
    EXPECT_OK(infiniOpsAddScalar(handle, nullptr, value, 2, value));
  });
  // With equal scores it is the mean of 0, 2, 4 and so on.
  for (int step = 0; step < kSteps; ++step) {
    Launch(exec);
    ASSERT_NEAR(Read(out)[7], step, 1e-3);
  }
}

TEST_P(ReplayHazard, AnotherInputIsFollowedOrRefused) {
  const CExec exec = RecordDoubling(x_, y_);
  const CTensor other = Full({2, 2}, 5);
  for (const CTensor& misfit :
       {New({4}), New({2, 2}, kInt32), View(other, 0, {2, 2}, {1, 2})})
    EXPECT_EQ(infiniOpsRebindGraphTensor(exec, x_, misfit), kInvalid);
  ASSERT_OK(infiniOpsRebindGraphTensor(exec, x_, other));
  Launch(exec);
  EXPECT_EQ(Read(y_), Floats(4, 10));
}

TEST_P(ReplayHazard, ReplaysDrawWhatEagerCallsWould) {
  const CTensor logits = Full({1, 1000}, 0);
  const CTensor one = Full({1}, 1);
  const CTensor all = Full({1}, 0, kInt32);
  const CTensor state = Put(Ints{7, 0}, {1, 2}, kInt64);
  const CTensor token = New({1}, kInt64);
  const auto draw = [&] {
    EXPECT_OK(
        infiniOpsSample(handle, nullptr, logits, one, all, one, state, token));
  };
  const CExec exec = Record(draw);
  Ints replayed;
  for (int i = 0; i < 3; ++i) {
    Launch(exec);
    replayed.push_back(Read<std::int64_t>(token)[0]);
  }
  EXPECT_EQ(std::set(replayed.begin(), replayed.end()).size(), 3U);
  Write(state, Ints{7, 0});
  for (const std::int64_t expected : replayed) {
    draw();
    EXPECT_EQ(Read<std::int64_t>(token)[0], expected);
  }
}

TEST_P(ReplayHazard, AResultCanBeKeptAndFedBack) {
  const CExec exec = RecordDoubling(x_, y_);
  const CTensor next = New({2, 2});
  Launch(exec);
  ASSERT_OK(infiniOpsRebindGraphTensor(exec, y_, next));
  ASSERT_OK(infiniOpsRebindGraphTensor(exec, x_, y_));
  Launch(exec);
  EXPECT_EQ(Read(y_), doubled_);
  EXPECT_EQ(Read(next), (Floats{4, 8, 12, 16}));
}

TEST_P(ReplayHazard, AFreshProcessNeedsNoWarmUp) {
  const auto count_three_replays = [&] {
    const CTensor counter = Put({0});
    const CExec exec = Record([&] {
      EXPECT_OK(infiniOpsAddScalar(handle, nullptr, counter, 1, counter));
      EXPECT_OK(infiniOpsMatmul(handle, nullptr, x_, x_, y_));
    });
    for (int i = 0; i < 3; ++i) Launch(exec);
    const bool is_right = Read(y_) == Floats{7, 10, 15, 22};
    std::_Exit(is_right ? static_cast<int>(Read(counter)[0]) : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // Starts the program anew.
  EXPECT_EXIT(count_three_replays(), testing::ExitedWithCode(3), "");
}

TEST_P(ReplayHazard, ACaptureHindersNoOtherThread) {
  const CExec exec = Record([&] {
    OnThreads(3, [&](int /*thread*/) {
      Bench own(device);
      const CTensor count = own.Full({1}, 0);
      const auto add_one = [&] {
        EXPECT_OK(infiniOpsAddScalar(own.handle, nullptr, count, 1, count));
      };
      for (int i = 0; i < 20; ++i) {
        add_one();
        own.Launch(own.Record(add_one));
      }
      EXPECT_EQ(own.Read(count), Floats{40});
    });
    EXPECT_OK(infiniOpsAdd(handle, nullptr, x_, x_, y_));
  });
  Launch(exec);
  EXPECT_EQ(Read(y_), doubled_);
}

TEST_P(ReplayHazard, AFailedCaptureLeavesNoGraph) {
  const CTensor misfit = New({3});
  CGraph graph;
  ASSERT_OK(infiniOpsBeginCapture(handle));
  EXPECT_OK(infiniOpsRelu(handle, nullptr, x_, y_));
  EXPECT_REFUSED(infiniOpsMul(handle, nullptr, x_, misfit, y_), "mul");
  EXPECT_REFUSED(infiniOpsEndCapture(handle, graph.Receive()), "mul");
  EXPECT_TRUE(graph == nullptr);
  EXPECT_EQ(Read(y_), Floats(4, 0));
  Launch(RecordDoubling(x_, y_));
  EXPECT_EQ(Read(y_), doubled_);
}

TEST_P(ReplayHazard, AnOldExecMayGoDuringACapture) {
  CExec old = RecordSymmetrising(y_, 2);
  Launch(old);
  Launch(Record([&] {
    EXPECT_OK(infiniOpsAdd(handle, nullptr, x_, x_, y_));
    old.Reset();
  }));
  EXPECT_EQ(Read(y_), doubled_);
}

TEST_P(ReplayHazard, LaunchesFromOtherThreadsAreSerialised) {
  Write(y_, Floats(4, 1));
  const CExec exec = RecordSymmetrising(y_, 2);
  OnThreads(4, [&](int /*thread*/) {
    const Bench own(device);
    for (int i = 0; i < 5; ++i) own.Launch(exec);
  });
  EXPECT_EQ(Read(y_), Floats(4, 1 << 20));
}

TEST_P(ReplayHazard, AFailedReplayIsReported) {
  const CTensor rows = Put(Ints{1, 0}, {2}, kInt64);
  const CExec exec = Record(
      [&] { EXPECT_OK(infiniOpsEmbedding(handle, nullptr, rows, x_, y_)); });
  Write(rows, Ints{0, 2});
  EXPECT_EQ(Finish(infiniOpsLaunchGraph(handle, exec)), kInvalid);
  Write(rows, Ints{1, 0});
  Launch(exec);
  EXPECT_EQ(Read(y_), (Floats{3, 4, 1, 2}));
}

INSTANTIATE_ON_EACH_DEVICE(ReplayHazard);

}  // namespace
}  // namespace infini::test
