// A build with the NVIDIA back end, on a machine that has no GPU.
#include <gtest/gtest.h>

#include <string>

#include "infini/ops.h"
#include "infini/rt.h"

namespace infini::ops {
namespace {

TEST(NoDriver, RunsOnTheCpuAndSaysWhyThereIsNoGpu) {
  ASSERT_TRUE(rt::IsBuilt(Device::Type::kNvidia));
  if (DeviceCount(Device::Type::kNvidia) > 0) GTEST_SKIP() << "there is a GPU";
  EXPECT_EQ(rt::runtime_device_type(), Device::Type::kCpu);

  float value = 2;
  const Tensor x(&value, {1});
  Capture capture;
  functional::Add(capture.handle(), {}, x, x, x);
  GraphExec(capture.End()).Launch({});
  Synchronize({});
  EXPECT_EQ(value, 4);

  try {
    Allocate({1}, DataType::kFloat32, Device::Type::kNvidia);
    ADD_FAILURE() << "it allocated";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Error::Code::kNotSupported);
    // The cause is in CUDA's own words.
    const std::string message = error.what();
    EXPECT_TRUE(message.starts_with("there is no device nvidia:0: "))
        << message;
    EXPECT_NE(message.find("CUDA"), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace infini::ops
