// Streams, graphs, memory and errors on a GPU. The operators' values are tested
// from Python, by the same cases as on the CPU.
#include "infini/rt/gpu.h"

#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

#include "infini/rt/gpu_compiler.h"
#include "tests/cpp/gpu_support.h"

namespace infini::ops {
namespace {

namespace runtime = rt::runtime;
using rt::gpu::Require;
using Values = std::vector<float>;

// A capture that is none of ours, as PyTorch's is.
class ForeignGraph {
 public:
  template <typename Work>
  ForeignGraph(rt::gpu::VendorStream stream, const Work& work)
      : stream_(stream) {
    Require(INFINI_VENDOR(StreamBeginCapture)(
        stream, INFINI_VENDOR(StreamCaptureModeGlobal)));
    work();
    Require(INFINI_VENDOR(StreamEndCapture)(stream, &graph_));
    Require(rt::gpu::Instantiate(&exec_, graph_));
  }
  ~ForeignGraph() {
    INFINI_VENDOR(GraphExecDestroy)(exec_);
    INFINI_VENDOR(GraphDestroy)(graph_);
  }

  void Launch() { Require(INFINI_VENDOR(GraphLaunch)(exec_, stream_)); }

 private:
  rt::gpu::VendorStream stream_;
  INFINI_VENDOR(Graph_t) graph_ = nullptr;
  INFINI_VENDOR(GraphExec_t) exec_ = nullptr;
};

// x = 2 * (x + 1), through a temporary.
GraphExec RecordStep(const Tensor& x) {
  Capture capture;
  const OwnedTensor sum =
      Empty(capture.handle(), Tensor::Shape(x.shape()), x.dtype(), x.device());
  functional::Add(capture.handle(), {}, x, 1, sum);
  functional::Mul(capture.handle(), {}, sum, 2, x);
  return GraphExec(capture.End());
}

TEST_F(OnGpu, IsTheDefaultOfEachThreadUntilItChoosesAnother) {
  EXPECT_EQ(rt::runtime_device_type(), kGpu.type());
  std::thread([] {
    rt::set_runtime_device_type(Device::Type::kCpu);
    EXPECT_EQ(rt::runtime_device_type(), Device::Type::kCpu);
  }).join();
  EXPECT_EQ(rt::runtime_device_type(), kGpu.type());
}

TEST_F(OnGpu, RuntimeCopiesFillsAndOrdersStreams) {
  void* device = nullptr;
  void* pinned = nullptr;
  runtime::Stream other = nullptr;
  runtime::Event filled = nullptr;
  runtime::Event copied = nullptr;
  ASSERT_EQ(runtime::MallocAsync(&device, 4, stream_), runtime::kSuccess);
  ASSERT_EQ(runtime::MallocHost(&pinned, 4), runtime::kSuccess);
  ASSERT_EQ(runtime::StreamCreate(&other), runtime::kSuccess);
  ASSERT_EQ(runtime::EventCreate(&filled), runtime::kSuccess);
  ASSERT_EQ(runtime::EventCreate(&copied), runtime::kSuccess);

  runtime::MemsetAsync(device, 0x21, 4, stream_);
  runtime::EventRecord(filled, stream_);
  runtime::StreamWaitEvent(other, filled, 0);
  runtime::MemcpyAsync(pinned, device, 4, runtime::kMemcpyDeviceToHost, other);
  runtime::EventRecord(copied, other);
  EXPECT_EQ(runtime::EventSynchronize(copied), runtime::kSuccess);
  EXPECT_EQ(*static_cast<std::uint32_t*>(pinned), 0x21212121U);
  float milliseconds = -1;
  EXPECT_EQ(runtime::EventElapsedTime(&milliseconds, filled, copied),
            runtime::kSuccess);
  EXPECT_GE(milliseconds, 0);

  for (runtime::Error error :
       {runtime::FreeAsync(device, other), runtime::FreeHost(pinned),
        runtime::EventDestroy(filled), runtime::EventDestroy(copied),
        runtime::StreamDestroy(other)}) {
    EXPECT_EQ(error, runtime::kSuccess);
  }
}

TEST_F(OnGpu, RuntimeCaptureHoldsCopiesBesideOperators) {
  const OwnedTensor x = Floats({0, 0});
  Values in = {1, 2};
  Values out = {0, 0};
  void* data = const_cast<void*>(x.data());
  runtime::Graph graph = nullptr;
  runtime::GraphExec exec = nullptr;
  ASSERT_EQ(runtime::StreamBeginCapture(
                stream_, runtime::StreamCaptureMode::kStreamCaptureModeGlobal),
            runtime::kSuccess);
  runtime::MemcpyAsync(data, in.data(), 8, runtime::kMemcpyHostToDevice,
                       stream_);
  functional::Mul(on_stream_, {}, x, 10, x);
  runtime::MemcpyAsync(out.data(), data, 8, runtime::kMemcpyDeviceToHost,
                       stream_);
  ASSERT_EQ(runtime::StreamEndCapture(stream_, &graph), runtime::kSuccess);
  ASSERT_EQ(runtime::GraphInstantiate(&exec, graph), runtime::kSuccess);
  EXPECT_EQ(out, (Values{0, 0}));

  in[1] = 7;
  EXPECT_EQ(runtime::GraphLaunch(exec, stream_), runtime::kSuccess);
  EXPECT_EQ(runtime::StreamSynchronize(stream_), runtime::kSuccess);
  EXPECT_EQ(out, (Values{10, 70}));
  runtime::GraphExecDestroy(exec);
  runtime::GraphDestroy(graph);
}

TEST_F(OnGpu, CallsAndReplaysKeepTheOrderOfTheirStream) {
  const OwnedTensor x = Floats({1});
  GraphExec step = RecordStep(x);
  functional::Add(on_stream_, {}, x, 10, x);
  step.Launch(on_stream_);
  functional::Sub(on_stream_, {}, x, 3, 1, x);
  step.Launch(on_stream_);
  EXPECT_EQ(Download(x, on_stream_), Values{44});
}

TEST_F(OnGpu, RebindingLeavesQueuedLaunchesAlone) {
  const OwnedTensor x = Floats({1});
  const OwnedTensor y = Floats({5});
  GraphExec step = RecordStep(x);
  step.Launch(on_stream_);
  step.Rebind(x, y);
  step.Launch(on_stream_);
  EXPECT_EQ(Download(x, on_stream_), Values{4});
  EXPECT_EQ(Download(y, on_stream_), Values{12});
}

TEST_F(OnGpu, MemoryGoesBackToItsOwnStreamOnly) {
  const rt::Gpu& gpu = *rt::Gpu::Find();
  const Tensor::Shape shape{12345};
  const void* first = Empty(on_stream_, shape, DataType::kFloat32, kGpu).data();
  const rt::CacheCounts before = gpu.allocator_counts();
  std::optional<OwnedTensor> again(
      Empty(on_stream_, shape, DataType::kFloat32, kGpu));
  EXPECT_EQ(again->data(), first);
  EXPECT_EQ(gpu.allocator_counts().hits, before.hits + 1);

  // Work on a second stream may still be pending when the tensor goes.
  functional::Fill({}, {}, *again, 1, *again);
  again.reset();
  EXPECT_NE(Empty(on_stream_, shape, DataType::kFloat32, kGpu).data(), first);
  EXPECT_NE(Empty({}, shape, DataType::kFloat32, kGpu).data(), first);
}

TEST_F(OnGpu, RunningOutOfMemoryIsReportedAndSurvived) {
  EXPECT_THROW(Allocate({std::size_t{1} << 44}, DataType::kUInt8, kGpu),
               std::bad_alloc);
  const OwnedTensor x = Floats({1});
  functional::Add({}, {}, x, x, x);
  EXPECT_EQ(Download(x), Values{2});
}

TEST_F(OnGpu, ABadIndexIsReportedOnceToItsOwnStream) {
  const OwnedTensor table = Floats({1, 2});
  const OwnedTensor index = Upload<std::int64_t>({7}, DataType::kInt64);
  const OwnedTensor out = Floats({-1});
  Capture capture;
  functional::Embedding(capture.handle(), {}, index, Reshape(table, {2, 1}),
                        Reshape(out, {1, 1}));
  GraphExec exec(capture.End());
  exec.Launch(on_stream_);
  EXPECT_EQ(runtime::StreamSynchronize(nullptr), runtime::kSuccess);

  InfiniOpsHandle handle = nullptr;
  infiniOpsCreateHandle(&handle);
  infiniOpsSetHandleStream(handle, reinterpret_cast<InfiniOpsStream>(stream_));
  EXPECT_EQ(infiniOpsSynchronize(handle), INFINI_OPS_STATUS_INVALID_ARGUMENT);
  char message[128];
  infiniOpsGetLastError(message, sizeof(message), nullptr);
  EXPECT_STREQ(message, "embedding: input holds 7, which is outside [0, 2)");
  EXPECT_EQ(infiniOpsSynchronize(handle), INFINI_OPS_STATUS_SUCCESS);
  infiniOpsDestroyHandle(handle);
  EXPECT_EQ(Download(out), Values{-1});
}

TEST_F(OnGpu, AFailedCaptureLeavesTheStreamUsable) {
  const OwnedTensor x = Floats({1});
  float on_host = 0;
  const Tensor host(&on_host, {1});
  Capture capture(stream_);
  functional::Add(on_stream_, {}, x, x, x);
  EXPECT_THROW(functional::Add(on_stream_, {}, host, host, host), Error);
  EXPECT_THROW(capture.End(), Error);
  functional::Add(on_stream_, {}, x, 2, x);
  EXPECT_EQ(Download(x, on_stream_), Values{3});
}

// Each `length` gives a kernel of its own.
GraphExec RecordChain(const Tensor& x, int length) {
  Capture capture;
  for (int i = 0; i < length; ++i)
    functional::Add(capture.handle(), {}, x, 1, x);
  return GraphExec(capture.End());
}

TEST_F(OnGpu, AForeignCaptureAllowsCompilingAndKeepsItsKernels) {
  if (!rt::GpuCompiler::Find()->IsAvailable())
    GTEST_SKIP() << "there is no run-time compiler";
  const OwnedTensor x = Floats({0});
  const OwnedTensor other = Floats({0});
  const rt::CacheCounts before = rt::GpuCompiler::Find()->counts();
  ForeignGraph foreign(stream_, [&] { RecordChain(x, 2).Launch(on_stream_); });
  // More than the emulated vendor keeps.
  for (int length = 3; length < 15; ++length)
    RecordChain(other, length).Launch({});
  EXPECT_EQ(rt::GpuCompiler::Find()->counts().misses, before.misses + 13);
  foreign.Launch();
  EXPECT_EQ(Download(x, on_stream_), Values{2});
  EXPECT_EQ(Download(other), Values{102});
}

TEST_F(OnGpu, AForeignCaptureTakesCallsAndReplaysAndKeepsTheirMemory) {
  const OwnedTensor x = Floats({1, 2, 3});
  std::optional<GraphExec> step = RecordStep(x);
  // This needs a workspace, which only NVIDIA can allocate during a capture.
  const auto reverse = [&] {
    functional::Copy(on_stream_, {}, Slice(x, 0, -1, -4, -1), false, x);
  };
  if (kGpu.type() != Device::Type::kNvidia) {
    reverse();
    reverse();
  }
  ForeignGraph foreign(stream_, [&] {
    reverse();
    step->Launch(on_stream_);
    step.reset();
  });
  EXPECT_EQ(Download(x, on_stream_), (Values{1, 2, 3}));

  // These would land on the workspace or the arena, had those been freed.
  const OwnedTensor canaries[] = {
      Floats({9, 9, 9}), Snapshot(on_stream_, Floats({9, 9, 9}), kGpu)};
  foreign.Launch();
  foreign.Launch();
  EXPECT_EQ(Download(x, on_stream_), (Values{10, 14, 18}));
  for (const OwnedTensor& canary : canaries)
    EXPECT_EQ(Download(canary, on_stream_), (Values{9, 9, 9}));
}

TEST_F(OnGpu, ASecondDeviceWorksAndLeavesTheFirstCurrent) {
  if (DeviceCount(kGpu.type()) < 2) GTEST_SKIP() << "there is one GPU";
  const Device second(kGpu.type(), 1);
  const OwnedTensor first_x = Floats({1});
  const OwnedTensor x = Snapshot({}, first_x, second);
  functional::Add({}, {}, x, x, x);
  RecordStep(x).Launch({});
  EXPECT_EQ(Download(x), Values{6});
  EXPECT_EQ(rt::gpu::CurrentDevice(), 0);
  EXPECT_THROW(functional::Add({}, {}, x, first_x, x), Error);
}

TEST_F(OnGpu, TheCInterfaceNeedsOnlyAnotherDeviceType) {
  constexpr InfiniOpsDeviceType kType = kCGpu;
  Values values = {1, 2};
  const std::int64_t extent = 2;
  void* data = nullptr;
  InfiniOpsTensor x = nullptr;
  InfiniOpsHandle handle = nullptr;
  InfiniOpsGraph graph = nullptr;
  InfiniOpsGraphExec exec = nullptr;
  for (InfiniOpsStatus status :
       {infiniOpsAllocateMemory(kType, 0, 8, &data),
        infiniOpsCreateHandle(&handle),
        infiniOpsCopyMemory(handle, kType, data, values.data(), 8),
        infiniOpsCreateTensor(&x),
        infiniOpsSetTensorData(x, data),
        infiniOpsSetTensorByteSize(x, 8),
        infiniOpsSetTensorShape(x, 1, &extent),
        infiniOpsSetTensorDataType(x, INFINI_OPS_DATA_TYPE_FLOAT32),
        infiniOpsSetTensorDeviceType(x, kType),
        infiniOpsBeginCapture(handle),
        infiniOpsAdd(handle, nullptr, x, x, x),
        infiniOpsEndCapture(handle, &graph),
        infiniOpsInstantiateGraph(graph, nullptr, &exec),
        infiniOpsLaunchGraph(handle, exec),
        infiniOpsLaunchGraph(handle, exec),
        infiniOpsCopyMemory(handle, kType, values.data(), data, 8),
        infiniOpsSynchronize(handle),
        infiniOpsDestroyGraphExec(exec),
        infiniOpsDestroyGraph(graph),
        infiniOpsDestroyTensor(x),
        infiniOpsDestroyHandle(handle),
        infiniOpsFreeMemory(kType, 0, data)}) {
    EXPECT_EQ(status, INFINI_OPS_STATUS_SUCCESS);
  }
  EXPECT_EQ(values, (Values{4, 8}));
}

}  // namespace
}  // namespace infini::ops
