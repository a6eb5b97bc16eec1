#include "infini/rt/fallbacks.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <utility>

#include "infini/rt/fork.h"

namespace infini::rt {
namespace {

constexpr std::size_t kMaxReasons = 64;

struct Registry {
  ForkSafeMutex mutex;
  std::vector<Fallback> list;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

thread_local FallbackScope* innermost = nullptr;

// Returns whether it is the first of its kind.
bool Count(std::vector<Fallback>& list, std::string_view from,
           std::string_view reason) {
  const auto same = std::ranges::find_if(list, [&](const Fallback& known) {
    return known.from == from && known.reason == reason;
  });
  if (same != list.end()) return ++same->count == 1;
  constexpr std::string_view kRest = "other reasons";
  if (list.size() >= kMaxReasons && reason != kRest)
    return Count(list, from, kRest);
  list.push_back({std::string(from), std::string(reason), 1});
  return true;
}

}  // namespace

void NoteFallback(std::string_view from, std::string_view reason) {
  for (auto* scope = innermost; scope != nullptr; scope = scope->outer_)
    Count(scope->list_, from, reason);
  const std::lock_guard lock(TheRegistry().mutex);
  if (!Count(TheRegistry().list, from, reason)) return;
  // For whoever runs many processes, such as the GPU check.
  if (const char* path = std::getenv("INFINI_FALLBACK_LOG")) {
    std::string line = std::string(from).append(": ").append(reason);
    std::ranges::replace(line, '\n', ' ');
    std::ofstream(path, std::ios::app) << line + '\n';
  }
}

std::vector<Fallback> Fallbacks() {
  const std::lock_guard lock(TheRegistry().mutex);
  return TheRegistry().list;
}

FallbackScope::FallbackScope(std::vector<Fallback>& list)
    : list_(list), outer_(std::exchange(innermost, this)) {}

FallbackScope::~FallbackScope() { innermost = outer_; }

}  // namespace infini::rt
