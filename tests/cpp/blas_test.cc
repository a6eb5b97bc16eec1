// When the matrix library is asked, used and passed over, on the emulated
// vendor.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "infini/ops/kernel_cache.h"
#include "infini/rt/fallbacks.h"
#include "tests/cpp/gpu_support.h"
#include "vendor_blas.h"

namespace infini::ops {
namespace {

using Reasons = std::vector<std::string>;
constexpr std::size_t kRows = 9;

OwnedTensor Ones(const Tensor::Shape& shape, DataType dtype) {
  OwnedTensor tensor = Allocate(shape, dtype, kGpu);
  functional::Fill({}, {}, tensor, 1, tensor);
  return tensor;
}

// Each test has its own K, since the cache outlasts it.
struct Matmul {
  explicit Matmul(std::size_t k, DataType weights = DataType::kFloat32)
      : x(Ones({kRows, k}, DataType::kFloat32)),
        weight(Ones({3, k}, weights)),
        out(Ones({kRows, 3}, DataType::kFloat32)) {
    rt::gpu::Require(emuDeviceSynchronize());
  }

  Reasons Enqueue(const Handle& handle = {}) const {
    std::vector<rt::Fallback> fallbacks;
    const rt::FallbackScope scope(fallbacks);
    emuProbe() = {};
    functional::Linear(handle, {}, x, weight, std::nullopt, out);
    Reasons reasons;
    for (const rt::Fallback& fallback : fallbacks)
      reasons.push_back(fallback.from + ": " + fallback.reason);
    return reasons;
  }

  bool IsRight(const Handle& handle = {}) const {
    return Download(out, handle) ==
           std::vector(out.numel(), static_cast<float>(x.size(1)));
  }

