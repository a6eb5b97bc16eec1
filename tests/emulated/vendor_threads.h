// What a thread of the emulated vendor can do.
#ifndef TESTS_EMULATED_VENDOR_THREADS_H_
#define TESTS_EMULATED_VENDOR_THREADS_H_

#include <cstdint>
#include <cstring>

#include "infini/rt/float16.h"

#define INFINI_DEVICE inline
#define INFINI_DEVICE_OUTLINED __attribute__((noinline))
#define INFINI_DEVICE_UNROLL
#define INFINI_ENTRY(Argument, name)                            \
  extern "C" __attribute__((visibility("default"))) void Entry( \
      const Argument&(name))

namespace infini::ops::gpu {

// 32, or INFINI_EMULATED_WARP_WIDTH.
extern const unsigned kWarpWidth;

namespace emulated {

struct Position {
  unsigned thread;
  unsigned block;
  unsigned block_size;
  std::uint64_t blocks_so_far;
};
// Of the thread that is running. Only one kernel runs at a time.
extern Position position;

}  // namespace emulated

inline unsigned ThreadIndex() { return emulated::position.thread; }
inline unsigned BlockSize() { return emulated::position.block_size; }
inline unsigned BlockIndex() { return emulated::position.block; }

void Barrier();
std::uint32_t ShuffleXor(std::uint32_t word, unsigned mask);

template <typename T>
T& Shared() {
  static T object;
  static std::uint64_t last_block = 0;
  if (last_block != emulated::position.blocks_so_far) {
    last_block = emulated::position.blocks_so_far;
    std::memset(static_cast<void*>(&object), 0xff,
                sizeof(T));  // NaN, or a wild pointer.
  }
  return object;
}

inline float Widen(rt::Float16 value) { return value.ToFloat(); }
inline float Widen(rt::BFloat16 value) { return value.ToFloat(); }

template <typename Half>
void Narrow(float value, Half& to) {
  to = Half::FromFloat(value);
}

}  // namespace infini::ops::gpu

#endif  // TESTS_EMULATED_VENDOR_THREADS_H_
