// The C++ graph classes: dependencies, the arena, rebinding and threads.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "infini/ops.h"
#include "tests/cpp/thread_support.h"

namespace infini::ops {
namespace {

using functional::Add;
using functional::Copy;
using functional::Mul;
using test::OnThreads;
using test::ScopedThreadCount;
using Floats = std::vector<float>;
using Lists = std::vector<std::vector<std::size_t>>;

constexpr DataType kFloat32 = DataType::kFloat32;
// Enough elements for an elementwise call to be split among threads.
constexpr std::size_t kLarge = 100000;

Tensor Of(Floats& values) { return {values.data(), {values.size()}}; }

Tensor Part(Floats& values, std::size_t start, std::size_t count) {
  return {&values[start], {count}};
}

Floats Read(const Tensor& tensor) {
  Floats values(tensor.numel());
  Copy({}, {}, tensor, false, Of(values));
  return values;
}

Graph Record(const std::function<void(const Handle&)>& work) {
  Capture capture;
  work(capture.handle());
  return capture.End();
}

std::string ErrorOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

// Adds `count` to `tensor`, by way of that many temporaries.
void AddOnes(const Handle& handle, const Tensor& tensor, int count) {
  std::optional<OwnedTensor> last(tensor);
  for (int i = 0; i < count; ++i) {
    const OwnedTensor next = Empty(handle, {tensor.numel()}, kFloat32);
    Add(handle, {}, *last, 1, next);
    last.emplace(next);
  }
  Copy(handle, {}, *last, false, tensor);
}

GraphExec Incrementer(Floats& values, int count) {
  return GraphExec(
      Record([&](const Handle& h) { AddOnes(h, Of(values), count); }));
}

TEST(GraphTest, DependenciesFollowByteRanges) {
  Floats x(8);
  Floats y(8);
  const Graph graph = Record([&](const Handle& h) {
    Copy(h, {}, Part(y, 0, 4), false, Part(x, 0, 4));
    Copy(h, {}, Part(y, 0, 4), false, Part(x, 4, 4));  // Touches, no more.
    Mul(h, {}, Part(x, 3, 2), 2, Part(y, 6, 2));       // Reads from both.
    Add(h, {}, Part(x, 7, 1), 1, Part(y, 5, 1));       // Reads from the second.
    Add(h, {}, Part(y, 4, 1), 1, Part(x, 3, 1));  // Overwrites what was read.
    Copy(h, {}, Of(x), false, Of(y));
  });
  EXPECT_EQ(graph.operators(),
            (std::vector<std::string_view>{"copy", "copy", "mul", "add", "add",
                                           "copy"}));
  EXPECT_EQ(graph.dependencies(),
            (Lists{{}, {}, {0, 1}, {1}, {0, 2}, {0, 1, 2, 3, 4}}));
}

// Random sums of windows that may overlap in any way, against plain loops. Then
// the same after the second buffer has been moved onto the first.
TEST(GraphTest, OverlappingWindowsGiveWhatALoopGives) {
  const ScopedThreadCount threads(3);
  constexpr std::size_t kWindow = kLarge / 2;
  std::mt19937 random(1);  // NOLINT(cert-msc*): tests must repeat.
  for (int round = 0; round < 6; ++round) {
    std::vector<std::uint32_t> memory(8 * kWindow);
    std::iota(memory.begin(), memory.end(), 0);
    std::vector<std::uint32_t> expected = memory;
    const auto window = [&](std::size_t start, std::size_t count) {
      return Tensor(&memory[start], {count}, DataType::kUInt32);
    };
    std::vector<std::size_t> starts(3 * std::size_t{12});
    for (std::size_t& start : starts) {
      start = random() % 2 * 4 * kWindow;
      start += random() % 7 * kWindow / 2;
    }
    GraphExec exec(Record([&](const Handle& h) {
      for (std::size_t i = 0; i < starts.size(); i += 3) {
        Add(h, {}, window(starts[i], kWindow), window(starts[i + 1], kWindow),
            window(starts[i + 2], kWindow));
      }
    }));
    for (const std::size_t second : {4 * kWindow, kWindow + 1}) {
      exec.Rebind(window(4 * kWindow, 4 * kWindow),
                  window(second, 4 * kWindow));
      exec.Launch({});
      const auto at = [&](std::size_t start) {
        return &expected[start < 4 * kWindow ? start
                                             : start - 4 * kWindow + second];
      };
      for (std::size_t i = 0; i < starts.size(); i += 3) {
        std::vector<std::uint32_t> sum(kWindow);
        std::transform(at(starts[i]), at(starts[i]) + kWindow,
                       at(starts[i + 1]), sum.begin(), std::plus());
        std::ranges::copy(sum, at(starts[i + 2]));
      }
      ASSERT_TRUE(memory == expected) << round << " " << second;
    }
  }
}

TEST(GraphTest, AChainOfTemporariesNeedsRoomForTwo) {
  Floats x(1024);
  const Graph graph = Record([&](const Handle& h) { AddOnes(h, Of(x), 20); });
  GraphExec reusing(graph);
  GraphExec plain(graph, {.optimize = false});
  EXPECT_LE(reusing.arena_bytes(), 2 * 4096U);
  EXPECT_EQ(plain.arena_bytes(), 20 * 4096U);
  reusing.Launch({});
  plain.Launch({});
  EXPECT_EQ(x, Floats(1024, 40));
}

TEST(GraphTest, TemporariesThatAreAliveTogetherStayApart) {
  const ScopedThreadCount threads(3);
  Floats x(kLarge, 1);
  Floats total(kLarge);
  GraphExec exec(Record([&](const Handle& h) {
    std::vector<OwnedTensor> multiples;
    for (int i = 1; i <= 20; ++i) {
      multiples.push_back(Empty(h, {kLarge}, kFloat32));
      Mul(h, {}, Of(x), i, multiples.back());
    }
    for (const Tensor& multiple : multiples) {
      AddOnes(h, multiple, 1);
      Add(h, {}, Of(total), multiple, Of(total));
    }
  }));
  exec.Launch({});
  EXPECT_TRUE(total == Floats(kLarge, 230));
}

TEST(GraphTest, OwnsItsScratch) {
  Floats x = {1, 2, 3, 4};
  alignas(64) float workspace[64] = {};
  // Shifting in place needs a copy of the input.
  GraphExec shift(Record([&](Handle h) {
    h.set_workspace(workspace);
    h.set_workspace_size_in_bytes(sizeof(workspace));
    Copy(h, {}, Part(x, 0, 3), false, Part(x, 1, 3));
  }));
  Floats large(kLarge);
  Incrementer(large, 3).Launch({});
  Copy({}, {}, Part(large, 1, kLarge - 1), false, Part(large, 0, kLarge - 1));
  const std::vector<Floats> canaries(100, Floats(16, 7));
  shift.Launch({});
  EXPECT_EQ(x, (Floats{1, 1, 2, 3}));
  EXPECT_EQ(canaries, std::vector(100, Floats(16, 7)));
  EXPECT_EQ(Floats(workspace, workspace + 64), Floats(64));
}

TEST(GraphTest, KeepsOwnedTensorsAliveAndThenLetsGo) {
  Floats out(1);
  std::weak_ptr<const Storage> storage;
  std::optional<GraphExec> exec;
  {
    const OwnedTensor input = Allocate({1}, kFloat32);
    storage = input.storage()->weak_from_this();
    functional::Fill({}, {}, input, 4, input);
    exec.emplace(
        Record([&](const Handle& h) { Add(h, {}, input, 1, Of(out)); }));
  }
  EXPECT_FALSE(storage.expired());
  exec->Launch({});
  EXPECT_EQ(out, Floats{5});
  exec.reset();
  EXPECT_TRUE(storage.expired());
}

TEST(GraphTest, APositionInATensorAdvancesAtEachReplay) {
  Floats table(300);
  std::iota(table.begin(), table.end(), 0.0F);
  std::int64_t position = 0;
  const Tensor index(&position, {1}, DataType::kInt64);
  Floats row(1);
  GraphExec exec(Record([&](const Handle& h) {
    functional::Embedding(h, {}, index, Reshape(Of(table), {300, 1}),
                          Reshape(Of(row), {1, 1}));
    Add(h, {}, index, 1, index);
  }));
  for (int step = 0; step < 300; ++step) {
    exec.Launch({});
    ASSERT_EQ(row[0], step);
  }
  EXPECT_TRUE(ErrorOf([&] { exec.Launch({}); }).starts_with("embedding"));
  position = 7;
  exec.Launch({});
  EXPECT_EQ(row[0], 7);
}

TEST(GraphTest, OutputsOfARunSurviveLaterRunsAndCanBeFedBack) {
  Floats x = {1, 2};
  Capture capture;
  const OwnedTensor input = capture.AddInputLike("x", Of(x));
  const OwnedTensor square = Empty(capture.handle(), {2}, kFloat32);
  Mul(capture.handle(), {}, input, input, square);
  capture.AddOutput(square, "square");
  const Graph graph = capture.End();
  const Runner runner(graph);
  const auto first = runner.Run({}, std::vector{Of(x)});
  const auto second = runner.Run({}, std::vector<Tensor>{first.at(0)});
  EXPECT_EQ(Read(first.at(0)), (Floats{1, 4}));
  EXPECT_EQ(Read(second.at(0)), (Floats{1, 16}));
  EXPECT_THROW(GraphExec{graph}, Error);
  EXPECT_THROW(runner.Run({}, std::vector{Part(x, 0, 1)}), Error);
}

TEST(GraphTest, OnlyAKeptTemporaryCanBeRead) {
  Floats x = {1, 2};
  Capture capture;
  const OwnedTensor hidden = Empty(capture.handle(), {2}, kFloat32);
  const OwnedTensor shown = Empty(capture.handle(), {2}, kFloat32);
  Add(capture.handle(), {}, Of(x), 1, hidden);
  Mul(capture.handle(), {}, hidden, hidden, shown);
  const OwnedTensor kept = capture.Keep(shown);
  EXPECT_THROW(RequireReadable(capture.handle(), kept), Error);
  GraphExec(capture.End()).Launch({});
  EXPECT_EQ(Read(kept), (Floats{4, 9}));
  EXPECT_NE(ErrorOf([&] { Read(hidden); }).find("graph.output"),
            std::string::npos);
}

TEST(GraphTest, APartlyWrittenTensorCannotBecomeATemporary) {
  Floats x(4);
  Floats out(4);
  const auto record = [&](std::size_t written) {
    return Record([&](const Handle& h) {
      functional::Fill(h, {}, Part(x, 0, 2), 1, Part(x, 0, 2));
      functional::Fill(h, {}, Part(x, 2, written), 2, Part(x, 2, written));
      Copy(h, {}, Of(x), false, Of(out));
    });
  };
  EXPECT_THROW(record(1).MarkTemporary(Of(x)), Error);
  Graph whole = record(2);
  whole.MarkTemporary(Of(x));
  GraphExec(whole).Launch({});
  EXPECT_EQ(out, (Floats{1, 1, 2, 2}));
  EXPECT_EQ(x, Floats(4));
}

TEST(RebindTest, SwapsAnInputAndAnOutput) {
  Floats a = {1};
  Floats b = {0};
  GraphExec exec(Record([&](const Handle& h) { Mul(h, {}, Of(a), 2, Of(b)); }));
  for (int step = 0; step < 10; ++step) {
    exec.Rebind(Of(a), Of(step % 2 == 0 ? a : b));
    exec.Rebind(Of(b), Of(step % 2 == 0 ? b : a));
    exec.Launch({});
  }
  EXPECT_EQ(a, Floats{1024});
  EXPECT_EQ(b, Floats{512});
}

TEST(RebindTest, PlansAgainAsOverlapComesAndGoes) {
  Floats in(64);
  Floats out(64);
  GraphExec exec(
      Record([&](const Handle& h) { Add(h, {}, Of(in), 1000, Of(out)); }));
  for (std::size_t start : {65, 64, 63, 128, 0, 100}) {
    Floats memory(192);
    std::iota(memory.begin(), memory.end(), 0.0F);
    Floats expected = memory;
    std::iota(expected.data() + start, expected.data() + start + 64, 1064.0F);
    exec.Rebind(Of(in), Part(memory, 64, 64));
    exec.Rebind(Of(out), Part(memory, start, 64));
    exec.Launch({});
    EXPECT_EQ(memory, expected) << start;
  }
}

TEST(RebindTest, RefusesToWriteAConstantOrOutsideTheReplacement) {
  Floats x = {1, 2, 3};
  Floats other(2);
  GraphExec exec(Record(
      [&](const Handle& h) { Add(h, {}, Part(x, 0, 2), 10, Part(x, 1, 2)); }));
  EXPECT_THROW(exec.Rebind(Of(x), Constant({}, Of(x))), Error);
  EXPECT_THROW(exec.Rebind(Part(x, 0, 2), Of(other)), Error);
  exec.Launch({});
  EXPECT_EQ(x, (Floats{1, 11, 12}));
}

TEST(RebindTest, ALaunchIntoACaptureTakesTheBindingsOfThatMoment) {
  Floats a(2);
  Floats b(2);
  std::optional<GraphExec> inner = Incrementer(a, 3);
  GraphExec outer(Record([&](const Handle& h) {
    inner->Launch(h);
    inner->Rebind(Of(a), Of(b));
    inner->Launch(h);
    inner->Launch(h);
    inner.reset();
  }));
  EXPECT_EQ(a, Floats(2));
  outer.Launch({});
  EXPECT_EQ(a, Floats(2, 3));
  EXPECT_EQ(b, Floats(2, 6));
}

TEST(CaptureTest, ASwallowedErrorStillLeavesNoGraph) {
  Floats x(3);
  Capture capture;
  EXPECT_THROW(Mul(capture.handle(), {}, Of(x), Part(x, 0, 2), Of(x)), Error);
  EXPECT_NE(ErrorOf([&] { capture.End(); }).find("mul: "), std::string::npos);
  EXPECT_THROW(capture.End(), Error);
}

TEST(CaptureTest, AnExceptionDropsTheRecordingAndFreesTheStream) {
  Floats x(1);
  Handle handle;
  handle.set_stream(&x);
  const auto abandon = [&] {
    const Capture capture(handle.stream());
    Add(handle, {}, Of(x), 100, Of(x));
    throw std::bad_alloc();
  };
  EXPECT_THROW(abandon(), std::bad_alloc);
  Add(handle, {}, Of(x), 1, Of(x));
  EXPECT_EQ(x, Floats{1});
}

TEST(GraphThreadsTest, ACaptureHindersNoOtherThread) {
  Floats own(4);
  GraphExec exec(Record([&](const Handle& h) {
    AddOnes(h, Of(own), 1);
    OnThreads(6, [](int /*index*/) {
      Floats x(4);
      for (int round = 0; round < 50; ++round) {
        AddOnes({}, Of(x), 1);
        Incrementer(x, 2).Launch({});
      }
      EXPECT_EQ(x, Floats(4, 150));
    });
    AddOnes(h, Of(own), 1);
  }));
  EXPECT_EQ(own, Floats(4));
  exec.Launch({});
  EXPECT_EQ(own, Floats(4, 2));
}

TEST(GraphThreadsTest, LaunchesOfOneExecAreSerialised) {
  const ScopedThreadCount threads(2);
  Floats x(kLarge);
  GraphExec exec = Incrementer(x, 3);
  OnThreads(4, [&](int /*index*/) {
    for (int round = 0; round < 50; ++round) exec.Launch({});
  });
  EXPECT_TRUE(x == Floats(kLarge, 600));
}

TEST(GraphThreadsTest, ExecsOfOneGraphRunSideBySide) {
  Floats recorded(kLarge);
  const OwnedTensor ten = Constant({}, Tensor(Floats{10}.data(), {1}));
  const Graph graph = Record([&](const Handle& h) {
    AddOnes(h, Of(recorded), 2);
    Add(h, {}, Of(recorded), ten, Of(recorded));
  });
  OnThreads(4, [&](int index) {
    Floats x(kLarge, static_cast<float>(index));
    GraphExec exec(graph);
    exec.Rebind(Of(recorded), Of(x));
    for (int round = 0; round < 50; ++round) exec.Launch({});
    EXPECT_TRUE(x == Floats(kLarge, static_cast<float>(600 + index)));
  });
}

// A race on purpose: only its first write shows that a launch is under way.
__attribute__((no_sanitize("thread"))) bool IsSet(const volatile float* flag) {
  return *flag != 0;
}

TEST(GraphThreadsTest, DestructionWaitsForALaunch) {
  Floats started(1);
  Floats x(kLarge);
  auto exec = std::make_unique<GraphExec>(Record([&](const Handle& h) {
    Add(h, {}, Of(started), 1, Of(started));
    for (int i = 0; i < 500; ++i) Add(h, {}, Of(x), Of(started), Of(x));
  }));
  const std::jthread launcher([&launched = *exec] { launched.Launch({}); });
  while (!IsSet(started.data())) std::this_thread::yield();
  exec.reset();
  EXPECT_TRUE(x == Floats(kLarge, 500));
}

TEST(GraphThreadsTest, AForkedChildCanReplay) {
  const ScopedThreadCount threads(3);
  Floats x(kLarge);
  GraphExec exec = Incrementer(x, 2);
  exec.Launch({});
  EXPECT_TRUE(test::HoldsInAForkedChild([&] {
    exec.Launch({});
    return x == Floats(kLarge, 4);
  }));
}

}  // namespace
}  // namespace infini::ops
