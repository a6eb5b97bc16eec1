// The life cycle that every vendor has, through the public interface alone. So
// one program serves whichever vendor's libraries the loader finds.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "infini/ops.h"
#include "infini/rt.h"
#include "infini/rt/gpu.h"

namespace infini::ops {
namespace {

namespace runtime = rt::runtime;
using Values = std::vector<float>;

class Vendor : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(rt::Gpu::Find(), nullptr);
    device_ = rt::Gpu::Find()->type();
    ASSERT_EQ(Device::StringFromType(device_.type()),
              std::getenv("INFINI_EXPECTED_VENDOR"));
    ASSERT_GT(DeviceCount(device_.type()), 0) << rt::Gpu::Find()->absence();
    ASSERT_EQ(runtime::StreamCreate(&stream_), runtime::kSuccess);
    handle_.set_stream(stream_);
  }

  void TearDown() override {
    EXPECT_EQ(runtime::StreamDestroy(stream_), runtime::kSuccess);
  }

  OwnedTensor Upload(Values values, const Tensor::Shape& shape) const {
    return Snapshot(handle_, Tensor(values.data(), shape, DataType::kFloat32),
                    device_);
  }

  Values Download(const Tensor& tensor) const {
    const OwnedTensor copy = Snapshot(handle_, tensor, Device());
    const auto* values = static_cast<const float*>(copy.data());
    return {values, values + copy.numel()};
  }

  // out = softmax(rms_norm((x + 2 * x) * x @ w.T, gain)), through temporaries.
  void Step(const Handle& handle, const Tensor& x, const Tensor& out) const {
    const auto temporary = [&] {
      return Empty(handle, {2, 2}, DataType::kFloat32, device_);
    };
    const OwnedTensor a = temporary();
    const OwnedTensor b = temporary();
    functional::Add(handle, {}, x, x, 2, a);
    functional::Mul(handle, {}, a, x, a);
    functional::Matmul(handle, {}, a, Transpose(*weight_, 0, 1), b);
    functional::RmsNorm(handle, {}, b, *gain_, 1e-6, b);
    functional::Softmax(handle, {}, b, -1, std::nullopt, out);
  }

  void UploadWeights() {
    weight_.emplace(Upload({1, -2, 0.5, 3}, {2, 2}));
    gain_.emplace(Upload({2, 1}, {2}));
  }

  void ExpectStepOf(const Values& x, const Tensor& out) const {
    const Values actual = Download(out);
    for (const std::size_t row : {0, 2}) {
      const double first = 3.0 * x[row] * x[row];
      const double second = 3.0 * x[row + 1] * x[row + 1];
      const double left = first - 2 * second;
      const double right = 0.5 * first + 3 * second;
      const double root = std::sqrt((left * left + right * right) / 2 + 1e-6);
      const double share = 1 / (1 + std::exp((right - 2 * left) / root));
      EXPECT_NEAR(actual[row], share, 1e-5);
      EXPECT_NEAR(actual[row + 1], 1 - share, 1e-5);
    }
  }

  Device device_;
  runtime::Stream stream_ = nullptr;
  Handle handle_;
  std::optional<OwnedTensor> weight_;
  std::optional<OwnedTensor> gain_;
};

