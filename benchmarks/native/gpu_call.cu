// What one add of 16 elements costs the host on a GPU, beside a bare launch.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "benchmarks/native/yardstick.h"
#include "infini/ops.h"

namespace {

// Few enough that the launch queue never fills and makes the host wait.
constexpr int kLaunchesInARow = 256;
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

}  // namespace
