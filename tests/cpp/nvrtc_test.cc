// The real NVRTC, which needs no GPU.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "runtime/gpu/nvidia/cubin_cache.h"
#include "tests/cpp/scratch_cache.h"

namespace infini::rt::gpu::nvrtc {
namespace {

namespace fs = std::filesystem;
using NvrtcTest = test::WithScratchCache;

constexpr int kHopper = 90;
constexpr char kSource[] = "__global__ void Entry(int* x) { *x = 1; }";

bool Holds(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

constexpr char kIsChild[] = "INFINI_NVRTC_TEST_IS_CHILD";

// Runs the current test again, in a process whose loader knows no CUDA folder,
// as with a toolkit that is only on our run path. It looks in `folder` first.
void ExpectToPassWithoutLoaderCache(const fs::path& folder) {
  Dl_info loader{};
  dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader);
  const std::string program = fs::read_symlink("/proc/self/exe");
  const std::string filter =
      std::string("--gtest_filter=NvrtcTest.") +
      testing::UnitTest::GetInstance()->current_test_info()->name();
  const char* arguments[] = {
      loader.dli_fname, "--inhibit-cache", "--library-path",  folder.c_str(),
      program.c_str(),  filter.c_str(),    "--gtest_brief=1", nullptr};
  pid_t process = 0;
  int status = -1;
  setenv(kIsChild, "1", 1);
  if (posix_spawn(&process, arguments[0], nullptr, nullptr,
                  const_cast<char**>(arguments), environ) == 0)
    waitpid(process, &status, 0);
  unsetenv(kIsChild);
  EXPECT_EQ(status, 0);
}

TEST_F(NvrtcTest, FindsItsBuiltinsBesideItself) {
  if (std::getenv(kIsChild) == nullptr)
    return ExpectToPassWithoutLoaderCache(root_);
  EXPECT_EQ(Absence(kHopper), "");
  EXPECT_TRUE(CompileToCubin(kSource, kHopper).starts_with("\177ELF"));
}

TEST_F(NvrtcTest, SaysThatItsBuiltinsAreMissing) {
  if (std::getenv(kIsChild) == nullptr) {
    const fs::path& file = Library::Get().file;
    fs::create_symlink(file, root_ / file.filename());
    return ExpectToPassWithoutLoaderCache(root_);
  }
  EXPECT_PRED2(Holds, Absence(kHopper), "failed to open libnvrtc-builtins");
}

TEST_F(NvrtcTest, SaysThatItDoesNotKnowAnArchitecture) {
  EXPECT_PRED2(Holds, Absence(999), "does not support sm_999");
}

TEST_F(NvrtcTest, GivesTheFirstErrorOfASource) {
  try {
    CompileToCubin("__global__ void Entry() { first(); second(); }", kHopper);
    FAIL();
  } catch (const CompileError& error) {
    EXPECT_PRED2(Holds, error.what(), "\"first\" is undefined");
    EXPECT_FALSE(Holds(error.what(), "\n"));
  }
}

TEST_F(NvrtcTest, CubinsAreCachedBySourceAndArchitecture) {
  DiskCache disk(folder_);
  const std::string cubin = FindOrCompileCubin(kSource, kHopper, disk);
  EXPECT_NE(FindOrCompileCubin(kSource, 80, disk), cubin);
  EXPECT_NE(FindOrCompileCubin("__global__ void Entry() {}", kHopper, disk),
            cubin);
  DiskCache later(folder_);
  EXPECT_EQ(FindOrCompileCubin(kSource, kHopper, later),
            CompileToCubin(kSource, kHopper));
  EXPECT_EQ(later.counts().hits, 1U);
}

}  // namespace
}  // namespace infini::rt::gpu::nvrtc
