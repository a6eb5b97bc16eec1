// Runs a kernel's blocks one after another, with a fibre for each thread.
#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include "vendor_device.h"
#include "work.h"

namespace infini::ops::gpu {
namespace emulated {
namespace {

namespace context = boost::context;

constexpr unsigned kMaxBlock = 512;

enum class State { kReady, kAtShuffle, kAtBarrier, kFinished };

struct Thread {
  context::fiber fibre;
  context::fiber scheduler;
  State state = State::kReady;
  // Double-buffered, so that a lane can offer its next word before all have
  // read the last.
  std::uint32_t offered[2] = {};
  unsigned shuffles = 0;
};

Thread* threads = new Thread[kMaxBlock];
ThreadOrder fixed_order = ThreadOrder::kInTurn;

unsigned WarpWidthFromEnvironment() {
  const char* width = std::getenv("INFINI_EMULATED_WARP_WIDTH");
  return width != nullptr ? std::strtoul(width, nullptr, 10) : 32;
}

std::vector<unsigned> Arranged(unsigned count, ThreadOrder order,
                               std::minstd_rand& random) {
  std::vector<unsigned> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  if (order == ThreadOrder::kDescending)
    std::reverse(indices.begin(), indices.end());
  if (order == ThreadOrder::kShuffled)
    std::shuffle(indices.begin(), indices.end(), random);
  return indices;
}

void Pause(State state) {
  Thread& thread = threads[position.thread];
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void Resume(unsigned index, const std::function<void()>& body) {
  static auto* const stacks =
      new context::pooled_fixedsize_stack(std::size_t{64} << 10);
  Thread& thread = threads[index];
  position.thread = index;
  if (thread.state == State::kReady) {
    thread.fibre = context::fiber(std::allocator_arg, *stacks,
                                  [&](context::fiber&& scheduler) {
                                    thread.scheduler = std::move(scheduler);
                                    body();
                                    thread.state = State::kFinished;
                                    return std::move(thread.scheduler);
                                  });
  }
  thread.fibre = std::move(thread.fibre).resume();
}

// Runs a warp to its next barrier. Returns whether any thread waits there.
bool RunWarp(unsigned first, const std::vector<unsigned>& lanes,
             const std::function<void()>& body) {
  const auto count = [&](State state) {
    return std::count_if(
        threads + first, threads + first + kWarpWidth,
        [&](const Thread& thread) { return thread.state == state; });
  };
  while (true) {
    for (unsigned lane : lanes) {
      if (threads[first + lane].state != State::kFinished)
        Resume(first + lane, body);
    }
    const auto shuffling = count(State::kAtShuffle);
    if (shuffling == 0) return count(State::kAtBarrier) > 0;
    if (shuffling < kWarpWidth) {
      std::fputs("emulated vendor: only part of a warp reached a shuffle\n",
                 stderr);
      std::abort();
    }
  }
}

void RunKernel(const std::function<void()>& body, unsigned blocks,
               unsigned block_size) {
  // Seeded, so that a failure repeats.
  static std::minstd_rand random(1);  // NOLINT(cert-msc*)
  static unsigned launches = 0;
  const auto order = fixed_order != ThreadOrder::kInTurn
                         ? fixed_order
                         : static_cast<ThreadOrder>(launches++ % 3);
  const std::vector<unsigned> warps =
      Arranged(block_size / kWarpWidth, order, random);
  const std::vector<unsigned> lanes = Arranged(kWarpWidth, order, random);
  for (unsigned block : Arranged(blocks, order, random)) {
    position = {0, block, block_size, position.blocks_so_far + 1};
    std::for_each(threads, threads + block_size,
                  [](Thread& thread) { thread = {}; });
    for (bool waiting = true; waiting;) {
      waiting = false;
      for (unsigned warp : warps)
        waiting |= RunWarp(warp * kWarpWidth, lanes, body);
    }
  }
}

}  // namespace

Position position;

void SetThreadOrder(ThreadOrder order) { fixed_order = order; }

emuError_t Launch(std::function<void()> body, unsigned blocks,
                  unsigned block_size, emuStream_t stream) {
  return ::emulated::Locked([&] {
    std::function<void()> run =
        ::emulated::BindKernel({std::move(body), blocks, block_size});
    if (!run) return emuErrorInvalidConfiguration;
    emuStream_t resolved = ::emulated::Resolve(stream);
    emuProbe().kernel_launches += resolved != nullptr && !resolved->capture;
    return ::emulated::Enqueue(stream, ::emulated::WorkKind::kKernel,
                               std::move(run));
  });
}

}  // namespace emulated

const unsigned kWarpWidth = emulated::WarpWidthFromEnvironment();

void Barrier() { emulated::Pause(emulated::State::kAtBarrier); }

std::uint32_t ShuffleXor(std::uint32_t word, unsigned mask) {
  const unsigned self = ThreadIndex();
  const unsigned turn = emulated::threads[self].shuffles++ % 2;
  emulated::threads[self].offered[turn] = word;
  emulated::Pause(emulated::State::kAtShuffle);
  return emulated::threads[self ^ mask].offered[turn];
}

}  // namespace infini::ops::gpu

namespace gpu = infini::ops::gpu;

std::function<void()> emulated::BindKernel(const emuKernelNodeParams& kernel) {
  if (kernel.blocks == 0 || kernel.threads == 0 ||
      kernel.threads > gpu::emulated::kMaxBlock ||
      kernel.threads % gpu::kWarpWidth != 0)
    return nullptr;
  return [kernel] {
    gpu::emulated::RunKernel(kernel.body, kernel.blocks, kernel.threads);
  };
}

emuError_t emuLaunch(std::function<void()> body, unsigned blocks,
                     unsigned block_size, emuStream_t stream) {
  return gpu::emulated::Launch(std::move(body), blocks, block_size, stream);
}

emuPosition emuGetPosition() {
  return {gpu::ThreadIndex(), gpu::BlockIndex(), gpu::BlockSize()};
}

unsigned emuWarpWidth() { return gpu::kWarpWidth; }

void emuBarrier() { gpu::Barrier(); }

std::uint32_t emuShuffleXor(std::uint32_t word, unsigned mask) {
  return gpu::ShuffleXor(word, mask);
}
