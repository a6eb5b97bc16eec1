// Uploads that let the host run ahead of the stream.
#include <cstddef>
#include <stdexcept>
#include <vector>

#include "infini/rt/gpu.h"
#include "runtime/gpu/upload_ring.h"
#include "tests/cpp/emulated_support.h"

namespace infini::ops {
namespace {

using rt::gpu::Require;
using rt::gpu::UploadRing;

class EmulatedUpload : public OnEmulatedGpu {
 protected:
  EmulatedUpload() { Require(emuDeviceSynchronize()); }

  // The source is gone when it returns.
  static void Put(const Tensor& to, float value, void* stream) {
    const Values values(to.numel(), value);
    rt::Gpu::Find()->UploadAsync(const_cast<void*>(to.data()), values.data(),
                                 sizeof(float) * values.size(), stream);
  }
};

TEST_F(EmulatedUpload, RunsWaitOnlyOnceTheRingIsFull) {
  const Runner runner = RecordSumOfTwo();
  Download(RunOnHostInputs(runner, on_stream_, 0), on_stream_);
  emuProbe() = {};
  std::vector<OwnedTensor> results;
  for (std::size_t run = 0; run < 3 * UploadRing::kBuffers; ++run) {
    results.push_back(
        RunOnHostInputs(runner, on_stream_, static_cast<float>(run)));
    EXPECT_EQ(emuProbe().waits == 0, run < UploadRing::kBuffers) << run;
  }
  for (std::size_t run = 0; run < results.size(); ++run) {
    EXPECT_EQ(Download(results[run], on_stream_),
              Values(16, 8 * static_cast<float>(run)));
  }
}

TEST_F(EmulatedUpload, NeverTakesABufferThatAnotherStreamStillNeeds) {
  std::vector<OwnedTensor> tensors;
  tensors.reserve(UploadRing::kBuffers);
  for (std::size_t i = 0; i < UploadRing::kBuffers; ++i)
    tensors.push_back(Floats({-1}));
  const OwnedTensor last = Floats({-1});
  for (std::size_t i = 0; i < tensors.size(); ++i)
    Put(tensors[i], static_cast<float>(i), stream_);
  Put(last, 100, nullptr);
  EXPECT_EQ(Download(last), Values{100});
  for (std::size_t i = 0; i < tensors.size(); ++i)
    EXPECT_EQ(Download(tensors[i], on_stream_), Values{static_cast<float>(i)});
}

TEST_F(EmulatedUpload, OneThatIsLargerThanABufferWaits) {
  constexpr std::size_t kFits = UploadRing::kBufferBytes / sizeof(float);
  for (const std::size_t count : {kFits, kFits + 1}) {
    const OwnedTensor x = Floats(Values(count));
    emuProbe() = {};
    Put(x, 3, nullptr);
    EXPECT_EQ(emuProbe().waits, count - kFits);
    EXPECT_EQ(Download(x), Values(count, 3));
  }
}

TEST_F(EmulatedUpload, IsRefusedInAForeignCapture) {
  const OwnedTensor x = Floats({0});
  Require(emuStreamBeginCapture(stream_, emuStreamCaptureModeGlobal));
  EXPECT_THROW(Put(x, 1, stream_), std::invalid_argument);
  emuGraph_t graph = nullptr;
  ASSERT_EQ(emuStreamEndCapture(stream_, &graph), emuSuccess);
  emuGraphDestroy(graph);
}

}  // namespace
}  // namespace infini::ops
