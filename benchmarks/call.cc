// What one add of 16 elements costs from C: called, and as a node of a replay.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <random>

#include "benchmarks/yardstick.h"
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

struct Addition {
  Vector a{1};
  Vector b{2};
  Vector out{3};

  void Check(benchmark::State& state, float alpha = 1) const {
    for (int i = 0; i < kCallElements; ++i) {
      if (out.values[i] != a.values[i] + alpha * b.values[i])
        return state.SkipWithError("the sum is wrong");
    }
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

// An iteration is one node.
void TimeReplay(benchmark::State& state) {
  Addition sum;
  InfiniOpsHandle handle = nullptr;
  InfiniOpsGraph graph = nullptr;
  InfiniOpsGraphExec exec = nullptr;
  infiniOpsCreateHandle(&handle);
  infiniOpsBeginCapture(handle);
  for (int i = 0; i < kReplayedCalls; ++i)
    infiniOpsAdd(handle, nullptr, sum.a.tensor, sum.b.tensor, sum.out.tensor);
  infiniOpsEndCapture(handle, &graph);
  infiniOpsInstantiateGraph(graph, nullptr, &exec);
  while (state.KeepRunningBatch(kReplayedCalls))
    infiniOpsLaunchGraph(handle, exec);
  infiniOpsDestroyGraphExec(exec);
  infiniOpsDestroyGraph(graph);
  infiniOpsDestroyHandle(handle);
  sum.Check(state);
}
BENCHMARK(TimeReplay)->Name("replayed_call");

}  // namespace
