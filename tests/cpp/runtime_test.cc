// The runtime's calls and its thread pool, without the operator library.
#include <gtest/gtest.h>
#include <oneapi/tbb/parallel_for.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

#include "infini/rt.h"
#include "infini/rt/cpu/runtime_.h"
#include "tests/cpp/thread_support.h"

namespace infini::rt::runtime {
namespace {

using Bytes = std::array<std::uint8_t, 4>;
using Cpu = Runtime<Device::Type::kCpu>;
using test::ScopedThreadCount;

constexpr auto kGlobal = StreamCaptureMode::kStreamCaptureModeGlobal;

static_assert(std::is_same_v<Error, int>);
static_assert(std::is_same_v<MemcpyKind, int>);
static_assert(std::is_same_v<Stream, void*>);
static_assert(std::is_same_v<Event, void*>);
static_assert(std::is_same_v<Graph, void*>);
static_assert(std::is_same_v<GraphExec, void*>);
static_assert(std::array{kSuccess, Cpu::kSuccess, Cpu::kErrorInvalidValue,
                         Cpu::kErrorMemoryAllocation} ==
              std::array{0, 0, 1, 2});
static_assert(std::array{kMemcpyHostToHost, kMemcpyHostToDevice,
                         kMemcpyDeviceToHost,
                         kMemcpyDeviceToDevice} == std::array{0, 1, 2, 3});
static_assert(std::array{Cpu::kMemcpyHostToHost, Cpu::kMemcpyHostToDevice,
                         Cpu::kMemcpyDeviceToHost,
                         Cpu::kMemcpyDeviceToDevice} == std::array{0, 1, 2, 3});
static_assert(static_cast<int>(kGlobal) == 0);
static_assert(
    static_cast<int>(StreamCaptureMode::kStreamCaptureModeThreadLocal) == 1);
static_assert(static_cast<int>(StreamCaptureMode::kStreamCaptureModeRelaxed) ==
              2);
static_assert(Cpu::kDeviceType == Device::Type::kCpu && Cpu::Validate());

class RuntimeTest : public testing::Test {
 protected:
  void SetUp() override {
    set_runtime_device_type(Device::Type::kCpu);
    ASSERT_EQ(StreamCreate(&stream_), kSuccess);
    ASSERT_EQ(StreamCreate(&side_), kSuccess);
    ASSERT_EQ(EventCreate(&event_), kSuccess);
  }

  void TearDown() override {
    EXPECT_EQ(GraphExecDestroy(exec_), kSuccess);
    EXPECT_EQ(EventDestroy(event_), kSuccess);
    EXPECT_EQ(StreamDestroy(side_), kSuccess);
    EXPECT_EQ(StreamDestroy(stream_), kSuccess);
  }

  void Begin() { ASSERT_EQ(StreamBeginCapture(stream_, kGlobal), kSuccess); }

  void EndAndInstantiate() {
    Graph graph = nullptr;
    ASSERT_EQ(StreamEndCapture(stream_, &graph), kSuccess);
    ASSERT_EQ(GraphExecDestroy(exec_), kSuccess);
    ASSERT_EQ(GraphInstantiate(&exec_, graph), kSuccess);
    ASSERT_EQ(GraphDestroy(graph), kSuccess);
  }

  void ExpectNoGraph() {
    Graph graph = this;
    EXPECT_EQ(StreamEndCapture(stream_, &graph),
              kErrorStreamCaptureInvalidated);
    EXPECT_EQ(graph, nullptr);
  }

  void Follow(Stream waiter, Stream leader) {
    ASSERT_EQ(EventRecord(event_, leader), kSuccess);
    ASSERT_EQ(StreamWaitEvent(waiter, event_, 0), kSuccess);
  }

  Error CopyAToB(Stream stream) {
    return MemcpyAsync(b_.data(), a_.data(), 4, kMemcpyDeviceToDevice, stream);
  }

