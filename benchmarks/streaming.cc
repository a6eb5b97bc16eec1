// How fast this machine reads memory, which bounds the speed of decoding.
#include <benchmark/benchmark.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "infini/rt/threads.h"

namespace {

// About the weights of the decode workload, and far more than any cache.
constexpr std::size_t kBytes = std::size_t{256} << 20;

constexpr std::size_t kLineWords = 8;

// Prefetchers do better on several streams at once than on one.
template <std::size_t kStreams>
std::uint64_t Sum(const std::uint64_t* words, std::size_t count) {
  const std::size_t length = count / kStreams;
  std::uint64_t sums[kLineWords] = {};
  for (std::size_t i = 0; i < length; i += kLineWords) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      for (std::size_t j = 0; j < kLineWords; ++j)
        sums[j] += words[stream * length + i + j];
    }
  }
  std::uint64_t total = 0;
  for (std::uint64_t sum : sums) total += sum;
  return total;
}

template <std::size_t kStreams>
void TimeStreaming(benchmark::State& state) {
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return state.SkipWithError("out of memory");
  madvise(memory, kBytes, MADV_HUGEPAGE);
  auto* words = static_cast<std::uint64_t*>(memory);
  std::fill_n(words, kBytes / sizeof(*words), 1);

  constexpr std::size_t kChunkWords = std::size_t{1} << 19;
  constexpr std::size_t kChunks = kBytes / sizeof(*words) / kChunkWords;
  while (state.KeepRunning()) {
    std::atomic<std::uint64_t> total = 0;
    infini::rt::ForEachChunk(kChunks, [&](std::size_t chunk) {
      total += Sum<kStreams>(words + chunk * kChunkWords, kChunkWords);
    });
    if (total != kChunks * kChunkWords) state.SkipWithError("the sum is wrong");
  }
  state.SetBytesProcessed(state.iterations() *
                          static_cast<std::int64_t>(kBytes));
  munmap(memory, kBytes);
}
BENCHMARK(TimeStreaming<1>)->Name("streaming/1")->UseRealTime();
BENCHMARK(TimeStreaming<2>)->Name("streaming/2")->UseRealTime();
BENCHMARK(TimeStreaming<4>)->Name("streaming/4")->UseRealTime();
BENCHMARK(TimeStreaming<8>)->Name("streaming/8")->UseRealTime();

}  // namespace
