#include "eager/dispatch/cached_call.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include "eager/core/overlap.h"
#include "eager/core/packing.h"
#include "eager/core/throw.h"
#include "eager/dispatch/prepare.h"
#include "infini/ops/instruction_set.h"
#include "infini/ops/kernel_cache.h"
#include "infini/rt/threads.h"

namespace infini::ops {
namespace {

// A loop's calls mostly fit, since each key may take any entry of its set.
constexpr int kSetBits = 4;
constexpr std::size_t kWays = 4;
constexpr std::size_t kMaxSteps = 3;
constexpr std::size_t kMaxStateWords = 192;

struct Entry {
  std::size_t key_size;
  std::size_t step_count;
  std::uint64_t key[CachedCall::kMaxKeyWords];
  Kernel::Step steps[kMaxSteps];
  std::uint64_t states[kMaxStateWords];
};

// One thread's, for as long as it lives. They are static, so that no call
// allocates, and no stack must hold one. Pages that are never used cost
// nothing.
struct Cache {
  std::span<Entry, kWays> SetFor(std::uint64_t hash) {
    return sets[hash * 0x9e3779b97f4a7c15 >> (64 - kSetBits)];
  }

  alignas(64) std::atomic<bool> is_taken;
  Entry sets[1 << kSetBits][kWays];
  // Other threads only read these.
  std::atomic<std::size_t> hits;
  std::atomic<std::size_t> misses;
  std::atomic<std::size_t> evictions;
};

Cache caches[64];
thread_local Cache* own_cache = nullptr;

// Without the cost of an atomic addition.
std::size_t Count(std::atomic<std::size_t>& count) {
  const std::size_t before = count.load(std::memory_order_relaxed);
  count.store(before + 1, std::memory_order_relaxed);
  return before;
}

void GiveBack(void* /*cache*/) {
  std::exchange(own_cache, nullptr)->is_taken = false;
}

// Null if other threads have them all.
Cache* TakeCache() {
  // Unlike a thread_local's destructor, a key's is registered with no memory.
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, &GiveBack) == 0;
  for (Cache& cache : caches) {
    if (own_cache != nullptr || !has_key) break;
    if (cache.is_taken || cache.is_taken.exchange(true)) continue;
    own_cache = &cache;
    if (pthread_setspecific(key, &cache) != 0) GiveBack(&cache);
  }
  return own_cache;
}

template <typename T>
std::uint64_t BitsOf(T value) {
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<std::uint64_t>(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

}  // namespace

// NOLINTNEXTLINE(*-member-init)
[[gnu::flatten]] CachedCall::CachedCall(const Operator& op,
                                        Span<Argument> arguments)
    : op_(op) {
  if (!Describe(arguments)) size_ = 0;
  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < size_; ++i) hash = std::rotl(hash, 7) + key_[i];
  hash_ = hash;
}

bool CachedCall::Describe(Span<Argument> arguments) {
  if (op_.foreign != nullptr || op_.family == Family::kCollective ||
      arguments.size() != op_.parameters.size() ||
      arguments.size() >= kMaxSlots)
    return false;
  Add(op_.index << 32 | static_cast<std::uint64_t>(rt::num_threads()));
  Add(reinterpret_cast<std::uintptr_t>(instruction_set().data()));
  pointers_[kWorkspaceSlot] = nullptr;
  std::uint64_t kinds[2] = {};
  std::size_t list_slot = arguments.size() + 1;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    kinds[i % 2] = kinds[i % 2] << 4 | argument.index();
    pointers_[i + 1] = nullptr;
    if (const auto* tensor = std::get_if<const Tensor*>(&argument)) {
      if (*tensor == nullptr || !AddTensor(**tensor, i + 1)) return false;
      continue;
    }
    const auto add = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, std::monostate>) {
        return !op_.parameters[i].seeds;
      } else if constexpr (std::is_same_v<T, Span<Tensor>>) {
        Add(value.size());
        return std::ranges::all_of(value, [&](const Tensor& member) {
          const std::size_t slot = list_slot++;
          return slot < kMaxSlots && AddTensor(member, slot);
        });
      } else if constexpr (std::is_same_v<T, std::string_view>) {
        return AddList(Span<char>(value.data(), value.size()));
      } else if constexpr (std::is_same_v<T, Span<std::int64_t>>) {
        return AddList(value);
      } else if constexpr (std::is_same_v<T, Scalar>) {
        value.Visit([&]<typename Number>(Number number) {
          Add(std::is_integral_v<Number> + std::is_signed_v<Number> * 2);
          Add(BitsOf(number));
        });
      } else if constexpr (!std::is_pointer_v<T>) {
        Add(BitsOf(value));
      }
      return true;
    };
    if (!HasRoomFor(2) || !std::visit(add, argument)) return false;
  }
  if (!HasRoomFor(2)) return false;
  Add(kinds[0]);
  Add(kinds[1]);
  return true;
}