  OwnedTensor x;
  OwnedTensor weight;
  OwnedTensor out;
};

class Blas : public OnGpu {
 protected:
  void TearDown() override {
    emuLtSetFault(EmuLtFault::kNone);
    OnGpu::TearDown();
  }
};

// Captures the matmul as another library would, and launches that graph.
Reasons RunInForeignCapture(const Matmul& matmul, emuStream_t stream) {
  Handle handle;
  handle.set_stream(stream);
  rt::gpu::Require(emuStreamBeginCapture(stream, emuStreamCaptureModeGlobal));
  Reasons reasons = matmul.Enqueue(handle);
  emuGraph_t graph = nullptr;
  emuGraphExec_t exec = nullptr;
  rt::gpu::Require(emuStreamEndCapture(stream, &graph));
  rt::gpu::Require(emuGraphInstantiateWithFlags(&exec, graph, 0));
  rt::gpu::Require(emuGraphLaunch(exec, stream));
  EXPECT_TRUE(matmul.IsRight(handle));
  rt::gpu::Require(emuGraphExecDestroy(exec));
  rt::gpu::Require(emuGraphDestroy(graph));
  return reasons;
}

TEST_F(Blas, MultipliesWeightsOfAnyDtypeAndPitchInOneCall) {
  for (DataType dtype :
       {DataType::kFloat32, DataType::kFloat16, DataType::kBFloat16}) {
    for (const std::size_t k : {16, 17}) {
      const Matmul matmul(k, dtype);
      EXPECT_EQ(matmul.Enqueue(), Reasons());
      EXPECT_EQ(emuProbe().library_matmuls, 1U);
      EXPECT_TRUE(matmul.IsRight());
    }
  }
}

TEST_F(Blas, IsAskedOnceForAShapeUntilThatIsEvicted) {
  constexpr std::size_t kMaxShapes = 1024;
  const Matmul used(18);
  const Matmul unused(19);
  const OwnedTensor wide = Ones({kRows, kMaxShapes}, DataType::kFloat32);
  const OwnedTensor out = Ones({kRows, kRows}, DataType::kFloat32);
  const rt::CacheCounts before = AlgorithmCacheCounts();
  unused.Enqueue();
  for (std::size_t k = 1; k <= kMaxShapes; ++k) {
    used.Enqueue();
    const Tensor part = Slice(wide, 1, 0, static_cast<std::int64_t>(k));
    functional::Linear({}, {}, part, part, std::nullopt, out);
  }
  unused.Enqueue();
  const rt::CacheCounts after = AlgorithmCacheCounts();
  EXPECT_EQ(after.hits - before.hits, kMaxShapes - 1);
  EXPECT_EQ(after.misses - before.misses, kMaxShapes + 3);
  EXPECT_GE(after.evictions - before.evictions, 3U);
}

TEST_F(Blas, EachFallbackIsCountedAndRight) {
  const std::pair<EmuLtFault, std::string> faults[] = {
      {EmuLtFault::kNoAlgorithm, "it has no algorithm for the shape"},
      {EmuLtFault::kOnlyBadStates, "it has no algorithm for the shape"},
      {EmuLtFault::kHeuristicFails, "its heuristic failed"},
      {EmuLtFault::kRejectsMatmuls,
       "it rejected the algorithm that it had chosen"}};
  std::size_t k = 20;
  for (const auto& [fault, reason] : faults) {
    emuLtSetFault(fault);
    for (DataType dtype : {DataType::kFloat32, DataType::kBFloat16}) {
      const Matmul matmul(k++, dtype);
      EXPECT_EQ(matmul.Enqueue(), Reasons{"cuBLASLt: " + reason});
      EXPECT_EQ(emuProbe().library_matmuls, 0U);
      EXPECT_TRUE(matmul.IsRight());
    }
  }
}

TEST_F(Blas, AFailedSearchIsTriedAgain) {
  const Matmul matmul(30);
  emuLtSetFault(EmuLtFault::kHeuristicFails);
  EXPECT_EQ(matmul.Enqueue().size(), 1U);
  emuLtSetFault(EmuLtFault::kNone);
  EXPECT_EQ(matmul.Enqueue(), Reasons());
}

TEST_F(Blas, ANewShapeLeavesAForeignCaptureValid) {
  EXPECT_EQ(RunInForeignCapture(Matmul(31, DataType::kBFloat16), stream_),
            Reasons());
  EXPECT_EQ(emuProbe().library_matmuls, 1U);
}

TEST_F(Blas, IsNotAskedWhileABlockingStreamCaptures) {
  emuStream_t blocking = nullptr;
  rt::gpu::Require(emuStreamCreateWithFlags(&blocking, 0));
  const Matmul matmul(32);
  EXPECT_EQ(
      RunInForeignCapture(matmul, blocking),
      Reasons{"cuBLASLt: a new shape came while a blocking stream captured"});
  matmul.Enqueue();
  EXPECT_EQ(RunInForeignCapture(matmul, blocking), Reasons());
  EXPECT_EQ(rt::runtime::StreamDestroy(blocking), rt::runtime::kSuccess);
}

TEST_F(Blas, AWrongLibraryIsCaughtOnItsFirstUse) {
  const Matmul right(44);
  const Matmul wrong(52);
  setenv("INFINI_VERIFY_LIBRARIES", "1", 1);
  EXPECT_EQ(right.Enqueue(), Reasons());
  EXPECT_TRUE(right.IsRight());
  emuLtSetFault(EmuLtFault::kWrongResults);
  EXPECT_THAT([&] { wrong.Enqueue(); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr(
                  "cuBLASLt differs from our kernel in linear")));
  unsetenv("INFINI_VERIFY_LIBRARIES");
}

TEST_F(Blas, PatchingAGraphRunsNoMatmul) {
  const Matmul matmul(36);
  const OwnedTensor longer = Ones({kRows * 36 + 1}, DataType::kFloat32);
  const Tensor misaligned =
      Reshape(Slice(longer, 0, 1, kRows * 36 + 1), {kRows, 36});
  Capture capture;
  functional::Linear(capture.handle(), {}, misaligned, matmul.weight,
                     std::nullopt, matmul.out);
  GraphExec exec(capture.End());
  exec.Launch({});
  exec.Rebind(misaligned, matmul.x);
  functional::Fill({}, {}, matmul.out, 0, matmul.out);
  emuProbe() = {};
  exec.Launch({});
  // One that was not captured would race with the graph.
  EXPECT_EQ(emuProbe().library_matmuls, emuProbe().captures);
  EXPECT_TRUE(matmul.IsRight());
}

TEST_F(Blas, TheMockRejectsWhatCublasLtDoes) {
  const auto search = [](DataType a, DataType b, DataType d) {
    EmuLtObject operation{};
    EmuLtObject preference{};
    EmuLtObject layouts[3]{};
    emuLtMatmulPreferenceInit(&preference);
    for (int i = 0; const DataType dtype : {a, b, d})
      emuLtMatrixLayoutInit(&layouts[i++], dtype, 8, 8, 8);
    emuLtMatmulHeuristicResult_t result{};
    int found = 0;
    return emuLtMatmulAlgoGetHeuristic(nullptr, &operation, &layouts[0],
                                       &layouts[1], &layouts[2], &layouts[2],
                                       &preference, 1, &result, &found);
  };
  using enum DataType;
  EXPECT_EQ(search(kBFloat16, kBFloat16, kFloat32), gpu::kBlasSuccess);
  EXPECT_EQ(search(kBFloat16, kFloat32, kFloat32), gpu::kBlasNotSupported);
  EXPECT_EQ(search(kFloat16, kFloat16, kBFloat16), gpu::kBlasNotSupported);
  EXPECT_EQ(search(kFloat32, kFloat32, kFloat16), gpu::kBlasNotSupported);
}

}  // namespace
}  // namespace infini::ops