  Stream stream_ = nullptr;
  Stream side_ = nullptr;
  Event event_ = nullptr;
  GraphExec exec_ = nullptr;
  Bytes a_ = {1, 2, 3, 4};
  Bytes b_ = {};
};

TEST_F(RuntimeTest, RefusesABackEndThatIsNotBuilt) {
  ASSERT_FALSE(IsBuilt(Device::Type::kMars));
  EXPECT_THROW(set_runtime_device_type(Device::Type::kMars),
               std::invalid_argument);
  EXPECT_EQ(runtime_device_type(), Device::Type::kCpu);
}

TEST_F(RuntimeTest, HasOneDevice) {
  int index = -1;
  int count = -1;
  EXPECT_EQ(SetDevice(0), kSuccess);
  EXPECT_EQ(SetDevice(1), 1);
  EXPECT_EQ(SetDevice(-1), 1);
  EXPECT_EQ(GetDevice(&index), kSuccess);
  EXPECT_EQ(Cpu::GetDeviceCount(&count), kSuccess);
  EXPECT_EQ(index, 0);
  EXPECT_EQ(count, 1);
  EXPECT_EQ(DeviceSynchronize(), kSuccess);
}

TEST_F(RuntimeTest, NullGivesInvalidValue) {
  std::size_t size = 0;
  float time = 0;
  const Error errors[] = {
      GetDevice(nullptr),
      GetDeviceCount(nullptr),
      Malloc(nullptr, 1),
      MallocHost(nullptr, 1),
      MallocAsync(nullptr, 1, stream_),
      MemGetInfo(nullptr, &size),
      MemGetInfo(&size, nullptr),
      Memcpy(nullptr, &size, 1, kMemcpyHostToHost),
      Memcpy(&size, nullptr, 1, kMemcpyHostToHost),
      MemcpyAsync(nullptr, &size, 1, kMemcpyHostToHost, stream_),
      Memset(nullptr, 0, 1),
      MemsetAsync(nullptr, 0, 1, stream_),
      StreamCreate(nullptr),
      EventCreate(nullptr),
      EventCreateWithFlags(nullptr, 0),
      EventRecord(nullptr, stream_),
      EventQuery(nullptr),
      EventSynchronize(nullptr),
      EventElapsedTime(nullptr, event_, event_),
      EventElapsedTime(&time, nullptr, event_),
      EventElapsedTime(&time, event_, nullptr),
      StreamBeginCapture(nullptr, kGlobal),
      GraphInstantiate(&exec_, nullptr),
      GraphLaunch(nullptr, stream_)};
  for (const Error& error : errors) EXPECT_EQ(error, 1) << &error - errors;
}

TEST_F(RuntimeTest, NullIsFineWhereNothingIsTouched) {
  void* empty = nullptr;
  const Error errors[] = {Malloc(&empty, 0),
                          Free(empty),
                          Free(nullptr),
                          FreeHost(nullptr),
                          Memcpy(nullptr, nullptr, 0, kMemcpyHostToHost),
                          Memset(nullptr, 0, 0),
                          StreamSynchronize(nullptr),
                          StreamWaitEvent(nullptr, event_, 0),
                          StreamDestroy(nullptr),
                          EventRecord(event_, nullptr),
                          EventDestroy(nullptr),
                          GraphDestroy(nullptr)};
  for (const Error& error : errors) EXPECT_EQ(error, 0) << &error - errors;
}

TEST_F(RuntimeTest, CopiesThroughEveryKindOfMemory) {
  void* device = nullptr;
  void* pooled = nullptr;
  void* host = nullptr;
  ASSERT_EQ(Malloc(&device, 4), kSuccess);
  ASSERT_EQ(MallocAsync(&pooled, 4, stream_), kSuccess);
  ASSERT_EQ(MallocHost(&host, 4), kSuccess);
  EXPECT_EQ(Memcpy(device, a_.data(), 4, kMemcpyHostToDevice), kSuccess);
  EXPECT_EQ(Memset(device, 7, 2), kSuccess);
  EXPECT_EQ(MemcpyAsync(pooled, device, 4, kMemcpyDeviceToDevice, stream_),
            kSuccess);
  EXPECT_EQ(MemsetAsync(pooled, 0x109, 1, stream_), kSuccess);
  EXPECT_EQ(StreamSynchronize(stream_), kSuccess);
  EXPECT_EQ(Memcpy(host, pooled, 4, kMemcpyDeviceToHost), kSuccess);
  EXPECT_EQ(Memcpy(b_.data(), host, 4, kMemcpyHostToHost), kSuccess);
  EXPECT_EQ(Memcpy(b_.data(), a_.data(), 4, 17), kErrorInvalidValue);
  EXPECT_EQ(b_, (Bytes{9, 7, 3, 4}));
  EXPECT_EQ(Free(device), kSuccess);
  EXPECT_EQ(FreeAsync(pooled, stream_), kSuccess);
  EXPECT_EQ(FreeHost(host), kSuccess);
}

TEST_F(RuntimeTest, KnowsTheLimitsOfMemory) {
  std::size_t available = 0;
  std::size_t total = 0;
  void* memory = nullptr;
  ASSERT_EQ(MemGetInfo(&available, &total), kSuccess);
  EXPECT_GT(available, 0U);
  EXPECT_LE(available, total);
  EXPECT_EQ(Malloc(&memory, std::size_t{1} << 62), kErrorMemoryAllocation);
}

TEST_F(RuntimeTest, AnEventTakesTheTimeAtCreationAndAtEachRecord) {
  Event later = nullptr;
  float milliseconds = 0;
  usleep(100);
  ASSERT_EQ(EventCreateWithFlags(&later, 2), kSuccess);
  EXPECT_EQ(EventElapsedTime(&milliseconds, event_, later), kSuccess);
  EXPECT_GT(milliseconds, 0);
  usleep(100);
  EXPECT_EQ(EventRecord(event_, stream_), kSuccess);
  EXPECT_EQ(EventQuery(event_), kSuccess);
  EXPECT_EQ(EventSynchronize(event_), kSuccess);
  EXPECT_EQ(EventElapsedTime(&milliseconds, event_, later), kSuccess);
  EXPECT_LT(milliseconds, 0);
  EXPECT_EQ(EventDestroy(later), kSuccess);
}

TEST_F(RuntimeTest, CapturedTransfersRunAtEachLaunchAndNotBefore) {
  Begin();
  EXPECT_EQ(CopyAToB(stream_), kSuccess);
  EXPECT_EQ(MemsetAsync(a_.data(), 9, 2, stream_), kSuccess);
  EndAndInstantiate();
  EXPECT_EQ(b_, Bytes{});
  EXPECT_EQ(GraphLaunch(exec_, stream_), kSuccess);
  EXPECT_EQ(b_, (Bytes{1, 2, 3, 4}));
  EXPECT_EQ(GraphLaunch(exec_, nullptr), kSuccess);
  EXPECT_EQ(b_, (Bytes{9, 9, 3, 4}));
}

TEST_F(RuntimeTest, ACaptureConcernsOneStream) {
  Graph graph = nullptr;
  Begin();
  EXPECT_EQ(StreamBeginCapture(stream_, kGlobal), kErrorInvalidValue);
  EXPECT_EQ(StreamEndCapture(side_, &graph), kErrorInvalidValue);
  EXPECT_EQ(CopyAToB(side_), kSuccess);
  EXPECT_EQ(StreamSynchronize(side_), kSuccess);
  EXPECT_EQ(b_, a_);
  EndAndInstantiate();
}

TEST_F(RuntimeTest, AStreamForksFromACaptureAndJoinsIt) {
  Begin();
  EXPECT_EQ(MemsetAsync(a_.data(), 5, 2, stream_), kSuccess);
  Follow(side_, stream_);
  EXPECT_EQ(EventQuery(event_), kErrorCapturedEvent);
  EXPECT_EQ(CopyAToB(side_), kSuccess);
  Follow(stream_, side_);
  EXPECT_EQ(MemsetAsync(b_.data(), 6, 1, stream_), kSuccess);
  EndAndInstantiate();
  EXPECT_EQ(b_, Bytes{});
  EXPECT_EQ(GraphLaunch(exec_, stream_), kSuccess);
  EXPECT_EQ(b_, (Bytes{6, 5, 3, 4}));

  EXPECT_EQ(EventQuery(event_), kSuccess);
  EXPECT_EQ(MemsetAsync(b_.data(), 0, 4, side_), kSuccess);
  EXPECT_EQ(b_, Bytes{});
}

TEST_F(RuntimeTest, DestroyingAForkedStreamLetsNothingRun) {
  Stream forked = nullptr;
  ASSERT_EQ(StreamCreate(&forked), kSuccess);
  Begin();
  Follow(forked, stream_);
  EXPECT_EQ(StreamDestroy(forked), kSuccess);
  EXPECT_EQ(CopyAToB(stream_), kSuccess);
  EXPECT_EQ(b_, Bytes{});
  ExpectNoGraph();
}

TEST_F(RuntimeTest, ALaunchIntoACaptureIsRecorded) {
  Begin();
  EXPECT_EQ(CopyAToB(stream_), kSuccess);
  EndAndInstantiate();
  Begin();
  EXPECT_EQ(GraphLaunch(exec_, stream_), kSuccess);
  EndAndInstantiate();
  EXPECT_EQ(b_, Bytes{});
  EXPECT_EQ(GraphLaunch(exec_, stream_), kSuccess);
  EXPECT_EQ(b_, a_);
}

TEST_F(RuntimeTest, AFailedCallLeavesNoGraphAndAUsableStream) {
  void* memory = nullptr;
  const std::function<Error()> failures[] = {
      [&] { return StreamSynchronize(stream_); },
      [&] { return MallocAsync(&memory, 4, stream_); },
      [&] { return FreeAsync(nullptr, stream_); },
      [&] { return MemsetAsync(nullptr, 0, 4, stream_); },
      [&] { return MemcpyAsync(b_.data(), nullptr, 4, 0, stream_); },
      [&] { return GraphLaunch(nullptr, stream_); }};
  for (const auto& fail : failures) {
    Begin();
    EXPECT_NE(fail(), kSuccess);
    EXPECT_EQ(CopyAToB(stream_), kSuccess);
    ExpectNoGraph();
  }
  EXPECT_EQ(b_, Bytes{});
  Begin();
  EndAndInstantiate();
}

bool RunsEachChunkOnce(std::size_t count) {
  std::vector<int> runs(count);
  ForEachChunk(count, [&](std::size_t chunk) { ++runs.at(chunk); });
  return runs == std::vector<int>(count, 1);
}

TEST(ThreadPoolTest, RefusesACountOutsideItsRange) {
  const ScopedThreadCount threads(3);
  for (int count : {-1, 0, 1025}) {
    EXPECT_THROW(set_num_threads(count), std::invalid_argument);
  }
  EXPECT_EQ(num_threads(), 3);
}

TEST(ThreadPoolTest, RunsEachChunkOnceAtAnyThreadCount) {
  for (int count : {1, 2, 7, 3}) {
    const ScopedThreadCount threads(count);
    for (std::size_t chunks : {0, 1, 2, 5, 10000}) {
      EXPECT_TRUE(RunsEachChunkOnce(chunks)) << count << " " << chunks;
    }
  }
}

TEST(ThreadPoolTest, BringsAsManyWorkersAsAskedEvenPastTheCores) {
  for (int count :
       {2, static_cast<int>(std::thread::hardware_concurrency()) + 2}) {
    const ScopedThreadCount threads(count);
    EXPECT_EQ(test::GatherWorkers(), count - 1);
  }
}

TEST(ThreadPoolTest, OneThreadMeansTheCaller) {
  const ScopedThreadCount threads(1);
  std::vector<std::thread::id> workers(1000);
  ForEachChunk(1000, [&](std::size_t chunk) {
    workers[chunk] = std::this_thread::get_id();
  });
  EXPECT_EQ(workers, std::vector(1000, std::this_thread::get_id()));
}

TEST(ThreadPoolTest, ServesManyCallersAtOnce) {
  const ScopedThreadCount threads(4);
  test::OnThreads(12, [](int caller) {
    for (int call = 0; call < 200; ++call) {
      ASSERT_TRUE(RunsEachChunkOnce(caller + call));
    }
  });
}

TEST(ThreadPoolTest, AChunkMayRunChunks) {
  const ScopedThreadCount threads(4);
  std::atomic<int> finished = 0;
  ForEachChunk(12, [&](std::size_t /*outer*/) {
    ForEachChunk(12, [&](std::size_t /*inner*/) {
      finished += RunsEachChunkOnce(100) ? 1 : 0;
    });
  });
  EXPECT_EQ(finished, 144);
}

TEST(ThreadPoolTest, WorksInsideTheCallersOwnPool) {
  const ScopedThreadCount threads(3);
  // Static, since ThreadSanitizer cannot see oneTBB hand a capture over.
  static std::atomic<int> finished;
  finished = 0;
  tbb::parallel_for(
      0, 64, [](int /*task*/) { finished += RunsEachChunkOnce(100) ? 1 : 0; });
  EXPECT_EQ(finished, 64);
}

TEST(ThreadPoolTest, AForkedChildWorksAlone) {
  const ScopedThreadCount threads(3);
  ASSERT_EQ(test::GatherWorkers(), 2);
  EXPECT_TRUE(test::HoldsInAForkedChild([] {
    set_num_threads(4);
    return RunsEachChunkOnce(1000) && num_threads() == 1;
  }));
  EXPECT_EQ(test::GatherWorkers(), 2);
}

}  // namespace
}  // namespace infini::rt::runtime
