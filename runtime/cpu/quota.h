#ifndef RUNTIME_CPU_QUOTA_H_
#define RUNTIME_CPU_QUOTA_H_

#include <filesystem>

namespace infini::rt {

// How many CPUs' worth of time this process's cgroups allow it: the least that
// its own or one above sets, in either version, or else infinity. `root` holds
// `proc` and `sys`.
double CpuQuota(const std::filesystem::path& root = "/");

}  // namespace infini::rt

#endif  // RUNTIME_CPU_QUOTA_H_
