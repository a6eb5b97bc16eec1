// What one add of 16 elements costs from C: called, and as a node of a replay.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <deque>
#include <random>

#include "benchmarks/native/yardstick.h"
#include "infini/ops.h"

namespace {

constexpr int kReplayedCalls = 200;

class Vector {
 public:
  explicit Vector(unsigned seed) {
    std::mt19937 random(seed);
    for (float& value : values)
      value = std::normal_distribution<float>()(random);
    const std::int64_t shape = kCallElements;
    infiniOpsCreateTensor(&tensor);
    infiniOpsSetTensorData(tensor, values);
    infiniOpsSetTensorByteSize(tensor, sizeof(values));
    infiniOpsSetTensorDataType(tensor, INFINI_OPS_DATA_TYPE_FLOAT32);
    infiniOpsSetTensorDeviceType(tensor, INFINI_OPS_DEVICE_TYPE_CPU);
    infiniOpsSetTensorShape(tensor, 1, &shape);
  }
  Vector(const Vector&) = delete;
  Vector& operator=(const Vector&) = delete;
  ~Vector() { infiniOpsDestroyTensor(tensor); }

  alignas(64) float values[kCallElements];
  InfiniOpsTensor tensor = nullptr;
};

void CheckSum(benchmark::State& state, const Vector& a, const Vector& b,
              const Vector& out, float alpha = 1) {
  for (int i = 0; i < kCallElements; ++i) {
    if (out.values[i] != a.values[i] + alpha * b.values[i])
      return state.SkipWithError("the sum is wrong");
  }
}

struct Addition {
  Vector a{1};
  Vector b{2};
  Vector out{3};

  void Check(benchmark::State& state, float alpha = 1) const {
    CheckSum(state, a, b, out, alpha);
  }
};

void TimeYardstick(benchmark::State& state) {
  Addition sum;
  auto* volatile add = &Yardstick;
  while (state.KeepRunningBatch(kReplayedCalls)) {
    for (int i = 0; i < kReplayedCalls; ++i)
      add(sum.a.values, sum.b.values, sum.out.values);
  }
  sum.Check(state);
}
BENCHMARK(TimeYardstick)->Name("yardstick");

void TimeCall(benchmark::State& state) {
  Addition sum;
  InfiniOpsHandle handle = nullptr;
  infiniOpsCreateHandle(&handle);
  while (state.KeepRunningBatch(kReplayedCalls)) {
    for (int i = 0; i < kReplayedCalls; ++i)
      infiniOpsAdd(handle, nullptr, sum.a.tensor, sum.b.tensor, sum.out.tensor);
  }
  infiniOpsDestroyHandle(handle);
  sum.Check(state);
}
BENCHMARK(TimeCall)->Name("call");

// With an attribute, a call takes the path of every other operator.
void TimeCheckedCall(benchmark::State& state) {
  Addition sum;
  while (state.KeepRunning()) {
    infiniOpsAddAlpha(nullptr, nullptr, sum.a.tensor, sum.b.tensor, 2,
                      sum.out.tensor);
  }
  sum.Check(state, 2);
}
BENCHMARK(TimeCheckedCall)->Name("checked_call");

// Every call has an output of its own, which the caller can read afterwards, so
// no pass may drop one. A dependent call adds to the output before it. An
// iteration is one node.
void TimeReplay(benchmark::State& state, bool dependent, bool optimize) {
  const Vector step(0);
  std::deque<Vector> inputs;
  std::deque<Vector> outputs;
  for (int i = 0; i < kReplayedCalls; ++i) {
    inputs.emplace_back(2 * i + 1);
    outputs.emplace_back(2 * i + 2);
  }
  const auto input = [&](int i) -> const Vector& {
    return dependent && i > 0 ? outputs[i - 1] : inputs[i];
  };

  InfiniOpsHandle handle = nullptr;
  InfiniOpsGraph graph = nullptr;
  InfiniOpsGraphOptions options = nullptr;
  InfiniOpsGraphExec exec = nullptr;
  infiniOpsCreateHandle(&handle);
  infiniOpsBeginCapture(handle);
  for (int i = 0; i < kReplayedCalls; ++i) {
    infiniOpsAdd(handle, nullptr, input(i).tensor, step.tensor,
                 outputs[i].tensor);
  }
  infiniOpsEndCapture(handle, &graph);
  infiniOpsCreateGraphOptions(&options);
  infiniOpsSetGraphOptionsOptimize(options, optimize);
  infiniOpsInstantiateGraph(graph, options, &exec);
  while (state.KeepRunningBatch(kReplayedCalls))
    infiniOpsLaunchGraph(handle, exec);
  infiniOpsDestroyGraphExec(exec);
  infiniOpsDestroyGraphOptions(options);
  infiniOpsDestroyGraph(graph);
  infiniOpsDestroyHandle(handle);
  for (int i = 0; i < kReplayedCalls; ++i)
    CheckSum(state, input(i), step, outputs[i]);
}
BENCHMARK_CAPTURE(TimeReplay, , false, true)->Name("replay/independent");
BENCHMARK_CAPTURE(TimeReplay, , true, true)->Name("replay/dependent");
BENCHMARK_CAPTURE(TimeReplay, , false, false)
    ->Name("replay/independent/unoptimized");
BENCHMARK_CAPTURE(TimeReplay, , true, false)
    ->Name("replay/dependent/unoptimized");

}  // namespace
