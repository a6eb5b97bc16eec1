#ifndef TESTS_CPP_SCRATCH_CACHE_H_
#define TESTS_CPP_SCRATCH_CACHE_H_

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace infini::test {

// For tests of a DiskCache. Whatever the environment says, it stays in `root_`.
class WithScratchCache : public testing::Test {
 protected:
  WithScratchCache() { unsetenv("INFINI_COMPILER_CACHE_DIR"); }
  ~WithScratchCache() override { std::filesystem::remove_all(root_); }

  std::string pattern_ = testing::TempDir() + "cache_XXXXXX";
  const std::filesystem::path root_ = mkdtemp(pattern_.data());
  const std::filesystem::path folder_ = root_ / "new" / "kernels";
};

}  // namespace infini::test

#endif  // TESTS_CPP_SCRATCH_CACHE_H_
