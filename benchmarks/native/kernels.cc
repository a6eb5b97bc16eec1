// Single operators, called eagerly. Samples of each result are checked against
// plain loops in double precision.
#include <benchmark/benchmark.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <random>
#include <span>

#include "benchmarks/native/seeded.h"

namespace infini::ops::benchmarks {
namespace {

namespace F = functional;
using Row = std::span<const float>;

Row RowOf(const Tensor& tensor, std::size_t row) {
  const std::size_t width = tensor.shape().back();
  return Values(tensor).subspan(row * width, width);
}

double Dot(Row a, Row b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
  return sum;
}

// `expected` takes a row and a column of `out`. An iteration does `work`, which
// is shown as a rate in `unit`.
void Time(benchmark::State& state, const std::function<void()>& call,
          const Tensor& out,
          const std::function<double(std::size_t, std::size_t)>& expected,
          const char* unit, std::size_t work) {
  while (state.KeepRunning()) call();
  state.counters[unit] = benchmark::Counter(
      static_cast<double>(work), benchmark::Counter::kIsIterationInvariantRate);

  constexpr int kSamples = 64;
  const std::size_t width = out.shape().back();
  std::mt19937 random(0);
  double error = 0;
  double magnitude = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    const std::size_t i = random() % out.numel();
    const double value = expected(i / width, i % width);
    error += std::abs(Values(out)[i] - value);
    magnitude += std::abs(value);
  }
  if (!(error <= 1e-4 * magnitude)) state.SkipWithError("the result is wrong");
}

// The weight stays in a cache, unlike those of a whole model.
void TimeLinear(benchmark::State& state, DataType dtype, bool constant) {
  const std::size_t rows = state.range(0);
  const std::size_t columns = state.range(1);
  const std::size_t depth = state.range(2);
  const OwnedTensor x = Seeded(0, {rows, depth});
  const OwnedTensor stored = Converted(Seeded(1, {columns, depth}), dtype);
  const OwnedTensor exact = Converted(stored, DataType::kFloat32);
  const OwnedTensor weight = constant ? Constant({}, stored) : stored;
  const OwnedTensor out = Allocate({rows, columns}, DataType::kFloat32);
  Time(
      state, [&] { F::Linear({}, {}, x, weight, std::nullopt, out); }, out,
      [&](std::size_t row, std::size_t column) {
        return Dot(RowOf(x, row), RowOf(exact, column));
      },
      "FLOP", 2 * rows * columns * depth);
}

void MatmulSizes(benchmark::internal::Benchmark* timing) {
  timing->ArgNames({"rows", "columns", "depth"})->UseRealTime();
  for (int rows : {1, 4, 16, 128}) timing->Args({rows, 1536, 576});
  timing->Args({1, 64, 64})->Args({1024, 1024, 1024});
}
BENCHMARK_CAPTURE(TimeLinear, , DataType::kFloat32, false)
    ->Name("linear/plain_float32")
    ->Apply(MatmulSizes);
BENCHMARK_CAPTURE(TimeLinear, , DataType::kFloat32, true)
    ->Name("linear/float32")
    ->Apply(MatmulSizes);
BENCHMARK_CAPTURE(TimeLinear, , DataType::kFloat16, true)
    ->Name("linear/float16")
    ->Apply(MatmulSizes);
BENCHMARK_CAPTURE(TimeLinear, , DataType::kBFloat16, true)
    ->Name("linear/bfloat16")
    ->Apply(MatmulSizes);

// Every query sees every key. The heads are those of SmolLM2-135M.
void TimeAttention(benchmark::State& state, DataType cache_dtype) {
  constexpr std::size_t kHeads = 9;
  constexpr std::size_t kKvHeads = 3;
  constexpr std::size_t kHeadSize = 64;
  const std::size_t queries = state.range(0);
  const std::size_t length = state.range(1);
  const Tensor::Shape shape = {1, length, kKvHeads, kHeadSize};
  const OwnedTensor query = Seeded(0, {1, queries, kHeads, kHeadSize}, 4);
  const OwnedTensor key_cache = Converted(Seeded(1, shape), cache_dtype);
  const OwnedTensor value_cache = Converted(Seeded(2, shape), cache_dtype);
  const OwnedTensor keys = Converted(key_cache, DataType::kFloat32);
  const OwnedTensor values = Converted(value_cache, DataType::kFloat32);
  const OwnedTensor out =
      Allocate(Tensor::Shape(query.shape()), DataType::kFloat32);
  Time(
      state,
      [&] {
        F::FlashAttnWithKvcache({}, {}, query, key_cache, value_cache, out);
      },
      out,
      [&](std::size_t row, std::size_t channel) {
        const std::size_t kv_head = row % kHeads / (kHeads / kKvHeads);
        double sum = 0;
        double total = 0;
        for (std::size_t i = kv_head; i < length * kKvHeads; i += kKvHeads) {
          const double score = Dot(RowOf(query, row), RowOf(keys, i));
          const double share = std::exp(score / std::sqrt(kHeadSize));
          sum += share * RowOf(values, i)[channel];
          total += share;
        }
        return sum / total;
      },
      "FLOP", 4 * queries * length * kHeads * kHeadSize);
}

void AttentionSizes(benchmark::internal::Benchmark* timing) {
  timing->ArgNames({"queries", "keys"})->UseRealTime();
  timing->ArgsProduct({{1, 128}, {128, 4096}});
}
BENCHMARK_CAPTURE(TimeAttention, , DataType::kFloat32)
    ->Name("attention/float32")
    ->Apply(AttentionSizes);
BENCHMARK_CAPTURE(TimeAttention, , DataType::kFloat16)
    ->Name("attention/float16")
    ->Apply(AttentionSizes);

// The tensors of an operator that works row by row.
struct Rows {
  explicit Rows(const benchmark::State& state)
      : count(state.range(0)), width(state.range(1)) {}

