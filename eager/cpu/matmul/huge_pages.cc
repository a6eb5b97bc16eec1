#include "eager/cpu/matmul/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <new>

#include "eager/core/allocation.h"
#include "infini/rt/fork.h"

namespace infini::ops::cpu {
namespace {

// Below this, rounding up to pages would waste more than huge pages gain.
constexpr std::size_t kMinMapped = std::size_t{64} << 10;
// Address space only: pages are committed as they are written.
constexpr std::size_t kRegionBytes = std::size_t{128} << 20;

// What is left of the current region. Each allocation unmaps its own pages.
std::byte* region_next = nullptr;
std::size_t region_left = 0;

void* TakePages(std::size_t bytes) {
  static auto* const mutex = new rt::ForkSafeMutex;  // May outlive main.
  const std::lock_guard lock(*mutex);
  if (bytes > region_left) {
    const std::size_t size = std::max(bytes, kRegionBytes);
    void* region = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) throw std::bad_alloc();
    madvise(region, size, MADV_HUGEPAGE);  // Only advice: it may be ignored.
    if (region_left > 0) munmap(region_next, region_left);
    region_next = static_cast<std::byte*>(region);
    region_left = size;
  }
  region_left -= bytes;
  region_next += bytes;
  return region_next - bytes;
}

}  // namespace

std::shared_ptr<void> AllocateOnHugePages(std::size_t bytes) {
  if (bytes < kMinMapped) {
    const auto storage = AllocateStorage(bytes, Device());
    return {storage, storage->base()};
  }
  const std::size_t size = AlignUp(bytes, sysconf(_SC_PAGESIZE));
  return {TakePages(size), [size](void* pages) { munmap(pages, size); }};
}

}  // namespace infini::ops::cpu