template <typename T>
bool CachedCall::AddList(Span<T> list) {
  if (!HasRoomFor(1 + list.size())) return false;
  Add(list.size());
  for (const T item : list) Add(BitsOf(item));
  return true;
}

bool CachedCall::AddTensor(const Tensor& tensor, std::size_t slot) {
  if (tensor.device() != Device() || !HasRoomFor(5 + 2 * tensor.ndim()))
    return false;
  const auto kind = tensor.storage() != nullptr ? tensor.storage()->kind()
                                                : Storage::Kind::kWritable;
  // The earlier tensor, counted from 1, that has exactly this one's memory.
  std::uint64_t alias = 0;
  if (kind == Storage::Kind::kPackedConstant) {
    const Tensor& matrix = PackingOf(tensor).layout();
    if (tensor.address() != 0 || tensor.dtype() != matrix.dtype()) return false;
  } else {
    if (kind == Storage::Kind::kPlaceholder || tensor.data() == nullptr ||
        (tensor.address() & (tensor.element_size() - 1)) != 0)
      return false;
    const ByteRange range = RangeOf(tensor);
    for (std::size_t i = 0; i < range_count_; ++i) {
      if (range.begin >= ends_[i] || begins_[i] >= range.end) continue;
      if (range.begin != begins_[i] || range.end != ends_[i]) return false;
      alias = i + 1;
    }
    begins_[range_count_] = range.begin;
    ends_[range_count_++] = range.end;
  }
  pointers_[slot] = PointerOf(tensor);
  Add(BitsOf(tensor.dtype()) << 24 | BitsOf(kind) << 16 | alias << 8 |
      tensor.ndim());
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    Add(tensor.shape()[axis]);
    Add(BitsOf(tensor.strides()[axis]));
  }
  if (kind == Storage::Kind::kPackedConstant) {
    const PackedStorage& packed = PackingOf(tensor);
    Add(BitsOf(packed.format()));
    for (const std::size_t size : packed.layout().shape()) Add(size);
  }
  return true;
}

bool CachedCall::TryLaunch() const {
  Cache* cache = own_cache;
  if (size_ == 0 || cache == nullptr) return false;
  for (const Entry& entry : cache->SetFor(hash_)) {
    if (entry.key_size != size_) continue;
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < size_; ++i)
      difference |= entry.key[i] ^ key_[i];
    if (difference != 0) continue;
    Count(cache->hits);
    WithErrorContext(op_.name, [&] {
      for (const Kernel::Step& step :
           Span<Kernel::Step>(entry.steps, entry.step_count))
        step.run(entry.states + step.state_offset, {pointers_, nullptr}, 0);
    });
    return true;
  }
  return false;
}

void CachedCall::Remember(const Kernel& kernel) const {
  const Span<Kernel::Step> steps = kernel.steps();
  if (size_ == 0 || steps.size() > kMaxSteps ||
      kernel.states().size() > kMaxStateWords || kernel.workspace_bytes() > 0 ||
      !kernel.kept().empty() ||
      std::ranges::any_of(
          steps, [](const Kernel::Step& step) { return step.chunks > 1; }))
    return;
  Cache* cache = TakeCache();
  if (cache == nullptr) return;
  const auto set = cache->SetFor(hash_);
  auto entry = std::ranges::find(set, std::size_t{0}, &Entry::key_size);
  // Unlike the least recently used, any victim lets a long loop hit sometimes.
  if (entry == set.end())
    entry = set.begin() +
            static_cast<std::ptrdiff_t>(Count(cache->evictions) % kWays);
  Count(cache->misses);
  entry->key_size = size_;
  entry->step_count = steps.size();
  std::copy_n(key_, size_, entry->key);
  std::ranges::copy(steps, entry->steps);
  std::ranges::copy(kernel.states(), entry->states);
}

rt::CacheCounts KernelCacheCounts() {
  rt::CacheCounts counts;
  for (const Cache& cache : caches) {
    counts.hits += cache.hits;
    counts.misses += cache.misses;
    counts.evictions += cache.evictions;
  }
  return counts;
}

}  // namespace infini::ops
