// What it costs to capture and instantiate a graph, and how that grows.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "benchmarks/native/seeded.h"
#include "infini/graph.h"
#include "infini/ops/views.h"

namespace infini::ops::benchmarks {
namespace {

namespace F = functional;

constexpr std::size_t kWidth = 16;

OwnedTensor NewRow(const Handle& handle) {
  return Empty(handle, {1, kWidth}, DataType::kFloat32);
}

// A network makes its data at construction. Issue makes `calls` operator calls.
// This one is a single chain through temporaries.
class Chain {
 public:
  explicit Chain(std::size_t calls) : terms_(Seeded(1, {calls, kWidth})) {}

  void Issue(const Handle& handle) const {
    const std::int64_t calls =
        std::ssize(Values(terms_)) / std::int64_t{kWidth};
    std::optional<OwnedTensor> hidden = input_;
    for (std::int64_t i = 0; i < calls; ++i) {
      const OwnedTensor next = i + 1 < calls ? NewRow(handle) : out;
      F::Add(handle, {}, *hidden, Select(terms_, 0, i), next);
      hidden.emplace(next);
    }
  }

  OwnedTensor out = NewRow({});

 private:
  OwnedTensor input_ = Seeded(0, {1, kWidth});
  OwnedTensor terms_;
};

// Calls that share nothing but an input, each with an output of the caller's.
class Independent {
 public:
  explicit Independent(std::size_t calls)
      : out(Allocate({calls, kWidth}, DataType::kFloat32)),
        terms_(Seeded(1, {calls, kWidth})) {}

  void Issue(const Handle& handle) const {
    const std::int64_t calls =
        std::ssize(Values(terms_)) / std::int64_t{kWidth};
    for (std::int64_t i = 0; i < calls; ++i)
      F::Add(handle, {}, input_, Select(terms_, 0, i), Select(out, 0, i));
  }

  OwnedTensor out;

 private:
  OwnedTensor input_ = Seeded(0, {kWidth});
  OwnedTensor terms_;
};

// A transformer's layers, each with constant weights of its own.
class Layers {
 public:
  explicit Layers(std::size_t calls) {
    const std::size_t layers = (calls + kCallsPerLayer - 1) / kCallsPerLayer;
    for (unsigned seed = 0; seed < layers * kWeightsPerLayer; ++seed)
      weights_.push_back(Constant({}, Seeded(seed, {kWidth, kWidth}, 0.25F)));
  }

  void Issue(const Handle& handle) const {
    std::optional<OwnedTensor> hidden = input_;
    for (std::size_t i = 0; i < weights_.size(); i += kWeightsPerLayer)
      hidden.emplace(IssueLayer(handle, *hidden, &weights_[i]));
    F::RmsNorm(handle, {}, *hidden, norm_, out);
  }

  OwnedTensor out = NewRow({});

 private:
  static constexpr std::size_t kCallsPerLayer = 14;
  static constexpr std::size_t kWeightsPerLayer = 7;

  OwnedTensor IssueLayer(const Handle& handle, const Tensor& input,
                         const OwnedTensor* weight) const {
    const auto project = [&](const Tensor& x) {
      OwnedTensor y = NewRow(handle);
      F::Linear(handle, {}, x, *weight++, std::nullopt, y);
      return y;
    };
    const auto normalize = [&](const Tensor& x) {
      OwnedTensor y = NewRow(handle);
      F::RmsNorm(handle, {}, x, norm_, y);
      return y;
    };
    const auto add = [&](const Tensor& a, const Tensor& b) {
      OwnedTensor y = NewRow(handle);
      F::Add(handle, {}, a, b, y);
      return y;
    };

    const OwnedTensor x = normalize(input);
    const OwnedTensor query = project(x);
    const OwnedTensor key = project(x);
    const OwnedTensor value = project(x);
    const OwnedTensor attended = NewRow(handle);
    F::ScaledDotProductAttention(handle, {}, query, key, value, attended);
    const OwnedTensor hidden = add(input, project(attended));

    const OwnedTensor y = normalize(hidden);
    const OwnedTensor gate = project(y);
    const OwnedTensor up = project(y);
    const OwnedTensor activated = NewRow(handle);
    const OwnedTensor gated = NewRow(handle);
    F::Silu(handle, {}, gate, activated);
    F::Mul(handle, {}, activated, up, gated);
    return add(hidden, project(gated));
  }

  OwnedTensor input_ = Seeded(0, {1, kWidth});
  OwnedTensor norm_ = Constant({}, Seeded(1, {kWidth}));
  std::vector<OwnedTensor> weights_;
};

template <typename Network>
void TimeCapture(benchmark::State& state) {
  const Network network(state.range(0));
  std::optional<GraphExec> exec;
  while (state.KeepRunning()) {
    state.PauseTiming();
    exec.reset();
    state.ResumeTiming();
    Capture capture;
    network.Issue(capture.handle());
    exec.emplace(capture.End());
  }

  network.Issue({});
  const OwnedTensor eager = Snapshot({}, network.out, {});
  std::ranges::fill(Values(network.out), 0);
  exec->Launch({});
  if (!std::ranges::equal(Values(network.out), Values(eager)))
    state.SkipWithError("the replay differs from the eager calls");
}

void Sizes(benchmark::internal::Benchmark* timing) {
  timing->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
}
BENCHMARK(TimeCapture<Chain>)->Name("capture/chain")->Apply(Sizes);
BENCHMARK(TimeCapture<Independent>)->Name("capture/independent")->Apply(Sizes);
BENCHMARK(TimeCapture<Layers>)->Name("capture/layers")->Apply(Sizes);

}  // namespace
}  // namespace infini::ops::benchmarks
