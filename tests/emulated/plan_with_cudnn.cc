// Has the real cuDNN plan our graphs for an H100 and an A100. It can do that
// from a description of the device, with no GPU, so nothing runs: this shows
// that it accepts the graphs, and has engines that keep our promises. An
// argument, 80 or 90, picks one of the devices.
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "eager/gpu/dnn/plan.h"

namespace infini::ops::gpu::dnn {
namespace {

using rt::DataType;
using Problems = std::vector<std::pair<std::string, DnnProblem>>;

Descriptor DescribeDevice(int architecture) {
  const bool is_hopper = architecture == 90;
  const std::string json =
      std::string(is_hopper ? R"({"deviceName": "NVIDIA H100",
        "deviceVer": 900, "multiProcessorCount": 132, "l2CacheSize": 52428800,
        "maxSharedMemoryPerBlockOptin": 232448,)"
                            : R"({"deviceName": "NVIDIA A100",
        "deviceVer": 800, "multiProcessorCount": 108, "l2CacheSize": 41943040,
        "maxSharedMemoryPerBlockOptin": 166912,)") +
      R"("warpSize": 32, "maxSharedMemoryPerBlock": 49152,
        "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536,
        "regsPerBlock": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024,
        "maxThreadsPerSM": 2048, "maxBlockSize": [1024, 1024, 64],
        "maxGridSize": [2147483647, 65535, 65535], "supportCoopLaunch": 1,
        "totalGlobalMem": 85000000000, "smClockRateKHz": 1410000,
        "memClockRateKHz": 1593000, "pciDeviceId": 0, "isTccDriver": 0,
        "memoryBusWidth": 5120, "oversizedSharedMemoryPerBlock": 0,
        "cudaDeviceId": 0, "driverVer": 13000})";
  return Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .SetAll(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, json.c_str(),
              json.size() + 1)
      .Finalize();
}

// Stored as [sequence, position, head, channel].
DnnTensor Heads(DataType dtype, std::int64_t sequences, std::int64_t heads,
                std::int64_t positions, std::int64_t width) {
  return {dtype,
          {sequences, heads, positions, width},
          {positions * heads * width, width, heads * width, 1}};
}

DnnAttention Dense(DataType dtype, std::int64_t sequences, std::int64_t width) {
  const DnnTensor queries = Heads(dtype, sequences, 32, 200, width);
  const DnnTensor keys = Heads(dtype, sequences, 8, 300, width);
  return {queries, keys, keys, queries, 0.125F};
}

DnnAttention Paged(DataType dtype, std::int64_t sequences, std::int64_t width) {
  DnnAttention problem = Dense(dtype, sequences, width);
  problem.key = problem.value = Heads(dtype, 1000, 8, 16, width);
  problem.has_lengths = problem.is_causal = true;
  problem.table_width = 512;
  problem.packs_queries = true;
  return problem;
}

Problems AttentionProblems() {
  DnnAttention causal = Dense(DataType::kBFloat16, 2, 128);
  causal.is_causal = true;
  DnnAttention biased = Dense(DataType::kFloat16, 2, 64);
  biased.is_causal = true;
  biased.bias = {
      DataType::kFloat16, {2, 1, 200, 300}, {200 * 304, 200 * 304, 304, 1}};
  DnnAttention cached = Dense(DataType::kFloat16, 2, 64);
  cached.has_lengths = cached.is_causal = true;
  DnnAttention paged = Paged(DataType::kFloat16, 2, 128);
  paged.packs_queries = false;
  DnnAttention windowed = Paged(DataType::kBFloat16, 8, 128);
  windowed.window = 4096;
  DnnAttention packed = Dense(DataType::kFloat16, 8, 64);
  packed.has_lengths = packed.packs_queries = packed.packs_keys = true;
  return {{"dense attention", Dense(DataType::kFloat16, 2, 64)},
          {"causal attention", causal},
          {"causal attention with a mask", biased},
          {"attention to a cache", cached},
          {"attention to pages", paged},
          {"packed attention to pages, one sequence",
           Paged(DataType::kBFloat16, 1, 64)},
          {"packed attention to pages", Paged(DataType::kBFloat16, 32, 64)},
          {"packed attention to pages, in a window", windowed},
          {"packed attention", packed}};
}

// As eager/gpu/convolution lays them out.
DnnTensor Images(DataType dtype, bool channels_last, std::int64_t count,
                 std::int64_t channels, std::int64_t side) {
  const std::int64_t size = channels * side * side;
  return {dtype,
          {count, channels, side, side},
          channels_last ? DnnTensor::Extents{size, 1, side * channels, channels}
                        : DnnTensor::Extents{size, side * side, side, 1}};
}

DnnConvolution Convolution(DataType dtype, bool has_bias, std::int64_t channels,
                           std::int64_t taps, std::int64_t stride,
                           std::int64_t groups = 1) {
  const bool last = dtype != DataType::kFloat32;
  const std::int64_t padding = taps / 2;
  return {Images(dtype, last, 4, channels, 56),
          Images(dtype, last, 128, channels / groups, taps),
          Images(dtype, last, 4, 128, 56 / stride),
          {stride, stride},
          {1, 1},
          {padding, padding},
          {padding, padding},
          has_bias};
}

Problems ConvolutionProblems() {
  Problems problems;
  const auto add = [&](const std::string& name, DataType dtype, bool has_bias) {
    problems.emplace_back(name + ", 3 by 3",
                          Convolution(dtype, has_bias, 64, 3, 1));
    problems.emplace_back(name + ", 1 by 1",
                          Convolution(dtype, has_bias, 64, 1, 1));
    problems.emplace_back(name + ", RGB",
                          Convolution(dtype, has_bias, 3, 7, 2));
    DnnConvolution uneven = Convolution(dtype, has_bias, 64, 2, 1);
    uneven.padding_before = {0, 0};
    problems.emplace_back(name + ", uneven padding", uneven);
    problems.emplace_back(name + ", groups",
                          Convolution(dtype, has_bias, 64, 3, 1, 4));
  };
  add("float32 convolution", DataType::kFloat32, false);
  add("float32 convolution and bias", DataType::kFloat32, true);
  add("bfloat16 convolution", DataType::kBFloat16, false);
  add("float16 convolution and bias", DataType::kFloat16, true);
  add("bfloat16 convolution and bias", DataType::kBFloat16, true);
  return problems;
}

int CountFailures(const Problems& problems, int architecture) {
  const Descriptor device = DescribeDevice(architecture);
  int failures = 0;
  for (const auto& [name, problem] : problems) {
    std::cout << "sm_" << architecture << ", " << name << ": " << std::flush;
    try {
      const Plan plan(problem, 0, device);
      std::vector<std::byte*> pointers(DnnAttention::kArguments);
      plan.Bind(pointers.data(), nullptr);
      std::cout << "planned\n";
    } catch (const Error& error) {
      std::cout << error.what() << '\n';
      ++failures;
    }
  }
  return failures;
}

}  // namespace
}  // namespace infini::ops::gpu::dnn

int main(int argc, char** argv) try {
  namespace dnn = infini::ops::gpu::dnn;
  if (dnn::Library().version == nullptr) {
    std::cout << "cuDNN was not found\n";
    return 1;
  }
  std::cout << "cuDNN " << dnn::Library().version() << '\n';
  int failures = 0;
  for (const int architecture : {90, 80}) {
    if (argc > 1 && std::stoi(argv[1]) != architecture) continue;
    failures += dnn::CountFailures(dnn::AttentionProblems(), architecture);
    failures += dnn::CountFailures(dnn::ConvolutionProblems(), architecture);
  }
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
