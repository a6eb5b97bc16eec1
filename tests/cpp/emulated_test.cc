// That the emulated vendor catches what it is there to catch, and what only it
// can show: which calls the library makes.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "eager/gpu/launch.h"
#include "infini/rt/gpu.h"
#include "infini/rt/gpu_compiler.h"
#include "tests/cpp/emulated_support.h"
#include "vendor_compiler.h"

namespace infini::ops {
namespace {

using gpu::emulated::ThreadOrder;
using Emulated = OnEmulatedGpu;

// Each thread reports the number of the one at the block's other end.
template <bool kWithBarrier>
bool MirrorsCorrectly(ThreadOrder order) {
  constexpr unsigned kThreads = 256;
  struct Numbers {
    unsigned of_thread[kThreads];
  };
  unsigned wrong = 0;
  const auto body = [&wrong] {
    unsigned* numbers = gpu::Shared<Numbers>().of_thread;
    numbers[gpu::ThreadIndex()] = gpu::ThreadIndex();
    if (kWithBarrier) gpu::Barrier();
    const unsigned other = kThreads - 1 - gpu::ThreadIndex();
    wrong += numbers[other] != other;
  };
  gpu::emulated::SetThreadOrder(order);
  rt::gpu::Require(gpu::Launch(body, 2, kThreads, nullptr));
  rt::gpu::Require(emuDeviceSynchronize());
  gpu::emulated::SetThreadOrder(ThreadOrder::kInTurn);
  return wrong == 0;
}

TEST_F(Emulated, CatchesARemovedBarrier) {
  for (ThreadOrder order : {ThreadOrder::kAscending, ThreadOrder::kDescending,
                            ThreadOrder::kShuffled}) {
    EXPECT_TRUE(MirrorsCorrectly<true>(order));
    EXPECT_FALSE(MirrorsCorrectly<false>(order));
  }
}

TEST_F(Emulated, CatchesAnAllocationDuringCapture) {
  const auto graph = rt::Gpu::Find()->NewGraph();
  const OwnedTensor x = Floats({1});
  const auto allocates = [](std::size_t, void*) {
    void* memory = nullptr;
    EXPECT_EQ(emuMalloc(&memory, 4), emuErrorStreamCaptureUnsupported);
  };
  EXPECT_THROW(graph->Build({{}}, allocates), std::runtime_error);

  // The streams that it captured on work again.
  graph->Build({{}}, [&](std::size_t, void* lane) {
    emuMemsetAsync(const_cast<void*>(x.data()), 0, 4, rt::gpu::Native(lane));
  });
  graph->Launch(nullptr);
  EXPECT_EQ(Download(x), Values{0});
}

TEST_F(Emulated, CatchesAMissingWait) {
  const OwnedTensor x = Floats({1});
  functional::Add(on_stream_, {}, x, x, x);
  EXPECT_EQ(Download(x), Values{1});
  Synchronize(on_stream_);
  EXPECT_EQ(Download(x), Values{2});
}

TEST_F(Emulated, CatchesTheHostReadingDeviceMemory) {
  const OwnedTensor x = Floats({1});
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(static_cast<void>(*static_cast<const volatile float*>(x.data())),
               "");
}

// Three independent multiples of x, then their sum.
GraphExec RecordBranches(const Tensor& x, const Tensor& out,
                         const GraphOptions& options = {}) {
  Capture capture;
  std::vector<OwnedTensor> branches;
  for (int factor : {1, 10, 100}) {
    functional::Mul(
        capture.handle(), {}, x, factor,
        branches.emplace_back(Empty(capture.handle(), {1}, x.dtype(), kGpu)));
  }
  functional::Add(capture.handle(), {}, branches[0], branches[1], out);
  functional::Add(capture.handle(), {}, out, branches[2], out);
  return GraphExec(capture.End(), options);
}

TEST_F(Emulated, AReplayIsOneGraphLaunchAndNoWait) {
  const OwnedTensor x = Floats({2});
  const OwnedTensor out = Floats({0});
  emuProbe() = {};
  GraphExec exec = RecordBranches(x, out);
  EXPECT_EQ(emuProbe().instantiations, 1U);
  for (int i = 0; i < 3; ++i) exec.Launch({});
  EXPECT_EQ(emuProbe().graph_launches, 3U);
  EXPECT_EQ(emuProbe().instantiations, 1U);
  EXPECT_EQ(emuProbe().kernel_launches + emuProbe().updates + emuProbe().waits,
            0U);
  EXPECT_EQ(Download(out), Values{222});
}

TEST_F(Emulated, IndependentBranchesHaveNoEdgeBetweenThem) {
  const OwnedTensor x = Floats({2});
  setenv("INFINI_EMULATED_NO_COMPILER", "1", 1);  // Or they would be fused.
  RecordBranches(x, x);
  unsetenv("INFINI_EMULATED_NO_COMPILER");
  EXPECT_EQ(emuProbe().roots, 3U);
  RecordBranches(x, x, {.optimize = false});
  EXPECT_EQ(emuProbe().roots, 1U);
}

TEST_F(Emulated, RebindingCapturesAgainOnlyIfThePatchIsRefused) {
  const OwnedTensor x = Floats({2});
  const OwnedTensor out = Floats({0});
  GraphExec exec = RecordBranches(x, out);
  for (const bool refuses : {false, true}) {
    emuProbe() = {.refuses_updates = refuses};
    exec.Rebind(x, Floats({refuses ? 4.0F : 3.0F}));
    exec.Launch({});
    EXPECT_EQ(emuProbe().patches > 0, !refuses);
    EXPECT_EQ(emuProbe().captures, refuses ? 1U : 0U);
    EXPECT_EQ(emuProbe().instantiations, refuses ? 1U : 0U);
    EXPECT_EQ(Download(out), Values{refuses ? 444.0F : 333.0F});
  }
  emuProbe() = {};
}

TEST_F(Emulated, SteadyRunsOnFreshTensorsCaptureNothingAndUploadOnce) {
  constexpr std::size_t kWarmUp = 3;
  constexpr std::size_t kRuns = 1000;
  for (const Device given : {Device(), kGpu}) {
    for (const std::int64_t rows : {1, 9}) {
      const Runner runner = RecordSumOfTwo();
      std::vector<OwnedTensor> kept;  // So that no address comes again.
      std::size_t uploads = 0;
      for (std::size_t run = 0; run < kWarmUp + kRuns; ++run) {
        if (run == kWarmUp) emuProbe() = {};
        const auto value = static_cast<float>(run);
        std::vector<Tensor> inputs;
        for (const float each : {value, 1.0F})
          inputs.push_back(
              Reshape(kept.emplace_back(Floats(Values(rows * 4, each), given)),
                      {rows, 4}));
        const std::size_t before = emuProbe().uploads;
        kept.push_back(runner.Run({}, inputs).at(0));
        if (run >= kWarmUp) uploads += emuProbe().uploads - before;
        ASSERT_EQ(Download(kept.back()), Values(rows * 16, 4 * (value + 1)));
      }
      EXPECT_EQ(emuProbe().captures, 0U) << rows << " rows";
      EXPECT_EQ(emuProbe().graph_launches, kRuns);
      EXPECT_EQ(uploads, given == kGpu ? 0 : kRuns);
    }
  }
}

TEST_F(Emulated, OnlyIdleKernelsAreEvictedAndNeverDuringACapture) {
  constexpr std::size_t kMaxIdle = rt::gpu::Module::kMaxIdle;
  rt::GpuCompiler& compiler = *rt::GpuCompiler::Find();
  const auto compile = [&](std::size_t name) {
    return compiler.Compile("extern \"C\" void Entry() {}  // " +
                            std::to_string(name));
  };
  const auto held = compile(0);
  for (std::size_t name = 1; name <= kMaxIdle; ++name) compile(name);

  const rt::CacheCounts before = compiler.counts();
  const auto graph = rt::Gpu::Find()->NewGraph();
  emuProbe() = {};
  graph->Build({{}}, [&](std::size_t, void*) {
    compile(1);
    compile(kMaxIdle + 1);  // Evicts 2, which has been idle longest.
    compile(1);
    EXPECT_EQ(compile(0), held);
    compile(2);
  });
  const rt::CacheCounts after = compiler.counts();
  EXPECT_EQ(after.hits - before.hits, 3U);
  EXPECT_EQ(after.misses - before.misses, 2U);
  EXPECT_EQ(after.evictions - before.evictions, 2U);
  EXPECT_EQ(emuProbe().unloads, 0U);
  graph->Launch(nullptr);
  EXPECT_GE(emuProbe().unloads, 2U);
}

TEST_F(Emulated, ManyRowsGoToTheLibraryUnlessMisaligned) {
  const OwnedTensor ones = Floats(Values(65, 1));
  const OwnedTensor out = Allocate({16, 16}, DataType::kFloat32, kGpu);
  for (const std::int64_t skipped : {0, 1}) {
    const Tensor matrix =
        Reshape(Slice(ones, 0, skipped, skipped + 64), {16, 4});
    functional::Fill({}, {}, out, 0, out);
    emuProbe() = {};
    functional::Linear({}, {}, matrix, matrix, std::nullopt, out);
    EXPECT_EQ(emuProbe().library_matmuls, skipped == 0 ? 1U : 0U);
    EXPECT_EQ(Download(out), Values(256, 4));
  }
}

}  // namespace
}  // namespace infini::ops
