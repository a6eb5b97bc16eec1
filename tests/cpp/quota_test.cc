// The CPU quota, read from made-up trees of control groups.
#include "runtime/cpu/quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>

namespace infini::rt {
namespace {

class QuotaTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }
  void SetVersion1(const std::string& group, const std::string& quota) const {
    Write("sys/fs/cgroup/cpu/" + group + "/cpu.cfs_quota_us", quota);
    Write("sys/fs/cgroup/cpu/" + group + "/cpu.cfs_period_us", "100000");
  }

  std::filesystem::path root_ =
      testing::TempDir() + "quota" + std::to_string(getpid());
};

TEST_F(QuotaTest, IsInfiniteWithoutALimit) {
  EXPECT_TRUE(std::isinf(CpuQuota(root_)));
  Write("proc/self/cgroup", "1:cpu:/job\n0::/job");
  Write("sys/fs/cgroup/job/cpu.max", "max 100000");
  SetVersion1("job", "-1");
  EXPECT_TRUE(std::isinf(CpuQuota(root_)));
}

TEST_F(QuotaTest, IsTheLeastOfTheOwnGroupAndThoseAbove) {
  Write("proc/self/cgroup", "0::/pod/job");
  Write("sys/fs/cgroup/other/cpu.max", "10000 100000");
  Write("sys/fs/cgroup/pod/job/cpu.max", "200000 50000");
  EXPECT_EQ(CpuQuota(root_), 4);
  Write("sys/fs/cgroup/pod/cpu.max", "250000 100000");
  EXPECT_EQ(CpuQuota(root_), 2.5);
  Write("sys/fs/cgroup/cpu.max", "300000 100000");
  EXPECT_EQ(CpuQuota(root_), 2.5);
}

TEST_F(QuotaTest, FollowsOnlyTheCpuControllerOfVersion1) {
  Write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/");
  SetVersion1("other", "10000");
  SetVersion1("job", "150000");
  EXPECT_EQ(CpuQuota(root_), 1.5);
}

TEST_F(QuotaTest, FindsAContainersGroupAtTheMount) {
  Write("proc/self/cgroup", "2:cpu:/docker/1234");
  SetVersion1(".", "50000");
  EXPECT_EQ(CpuQuota(root_), 0.5);
}

}  // namespace
}  // namespace infini::rt