TEST_F(Vendor, CopiesFillsAndOrdersStreams) {
  void* memory = nullptr;
  void* pinned = nullptr;
  runtime::Stream other = nullptr;
  runtime::Event filled = nullptr;
  runtime::Event copied = nullptr;
  std::size_t free = 0;
  std::size_t total = 0;
  float milliseconds = -1;
  std::uint32_t read = 0;
  for (const runtime::Error error :
       {runtime::MallocAsync(&memory, 4, stream_),
        runtime::MallocHost(&pinned, 4), runtime::MemGetInfo(&free, &total),
        runtime::StreamCreate(&other), runtime::EventCreate(&filled),
        runtime::EventCreate(&copied),
        runtime::MemsetAsync(memory, 0x21, 4, stream_),
        runtime::EventRecord(filled, stream_),
        runtime::StreamWaitEvent(other, filled, 0),
        runtime::MemcpyAsync(pinned, memory, 4, runtime::kMemcpyDeviceToHost,
                             other),
        runtime::EventRecord(copied, other), runtime::EventSynchronize(copied),
        runtime::EventQuery(copied),
        runtime::EventElapsedTime(&milliseconds, filled, copied),
        runtime::Memset(memory, 0x43, 4),
        runtime::Memcpy(&read, memory, 4, runtime::kMemcpyDeviceToHost)}) {
    ASSERT_EQ(error, runtime::kSuccess);
  }
  EXPECT_EQ(*static_cast<std::uint32_t*>(pinned), 0x21212121U);
  EXPECT_EQ(read, 0x43434343U);
  EXPECT_GE(milliseconds, 0);
  EXPECT_LT(free, total);
  for (const runtime::Error error :
       {runtime::FreeAsync(memory, other), runtime::FreeHost(pinned),
        runtime::EventDestroy(filled), runtime::EventDestroy(copied),
        runtime::StreamDestroy(other), runtime::DeviceSynchronize()}) {
    EXPECT_EQ(error, runtime::kSuccess);
  }
}

TEST_F(Vendor, FreeingWaitsForTheWorkThatReadsTheMemory) {
  void* memory = nullptr;
  const OwnedTensor out = Upload({0}, {1});
  ASSERT_EQ(runtime::Malloc(&memory, 4), runtime::kSuccess);
  const Tensor one(memory, {1}, DataType::kFloat32, device_);
  functional::Fill(handle_, {}, one, 1.5, one);
  Synchronize(handle_);
  functional::Add(handle_, {}, one, one, out);
  EXPECT_EQ(runtime::Free(memory), runtime::kSuccess);
  EXPECT_EQ(Download(out), Values{3});
}

TEST_F(Vendor, SurvivesRunningOutOfMemory) {
  EXPECT_THROW(Allocate({std::size_t{1} << 44}, DataType::kUInt8, device_),
               std::bad_alloc);
  EXPECT_EQ(Download(Upload({7}, {1})), Values{7});
}

TEST_F(Vendor, CallsCapturesReplaysAndRebinds) {
  UploadWeights();
  const Values first = {1, 0.5, -2, 1};
  const Values second = {3, 1, 0.25, -0.5};
  const OwnedTensor x = Upload(first, {2, 2});
  const OwnedTensor out = Upload(Values(4), {2, 2});
  Step(handle_, x, out);
  ExpectStepOf(first, out);

  functional::Fill(handle_, {}, out, 0, out);
  Capture capture;
  Step(capture.handle(), x, out);
  GraphExec exec(capture.End());
  EXPECT_EQ(Download(out), Values(4));
  exec.Launch(handle_);
  ExpectStepOf(first, out);

  exec.Rebind(x, Upload(second, {2, 2}));
  std::thread([&] { exec.Launch(handle_); }).join();
  ExpectStepOf(second, out);
}

TEST_F(Vendor, ReplaysOnTwoStreamsAreSerialised) {
  const OwnedTensor x = Upload({1}, {1});
  Capture capture;
  functional::Add(capture.handle(), {}, x, x, x);
  std::optional<GraphExec> exec(capture.End());
  exec->Launch({});
  exec->Launch(handle_);
  exec.reset();
  EXPECT_EQ(Download(x), Values{4});
}

TEST_F(Vendor, HasAnOperatorOrRefusesItByName) {
  const OwnedTensor x = Upload({-1, 2}, {2});
  if (!Relu::active_implementation_indices(device_.type()).empty()) {
    functional::Relu(handle_, {}, x, x);
    EXPECT_EQ(Download(x), (Values{0, 2}));
    return;
  }
  try {
    functional::Relu(handle_, {}, x, x);
    ADD_FAILURE() << "relu ran";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Error::Code::kNotSupported);
    EXPECT_EQ(error.what(),
              "relu: there is no kernel for it on " + device_.ToString());
  }
}

}  // namespace
}  // namespace infini::ops
