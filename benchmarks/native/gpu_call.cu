// What one add of 16 elements costs the host on a GPU, beside a bare launch of
// a kernel and of a graph.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "benchmarks/native/yardstick.h"
#include "infini/ops.h"

namespace {

// Few enough that the launch queue never fills and makes the host wait.
constexpr int kLaunchesInARow = 256;
// About as many as `chain` has after fusion.
constexpr int kGraphKernels = 50;
constexpr std::size_t kBytes = kCallElements * sizeof(float);

__global__ void BareAdd(const float* a, const float* b, float* out) {
  out[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

InfiniOpsTensor Describe(float* data) {
  const std::int64_t shape = kCallElements;
  InfiniOpsTensor tensor = nullptr;
  infiniOpsCreateTensor(&tensor);
  infiniOpsSetTensorData(tensor, data);
  infiniOpsSetTensorByteSize(tensor, kBytes);
  infiniOpsSetTensorDataType(tensor, INFINI_OPS_DATA_TYPE_FLOAT32);
  infiniOpsSetTensorDeviceType(tensor, INFINI_OPS_DEVICE_TYPE_NVIDIA);
  infiniOpsSetTensorShape(tensor, 1, &shape);
  return tensor;
}

void TimeAdd(benchmark::State& state, bool bare) {
  float* ones = nullptr;
  if (cudaMalloc(&ones, 2 * kBytes) != cudaSuccess)
    return state.SkipWithError("there is no GPU");
  float* sums = ones + kCallElements;
  std::vector<float> values(kCallElements, 1);
  cudaMemcpy(ones, values.data(), kBytes, cudaMemcpyHostToDevice);
  cudaMemset(sums, 0, kBytes);
  InfiniOpsTensor input = Describe(ones);
  InfiniOpsTensor out = Describe(sums);

  while (state.KeepRunningBatch(kLaunchesInARow)) {
    for (int i = 0; i < kLaunchesInARow; ++i) {
      if (bare) {
        BareAdd<<<1, kCallElements>>>(ones, ones, sums);
      } else {
        infiniOpsAdd(nullptr, nullptr, input, input, out);
      }
    }
    state.PauseTiming();
    cudaDeviceSynchronize();
    state.ResumeTiming();
  }

  cudaMemcpy(values.data(), sums, kBytes, cudaMemcpyDeviceToHost);
  if (std::count(values.begin(), values.end(), 2.0F) != kCallElements)
    state.SkipWithError("the sum is wrong");
  infiniOpsDestroyTensor(input);
  infiniOpsDestroyTensor(out);
  cudaFree(ones);
}
BENCHMARK_CAPTURE(TimeAdd, bare, true)->Name("bare_launch");
BENCHMARK_CAPTURE(TimeAdd, ours, false)->Name("call");

// Each launch finds the device idle, as those of ours.py's `_HostTime` do.
void TimeGraphLaunch(benchmark::State& state) {
  float* values = nullptr;
  if (cudaMalloc(&values, kBytes) != cudaSuccess)
    return state.SkipWithError("there is no GPU");
  cudaMemset(values, 0, kBytes);
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < kGraphKernels; ++i)
    BareAdd<<<1, kCallElements, 0, stream>>>(values, values, values);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiateWithFlags(&exec, graph, 0);

  for (auto _ : state) {
    const auto start = std::chrono::steady_clock::now();
    cudaGraphLaunch(exec, stream);
    const std::chrono::duration<double> taken =
        std::chrono::steady_clock::now() - start;
    state.SetIterationTime(taken.count());
    cudaStreamSynchronize(stream);
  }

  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    state.SkipWithError(cudaGetErrorString(error));
  cudaGraphExecDestroy(exec);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  cudaFree(values);
}
BENCHMARK(TimeGraphLaunch)
    ->Name("bare_graph_launch")
    ->UseManualTime()
    ->Iterations(1000);

}  // namespace
