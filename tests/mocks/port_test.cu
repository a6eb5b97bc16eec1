// A kernel through a vendor's port: its launch, warps, shared memory and
// floats.
#include <gtest/gtest.h>

#include "eager/gpu/reduce.h"
#include "runtime/gpu/vendor.h"
#include "vendor_device.h"

namespace infini::ops::gpu {
namespace {

constexpr unsigned kThreads = 256;

template <typename Half>
struct SumOfIndices {
  static constexpr unsigned kMaxThreads = kThreads;

  INFINI_DEVICE void operator()() const {
    Half own;
    Narrow(static_cast<float>(ThreadIndex()), own);
    const float sum = ReduceBlock(Widen(own), Plus());
    if (ThreadIndex() + 1 == BlockSize()) sums[BlockIndex()] = sum;
  }

  float* sums;
};

template <typename Half>
void ExpectSums() {
  void* memory = nullptr;
  rt::gpu::Require(rt::gpu::MallocPinned(&memory, 2 * sizeof(float)));
  auto* sums = static_cast<float*>(memory);
  rt::gpu::Require(Launch(SumOfIndices<Half>{sums}, 2, kThreads, nullptr));
  rt::gpu::Require(INFINI_VENDOR(DeviceSynchronize)());
  EXPECT_EQ(sums[0], 32640);
  EXPECT_EQ(sums[1], 32640);
  rt::gpu::Require(INFINI_VENDOR(FreeHost)(memory));
}

TEST(Row, SumsFloat16AcrossABlock) { ExpectSums<rt::Float16>(); }
TEST(Row, SumsBFloat16AcrossABlock) { ExpectSums<rt::BFloat16>(); }

TEST(Row, ReportsALaunchThatIsRefused) {
  EXPECT_THROW(rt::gpu::Require(
                   Launch(SumOfIndices<rt::Float16>{}, 0, kThreads, nullptr)),
               std::runtime_error);
}

}  // namespace
}  // namespace infini::ops::gpu
