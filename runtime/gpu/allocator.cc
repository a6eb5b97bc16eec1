#include "runtime/gpu/allocator.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <new>
#include <tuple>
#include <utility>

#include "infini/rt/storage_wrapper.h"
#include "runtime/gpu/lifetimes.h"
#include "runtime/gpu/vendor.h"

namespace infini::rt::gpu {
namespace {

// Past either of these, a miss has the next TrimCache give it all back.
constexpr std::size_t kMaxIdleBytes = std::size_t{4} << 30;
constexpr std::size_t kMaxIdleBlocks = 4096;

// Eight size classes per power of two waste an eighth at most.
std::size_t RoundedSize(std::size_t bytes) {
  const std::size_t step =
      std::max<std::size_t>(512, std::bit_floor(bytes) / 8);
  return (bytes + step - 1) / step * step;
}

struct BlockKind {
  int device;
  runtime::Stream stream;
  std::size_t bytes;
  bool shared = false;  // Between streams.

  bool operator<(const BlockKind& other) const {
    return std::tie(device, stream, bytes, shared) <
           std::tie(other.device, other.stream, other.bytes, other.shared);
  }
};

class Cache {
 public:
  using Blocks = std::multimap<BlockKind, void*>;
  // A block travels in its map node, so that releasing it allocates nothing.
  using Block = Blocks::node_type;

  // Never destroyed: tensors may outlive main.
  static Cache& Instance() {
    static auto* const cache = new Cache;
    return *cache;
  }

  Block Take(const BlockKind& kind) {
    std::unique_lock lock(mutex_);
    if (Block block = idle_.extract(kind)) {
      ++counts_.hits;
      counts_.idle_bytes -= kind.bytes;
      return block;
    }
    ++counts_.misses;
    if (counts_.idle_bytes > kMaxIdleBytes || idle_.size() > kMaxIdleBlocks)
      is_full_ = true;
    lock.unlock();

    const OutsideCapture scope;
    Block block = Blocks{{kind, nullptr}}.extract(kind);
    const VendorError error =
        Cleared(INFINI_VENDOR(Malloc)(&block.mapped(), kind.bytes));
    if (error == INFINI_VENDOR(Success)) return block;
    // Freeing may invalidate a capture. One of ours on another thread is
    // retried.
    if (CaptureOn(kind.stream).is_open) Require(error);
    Empty();
    Require(INFINI_VENDOR(Malloc)(&block.mapped(), kind.bytes));
    return block;
  }

  void Trim() {
    if (!is_full_.load(std::memory_order_relaxed) || OwnCapture::IsAnyOpen())
      return;
    const OutsideCapture scope;
    Empty();
  }

  void Release(Block block) {
    const std::lock_guard lock(mutex_);
    counts_.idle_bytes += block.key().bytes;
    idle_.insert(std::move(block));
  }

  CacheCounts counts() {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

 private:
  void Empty() {
    Blocks blocks;
    {
      const std::lock_guard lock(mutex_);
      blocks.swap(idle_);
      counts_.evictions += blocks.size();
      counts_.idle_bytes = 0;
      is_full_ = false;
    }
    // Each waits for the device, so no work still uses the block.
    for (const auto& [kind, memory] : blocks)
      Cleared(INFINI_VENDOR(Free)(memory));
  }

  std::mutex mutex_;
  Blocks idle_;
  CacheCounts counts_;
  std::atomic<bool> is_full_ = false;
};

class CachedStorage final : public Storage {
 public:
  // Takes `block`.
  CachedStorage(Kind kind, std::size_t bytes, Cache::Block& block)
      : Storage(kind, block.mapped(), bytes), block_(std::move(block)) {}

  ~CachedStorage() override {
    // That handle means another stream in each thread.
    block_.key().shared =
        shared_ || block_.key().stream == INFINI_VENDOR(StreamPerThread);
    Cache::Instance().Release(std::move(block_));
  }

  void NoteStream(void* stream) const {
    if (stream != block_.key().stream)
      shared_.store(true, std::memory_order_relaxed);
  }

 private:
  Cache::Block block_;
  mutable std::atomic<bool> shared_ = false;
};

}  // namespace

std::shared_ptr<Storage> Allocate(std::size_t bytes, Storage::Kind kind,
                                  runtime::Stream stream) {
  if (bytes == 0) return std::make_shared<Storage>(kind, nullptr, 0);
  Cache& cache = Cache::Instance();
  Cache::Block block =
      cache.Take({CurrentDevice(), stream, RoundedSize(bytes)});
  try {
    return std::make_shared<CachedStorage>(kind, bytes, block);
  } catch (const std::bad_alloc&) {
    cache.Release(std::move(block));
    throw;
  }
}

void TrimCache() { Cache::Instance().Trim(); }

bool NoteStream(const Storage& storage, runtime::Stream stream) {
  const auto* cached = dynamic_cast<const CachedStorage*>(&storage);
  if (cached != nullptr) {
    cached->NoteStream(stream);
    return true;
  }
  const auto* wrapper = dynamic_cast<const StorageWrapper*>(&storage);
  return wrapper != nullptr && NoteStream(wrapper->wrapped(), stream);
}

CacheCounts AllocatorCounts() { return Cache::Instance().counts(); }

}  // namespace infini::rt::gpu
