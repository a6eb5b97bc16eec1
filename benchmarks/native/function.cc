// What a run of `mlp` from C costs, beside a bare replay of the same calls.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <numeric>
#include <random>
#include <vector>

#include "benchmarks/native/c_tensor.h"
#include "infini/ops.h"

namespace {

constexpr std::int64_t kWidth = 64;
constexpr int kLayers = 8;

class Matrix {
 public:
  Matrix(std::int64_t rows, unsigned seed) : values(rows * kWidth) {
    std::mt19937 random(seed);
    for (float& value : values)
      value = std::normal_distribution<float>(0, 0.1F)(random);
    tensor = NewMatrixOn(values.data(), rows, kWidth);
  }
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix() { infiniOpsDestroyTensor(tensor); }

  std::vector<float> values;
  InfiniOpsTensor tensor = nullptr;
};

// 8 times h = h + relu(linear(h, w, b)).
class Mlp {
 public:
  Mlp() {
    InfiniOpsHandle handle = nullptr;
    infiniOpsCreateHandle(&handle);
    infiniOpsBeginCapture(handle);
    std::deque<InfiniOpsTensor> made;
    const auto temporary = [&] {
      const std::int64_t shape[] = {1, kWidth};
      infiniOpsCreateTemporary(handle, 2, shape, INFINI_OPS_DATA_TYPE_FLOAT32,
                               INFINI_OPS_DEVICE_TYPE_CPU, 0,
                               &made.emplace_back());
      return made.back();
    };
    InfiniOpsTensor hidden = x.tensor;
    for (int layer = 0; layer < kLayers; ++layer) {
      InfiniOpsTensor& weight = made.emplace_back();
      InfiniOpsTensor& row = made.emplace_back();
      InfiniOpsTensor& bias = made.emplace_back();
      infiniOpsCreateConstant(
          nullptr, weights_.emplace_back(kWidth, 2 * layer).tensor, &weight);
      infiniOpsCreateConstant(
          nullptr, biases_.emplace_back(1, 2 * layer + 1).tensor, &row);
      infiniOpsReshape(nullptr, row, 1, &kWidth, &bias);
      InfiniOpsTensor sum = temporary();
      InfiniOpsTensor active = temporary();
      InfiniOpsTensor next = layer + 1 < kLayers ? temporary() : y.tensor;
      infiniOpsLinear(handle, nullptr, hidden, weight, bias, sum);
      infiniOpsRelu(handle, nullptr, sum, active);
      infiniOpsAdd(handle, nullptr, hidden, active, next);
      hidden = next;
    }
    infiniOpsEndCapture(handle, &graph);
    std::ranges::for_each(made, infiniOpsDestroyTensor);
    infiniOpsDestroyHandle(handle);
  }
  Mlp(const Mlp&) = delete;
  Mlp& operator=(const Mlp&) = delete;
  ~Mlp() { infiniOpsDestroyGraph(graph); }

  void Check(benchmark::State& state, const Matrix& result) const {
    std::vector<double> hidden(x.values.begin(), x.values.end());
    for (int layer = 0; layer < kLayers; ++layer) {
      const std::vector<double> before = hidden;
      for (int i = 0; i < kWidth; ++i) {
        hidden[i] += std::max(
            0.0, std::inner_product(before.begin(), before.end(),
                                    &weights_[layer].values[i * kWidth],
                                    double{biases_[layer].values[i]}));
      }
    }
    const auto is_near = [](double a, double b) {
      return std::abs(a - b) < 1e-4;
    };
    if (!std::ranges::equal(hidden, result.values, is_near))
      state.SkipWithError("the result is wrong");
  }

  Matrix x{1, 100};
  Matrix y{1, 101};
  InfiniOpsGraph graph = nullptr;

 private:
  std::deque<Matrix> weights_;
  std::deque<Matrix> biases_;
};

void TimeBareReplay(benchmark::State& state) {
  const Mlp mlp;
  InfiniOpsGraphExec exec = nullptr;
  infiniOpsInstantiateGraph(mlp.graph, nullptr, &exec);
  while (state.KeepRunning()) infiniOpsLaunchGraph(nullptr, exec);
  infiniOpsDestroyGraphExec(exec);
  mlp.Check(state, mlp.y);
}
BENCHMARK(TimeBareReplay)->Name("function/replay");

// Its input and its output are elsewhere at each run.
void TimeRun(benchmark::State& state) {
  const Mlp mlp;
  InfiniOpsRunner runner = nullptr;
  infiniOpsMarkGraphInput(mlp.graph, mlp.x.tensor, "x");
  infiniOpsNameGraphAxis(mlp.graph, mlp.x.tensor, 0, "batch");
  infiniOpsMarkGraphOutput(mlp.graph, mlp.y.tensor, "y");
  infiniOpsCreateRunner(mlp.graph, nullptr, &runner);
  const Matrix inputs[] = {{1, 100}, {1, 100}};
  const Matrix outputs[] = {{1, 0}, {1, 1}};
  while (state.KeepRunningBatch(2)) {
    for (int i = 0; i < 2; ++i)
      infiniOpsRun(nullptr, runner, nullptr, &inputs[i].tensor, 1, nullptr,
                   &outputs[i].tensor, 1);
  }
  infiniOpsDestroyRunner(runner);
  for (const Matrix& output : outputs) mlp.Check(state, output);
}
BENCHMARK(TimeRun)->Name("function/run");

}  // namespace
