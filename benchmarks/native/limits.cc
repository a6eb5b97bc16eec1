// Roofline loops, bound only by memory bandwidth or FMA throughput, for
// cpu/limits.py. They use nothing of the library, and take their thread count
// from OpenMP.
#ifdef __SSE__
#include <immintrin.h>
#endif

#include <cstddef>
#include <cstdint>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Words = std::uint32_t __attribute__((vector_size(4 * kLanes)));

// Sizes are multiples of this, and arrays are aligned to a cache line.
constexpr std::size_t kChunkVectors = (std::size_t{1} << 20) / sizeof(Floats);

// Prefetchers do better on several streams at once than on one.
template <std::size_t kStreams>
std::uint32_t SumChunk(const Words* words) {
  constexpr std::size_t kLength = kChunkVectors / kStreams;
  Words sums = {};
  for (std::size_t i = 0; i < kLength; i += 2) {
    for (std::size_t stream = 0; stream < kStreams; ++stream)
      sums += words[stream * kLength + i] + words[stream * kLength + i + 1];
  }
  std::uint32_t total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += sums[lane];
  return total;
}

void StorePastCache(Floats value, Floats* out) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(out), value);
#elif defined(__AVX__)
  _mm256_stream_ps(reinterpret_cast<float*>(out), value);
#elif defined(__SSE__)
  _mm_stream_ps(reinterpret_cast<float*>(out), value);
#else
  *out = value;
#endif
}

// Enough accumulators to hide the latency of every FMA unit, and few enough to
// stay in registers.
#ifdef __aarch64__
constexpr int kAccumulators = 24;
#else
constexpr int kAccumulators = 12;
#endif

}  // namespace

extern "C" {

// The sum of all 32-bit words, wrapped. `streams` is 1, 2, 4 or 8.
std::uint32_t SumWords(const Words* words, std::size_t bytes, int streams) {
  auto* sum = streams == 1   ? SumChunk<1>
              : streams == 2 ? SumChunk<2>
              : streams == 4 ? SumChunk<4>
                             : SumChunk<8>;
  std::uint32_t total = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : total)
  for (std::size_t i = 0; i < bytes / sizeof(Words); i += kChunkVectors)
    total += sum(words + i);
  return total;
}

// The `stream` workload, in one pass.
void Stream(const Floats* a, const Floats* b, const Floats* c, Floats* out,
            std::size_t bytes, bool past_cache) {
#pragma omp parallel for schedule(dynamic, kChunkVectors)
  for (std::size_t i = 0; i < bytes / sizeof(Floats); ++i) {
    const Floats sum = a[i] * b[i] + c[i];
    const Floats result = (sum > 0 ? sum : Floats{}) * a[i] + b[i];
    if (past_cache) {
      StorePastCache(result, out + i);
    } else {
      out[i] = result;
    }
  }
}

// Does `steps` times `x = x * factor + 1` in every accumulator of every chunk,
// and returns how much they grew. With a factor of 1, that counts the FMAs.
double MultiplyAdd(int chunks, int steps, float factor) {
  double growth = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : growth)
  for (int chunk = 0; chunk < chunks; ++chunk) {
    // Distinct starts keep the compiler from merging any of the work.
    Floats sums[kAccumulators];
    for (int i = 0; i < kAccumulators; ++i)
      sums[i] = Floats{} + static_cast<float>(chunk + i);
    for (int step = 0; step < steps; ++step) {
      for (Floats& sum : sums) sum = sum * factor + 1;
    }
    for (int i = 0; i < kAccumulators; ++i) {
      for (int lane = 0; lane < kLanes; ++lane)
        growth += sums[i][lane] - static_cast<float>(chunk + i);
    }
  }
  return growth;
}

int MultiplyAddsPerStep() { return kAccumulators * kLanes; }

}  // extern "C"
