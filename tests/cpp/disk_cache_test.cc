#include "runtime/disk_cache.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "tests/cpp/scratch_cache.h"

namespace infini::rt {
namespace {

namespace fs = std::filesystem;
using Counts = std::vector<std::size_t>;

class DiskCacheTest : public test::WithScratchCache {
 protected:
  // Tells a value that was made now from one that was stored.
  static std::string Get(DiskCache& cache, const std::string& key,
                         const std::string& made) {
    return cache.Get(key, [&] { return made; });
  }

  static Counts CountsOf(const DiskCache& cache) {
    const auto [hits, misses, evictions, errors] = cache.counts();
    return {hits, misses, evictions, errors};
  }

  std::vector<fs::path> Files() const {
    return {fs::directory_iterator(folder_), {}};
  }

  static std::string Read(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  DiskCache cache_{folder_};
};

TEST_F(DiskCacheTest, AnotherInstanceFindsWhatOneStoredForItsOwnerAlone) {
  const std::string binary("\0\n\xff", 3);
  EXPECT_EQ(Get(cache_, "key", binary), binary);
  DiskCache other(folder_);
  EXPECT_EQ(Get(other, "key", "new"), binary);
  EXPECT_EQ(Get(other, "key2", "new"), "new");
  EXPECT_EQ(CountsOf(other), (Counts{1, 1, 0, 0}));
  for (const fs::path& made : {folder_, folder_.parent_path()})
    EXPECT_EQ(fs::status(made).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(Files()[0]).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(DiskCacheTest, ADamagedEntryIsReplacedAndNeverLoaded) {
  Get(cache_, "key", "old");
  const fs::path file = Files().at(0);
  const std::string whole = Read(file);
  std::vector<std::string> damaged = {whole + "x"};
  for (std::size_t i = 0; i < whole.size(); ++i) {
    damaged.push_back(whole.substr(0, i));
    damaged.emplace_back(whole)[i] ^= 1;
  }
  for (const std::string& contents : damaged) {
    std::ofstream(file, std::ios::binary) << contents;
    ASSERT_EQ(Get(cache_, "key", "new"), "new") << contents;
    ASSERT_EQ(Get(cache_, "key", "newer"), "new") << contents;
  }
  EXPECT_EQ(cache_.counts().errors, damaged.size());
}

TEST_F(DiskCacheTest, AnEntryUnderAnotherKeysNameIsNotLoaded) {
  Get(cache_, "ab", "c");
  const std::string other = Read(Files().at(0));
  fs::remove(Files()[0]);
  Get(cache_, "a", "old");
  std::ofstream(Files().at(0), std::ios::binary) << other;
  EXPECT_EQ(Get(cache_, "a", "new"), "new");
}

TEST_F(DiskCacheTest, WhatOthersCouldHaveWrittenIsNotLoaded) {
  Get(cache_, "key", "old");
  fs::permissions(folder_, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(Get(cache_, "key", "new"), "new");
  fs::permissions(folder_, fs::perms::owner_all);
  EXPECT_EQ(Get(cache_, "key", "new"), "old");
  fs::permissions(Files().at(0), fs::perms::group_write, fs::perm_options::add);
  EXPECT_EQ(Get(cache_, "key", "new"), "new");
  EXPECT_EQ(cache_.counts().errors, 2U);
}

TEST_F(DiskCacheTest, AFolderThatCannotBeMadeOnlyMisses) {
  std::ofstream(root_ / "new") << "a file";
  EXPECT_EQ(Get(cache_, "key", "old"), "old");
  EXPECT_EQ(Get(cache_, "key", "new"), "new");
  EXPECT_EQ(CountsOf(cache_), (Counts{0, 2, 0, 2}));
}

// A limit on sizes stands for a full or read-only disk, and binds root too.
TEST_F(DiskCacheTest, AFailedWriteLeavesNothingAndReadsGoOn) {
  Get(cache_, "kept", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string made = Get(cache_, "key", "new");
  const std::string kept = Get(cache_, "kept", "new");
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(made + kept, "newold");
  EXPECT_EQ(Files().size(), 1U);
  EXPECT_EQ(CountsOf(cache_), (Counts{1, 2, 0, 1}));
}

TEST_F(DiskCacheTest, AFailureToMakeIsNotStored) {
  EXPECT_THROW(
      cache_.Get("key", []() -> std::string { throw CompileError(""); }),
      CompileError);
  EXPECT_EQ(Get(cache_, "key", "new"), "new");
}

TEST_F(DiskCacheTest, EvictsTheLeastRecentlyUsedOfItsOwnFiles) {
  const std::string large(1000, 'x');
  DiskCache cache(folder_, 2500);
  const auto let_time_pass = [&] {
    for (const fs::path& file : Files())
      fs::last_write_time(file,
                          fs::last_write_time(file) - std::chrono::hours(1));
  };
  Get(cache, "first", large);
  std::ofstream(folder_ / "notes") << large << large << large;
  let_time_pass();
  Get(cache, "second", large);
  let_time_pass();
  Get(cache, "first", "new");
  Get(cache, "third", large);
  EXPECT_EQ(CountsOf(cache), (Counts{1, 3, 1, 0}));
  EXPECT_TRUE(fs::exists(folder_ / "notes"));
  EXPECT_EQ(Get(cache, "first", "new"), large);
  EXPECT_EQ(Get(cache, "third", "new"), large);
  EXPECT_EQ(Get(cache, "second", "new"), "new");
}

// They share nothing but the folder, as processes would.
TEST_F(DiskCacheTest, ConcurrentInstancesSeeOnlyWholeEntries) {
  constexpr std::size_t kValueBytes = 100'000;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      DiskCache cache(folder_);
      for (int i = 0; i < 100; ++i) {
        const std::string value(kValueBytes, static_cast<char>(i));
        EXPECT_TRUE(Get(cache, value.substr(0, 1), value) == value);
      }
      EXPECT_EQ(cache.counts().errors, 0U);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(Files().size(), 100U);
}

TEST_F(DiskCacheTest, TheEnvironmentMovesItOrSwitchesItOff) {
  setenv("INFINI_COMPILER_CACHE_DIR", "", 1);
  Get(cache_, "key", "old");
  EXPECT_EQ(Get(cache_, "key", "new"), "new");
  EXPECT_TRUE(fs::is_empty(root_));
  EXPECT_EQ(CountsOf(cache_), (Counts{0, 0, 0, 0}));

  setenv("INFINI_COMPILER_CACHE_DIR", (root_ / "moved").c_str(), 1);
  Get(cache_, "key", "old");
  EXPECT_EQ(Get(cache_, "key", "new"), "old");
  EXPECT_FALSE(fs::is_empty(root_ / "moved") || fs::exists(folder_));
}

TEST_F(DiskCacheTest, TheUsersFolderFollowsXdg) {
  setenv("HOME", "/home/user", 1);
  setenv("XDG_CACHE_HOME", "/caches", 1);
  EXPECT_EQ(DiskCache::UsersFolder(), "/caches/infiniops/kernels");
  setenv("XDG_CACHE_HOME", "relative", 1);
  EXPECT_EQ(DiskCache::UsersFolder(), "/home/user/.cache/infiniops/kernels");
  unsetenv("HOME");
  EXPECT_EQ(DiskCache::UsersFolder(), "");
}

TEST_F(DiskCacheTest, AStampChangesWithItsFile) {
  const fs::path file = root_ / "compiler";
  std::ofstream(file) << "13.0.1";
  const std::string stamp = DiskCache::StampOf(file);
  EXPECT_EQ(DiskCache::StampOf(file), stamp);
  fs::last_write_time(file,
                      fs::last_write_time(file) + std::chrono::seconds(1));
  EXPECT_NE(DiskCache::StampOf(file), stamp);
}

}  // namespace
}  // namespace infini::rt