  std::size_t count;
  std::size_t width;
  std::size_t bytes = count * width * sizeof(float);
  OwnedTensor x = Seeded(0, {count, width}, 4);
  OwnedTensor out = Allocate({count, width}, DataType::kFloat32);
};

void RowSizes(benchmark::internal::Benchmark* timing) {
  timing->ArgNames({"rows", "width"})->UseRealTime();
  timing->Args({1, 576})->Args({128, 576})->Args({4096, 4096});
}

void TimeRmsNorm(benchmark::State& state) {
  const Rows rows(state);
  const OwnedTensor weight = Seeded(1, {rows.width});
  Time(
      state, [&] { F::RmsNorm({}, {}, rows.x, weight, 1e-6, rows.out); },
      rows.out,
      [&](std::size_t row, std::size_t column) {
        const Row x = RowOf(rows.x, row);
        const double mean = Dot(x, x) / static_cast<double>(rows.width);
        return x[column] / std::sqrt(mean + 1e-6) * Values(weight)[column];
      },
      "bytes", 2 * rows.bytes);
}
BENCHMARK(TimeRmsNorm)->Name("rms_norm")->Apply(RowSizes);

void TimeSoftmax(benchmark::State& state) {
  const Rows rows(state);
  Time(
      state, [&] { F::Softmax({}, {}, rows.x, -1, std::nullopt, rows.out); },
      rows.out,
      [&](std::size_t row, std::size_t column) {
        double total = 0;
        for (double x : RowOf(rows.x, row)) total += std::exp(x);
        return std::exp(double{RowOf(rows.x, row)[column]}) / total;
      },
      "bytes", 2 * rows.bytes);
}
BENCHMARK(TimeSoftmax)->Name("softmax")->Apply(RowSizes);

void TimeAdd(benchmark::State& state) {
  const Rows rows(state);
  const OwnedTensor y = Seeded(1, {rows.count, rows.width});
  Time(
      state, [&] { F::Add({}, {}, rows.x, y, rows.out); }, rows.out,
      [&](std::size_t row, std::size_t column) {
        return double{RowOf(rows.x, row)[column]} + RowOf(y, row)[column];
      },
      "bytes", 3 * rows.bytes);
}
BENCHMARK(TimeAdd)->Name("add")->Apply(RowSizes);

void TimeSilu(benchmark::State& state) {
  const Rows rows(state);
  Time(
      state, [&] { F::Silu({}, {}, rows.x, rows.out); }, rows.out,
      [&](std::size_t row, std::size_t column) {
        const double x = RowOf(rows.x, row)[column];
        return x / (1 + std::exp(-x));
      },
      "bytes", 2 * rows.bytes);
}
BENCHMARK(TimeSilu)->Name("silu")->Apply(RowSizes);

}  // namespace
}  // namespace infini::ops::benchmarks
