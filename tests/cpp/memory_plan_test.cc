#include "graph/plan/memory_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace infini::ops::graph {
namespace {

TEST(MemoryPlanTest, BlocksThatLiveTogetherLieApart) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Lifetime> lives;
    std::vector<std::size_t> live(30);
    for (int block = 0; block < 40; ++block) {
      const std::size_t first = random() % 20;
      lives.push_back({random() % 9 * 64, first, first + random() % 10});
      for (std::size_t moment = first; moment <= lives.back().last; ++moment)
        live[moment] += lives.back().bytes;
    }
    const MemoryPlan plan = PlanMemory(lives);
    ASSERT_EQ(plan.live_bytes, std::ranges::max(live));
    const auto end_of = [&](std::size_t i) {
      return plan.offsets[i] + lives[i].bytes;
    };
    for (std::size_t a = 0; a < lives.size(); ++a) {
      ASSERT_LE(end_of(a), plan.arena_bytes);
      for (std::size_t b = 0; b < a; ++b) {
        const bool meet =
            lives[a].first <= lives[b].last && lives[b].first <= lives[a].last;
        ASSERT_TRUE(!meet || std::min(end_of(a), end_of(b)) <=
                                 std::max(plan.offsets[a], plan.offsets[b]));
      }
    }
  }
}

TEST(MemoryPlanTest, ASmallBlockLeavesNoGapThatALargeOneCannotUse) {
  const MemoryPlan plan = PlanMemory({{640, 0, 0}, {64, 0, 1}, {1280, 1, 1}});
  EXPECT_EQ(plan.arena_bytes, 1280U + 64U);
}

}  // namespace
}  // namespace infini::ops::graph
