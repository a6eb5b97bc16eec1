#include "runtime/gpu/lifetimes.h"

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

namespace infini::rt::gpu {
namespace {

using Shared = std::shared_ptr<const void>;

struct Retired {
  static Retired& Instance() {
    static auto* const retired = new Retired;
    return *retired;
  }

  std::mutex mutex;
  std::vector<Shared> objects;
};

std::atomic<int> open_captures = 0;

}  // namespace

OwnCapture::OwnCapture() { ++open_captures; }
OwnCapture::~OwnCapture() { --open_captures; }
bool OwnCapture::IsAnyOpen() { return open_captures > 0; }

void Retire(Shared object) {
  if (!object) return;
  Retired& retired = Retired::Instance();
  const std::lock_guard lock(retired.mutex);
  retired.objects.push_back(std::move(object));
  // For a program that instantiates and never launches.
  constexpr std::size_t kMax = 256;
  if (retired.objects.size() > kMax && !OwnCapture::IsAnyOpen())
    retired.objects.clear();
}

void DestroyRetired() {
  if (OwnCapture::IsAnyOpen()) return;
  Retired& retired = Retired::Instance();
  const std::lock_guard lock(retired.mutex);
  retired.objects.clear();
}

}  // namespace infini::rt::gpu
