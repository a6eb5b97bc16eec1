#include "runtime/cpu/quota.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace infini::rt {
namespace {

using Path = std::filesystem::path;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// With no limit, version 2 says "max" and version 1 says -1.
double QuotaOf(const Path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

// A container may have its own group at `mount`, and none of those on the way.
double LeastOnTheWay(Path mount, const Path& group) {
  double least = QuotaOf(mount);
  for (const Path& name : group.relative_path()) {
    mount /= name;
    least = std::min(least, QuotaOf(mount));
  }
  return least;
}

}  // namespace

double CpuQuota(const Path& root) {
  const Path mounts = root / "sys/fs/cgroup";
  double least = QuotaOf(mounts);
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is id:controllers:group. Version 2 lists no controllers.
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty()) {
      least = std::min(least, LeastOnTheWay(mounts, group));
    } else if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      least = std::min(least, LeastOnTheWay(mounts / "cpu", group));
    }
  }
  return least;
}

}  // namespace infini::rt
