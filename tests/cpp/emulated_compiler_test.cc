// Graphs whose kernels cannot be compiled.
#include <cstdlib>
#include <string>
#include <vector>

#include "infini/rt/gpu_compiler.h"
#include "tests/cpp/emulated_support.h"

namespace infini::ops {
namespace {

class EmulatedCompiler : public OnEmulatedGpu {
 protected:
  std::vector<rt::Fallback> fallbacks_;
  const rt::FallbackScope scope_{fallbacks_};
};

TEST_F(EmulatedCompiler, ItsAbsenceIsNotedOnceForEachOptimizedGraph) {
  const OwnedTensor x = Floats({1});
  const Graph graph = RecordStep(x);
  GraphExec(graph).Launch({});
  EXPECT_TRUE(fallbacks_.empty());

  setenv("INFINI_EMULATED_NO_COMPILER", "1", 1);
  GraphExec(graph).Launch({});
  GraphExec(graph).Launch({});
  GraphExec(graph, {.optimize = false}).Launch({});
  GraphExec(RecordStep(Floats({1}, Device()))).Launch({});
  unsetenv("INFINI_EMULATED_NO_COMPILER");
  EXPECT_EQ(Download(x), Values{46});
  ASSERT_EQ(fallbacks_.size(), 1U);
  EXPECT_EQ(fallbacks_[0].from, "NVRTC");
  EXPECT_EQ(fallbacks_[0].reason, "INFINI_EMULATED_NO_COMPILER is set");
  EXPECT_EQ(fallbacks_[0].count, 2U);
}

TEST_F(EmulatedCompiler, AFailedCompileLeavesOnlyThatGraphUnfused) {
  // No other test has this kernel, so it is not cached.
  const OwnedTensor x = Floats({-3});
  Capture capture;
  functional::Abs(capture.handle(), {}, x, x);
  functional::Neg(capture.handle(), {}, x, x);
  functional::Sub(capture.handle(), {}, x, 4, 1, x);
  const Graph graph = capture.End();

  emuProbe().refuses_to_compile = true;
  GraphExec unfused(graph);
  const std::string explanation = unfused.Explain();
  emuProbe().refuses_to_compile = false;
  EXPECT_EQ(emuProbe().nodes, 3U);
  unfused.Launch({});
  EXPECT_EQ(Download(x), Values{-7});

  GraphExec(graph).Launch({});
  EXPECT_EQ(emuProbe().nodes, 1U);
  EXPECT_EQ(Download(x), Values{-11});
  EXPECT_EQ(unfused.Explain(), explanation);
  EXPECT_TRUE(explanation.starts_with("3 calls in 3 steps")) << explanation;
  ASSERT_EQ(fallbacks_.size(), 1U);
  EXPECT_EQ(fallbacks_[0].from, "NVRTC");
  EXPECT_EQ(fallbacks_[0].reason, "it was told to fail");
  EXPECT_EQ(fallbacks_[0].count, 1U);
}

}  // namespace
}  // namespace infini::ops
