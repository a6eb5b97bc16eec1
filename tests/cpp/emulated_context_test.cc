// Which devices get a context. Each case runs in a new process.
#include <cstdlib>
#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <thread>

#include "tests/cpp/emulated_support.h"

namespace infini::ops {
namespace {

namespace runtime = rt::runtime;

constexpr Device kSecond(kGpu.type(), 1);

// `contexts` has a bit for each device.
void ExpectContextsAfter(const std::function<void()>& work, int contexts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        work();
        std::cerr << "contexts " << emuCensus().contexts << ".";
        std::_Exit(testing::Test::HasFailure());
      },
      testing::ExitedWithCode(0),
      "contexts " + std::to_string(contexts) + "\\.");
}

TEST(EmulatedContext, UsingOnlyTheSecondDeviceMakesNoneOnTheFirst) {
  ExpectContextsAfter(
      [] {
        const OwnedTensor x = Floats({1}, kSecond);
        functional::Add({}, {}, x, x, x);
        GraphExec(RecordStep(x)).Launch({});
        Synchronize({});
        EXPECT_EQ(Download(x), Values{6});
        // Or the next library to allocate would do so on the wrong device.
        EXPECT_EQ(rt::gpu::CurrentDevice(), 0);
      },
      0b10);
}

TEST(EmulatedContext, NorDoesAThreadThatOnlyWaitsAndDestroys) {
  ExpectContextsAfter(
      [] {
        runtime::Stream stream = nullptr;
        runtime::Event event = nullptr;
        void* memory = nullptr;
        ASSERT_EQ(runtime::SetDevice(1), runtime::kSuccess);
        ASSERT_EQ(runtime::StreamCreate(&stream), runtime::kSuccess);
        ASSERT_EQ(runtime::EventCreate(&event), runtime::kSuccess);
        ASSERT_EQ(runtime::Malloc(&memory, 4), runtime::kSuccess);
        Handle handle;
        handle.set_stream(stream);
        const OwnedTensor x = Floats({1}, kSecond);
        std::optional<GraphExec> exec(RecordStep(x));
        exec->Launch(handle);
        std::thread([&] {
          Synchronize(handle);
          exec.reset();
          for (const runtime::Error error :
               {runtime::EventRecord(event, stream),
                runtime::EventSynchronize(event), runtime::EventDestroy(event),
                runtime::Free(memory), runtime::StreamDestroy(stream)})
            EXPECT_EQ(error, runtime::kSuccess);
        }).join();
        EXPECT_EQ(Download(x), Values{4});
      },
      0b10);
}

TEST(EmulatedContext, TheFirstDeviceIsStillTheDefaultAfterwards) {
  ExpectContextsAfter(
      [] {
        Floats({1}, kSecond);
        void* memory = nullptr;
        ASSERT_EQ(runtime::Malloc(&memory, 4), runtime::kSuccess);
        emuPointerAttributes attributes{};
        emuPointerGetAttributes(&attributes, memory);
        EXPECT_EQ(attributes.device, 0);
      },
      0b11);
}

}  // namespace
}  // namespace infini::ops
