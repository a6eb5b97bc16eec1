// CUDA's language for the host's compiler, on the emulated vendor's threads.
#ifndef TESTS_MOCKS_CUDA_LANGUAGE_H_
#define TESTS_MOCKS_CUDA_LANGUAGE_H_

#include <cstdint>
#include <cstdlib>
#include <limits>

#include "infini/rt/float16.h"
#include "tests/emulated/runtime_api.h"

#define __global__
#define __device__
#define __host__
#define __shared__ static
#define __launch_bounds__(threads)

struct OneAxis {
  unsigned x;
};
#define threadIdx (OneAxis{emuGetPosition().thread})
#define blockIdx (OneAxis{emuGetPosition().block})
#define blockDim (OneAxis{emuGetPosition().block_size})

inline void __syncthreads() { emuBarrier(); }

// Each vendor has a mask of its own type.
template <typename Mask>
int ShuffleWholeWarp(Mask lanes, int value, int other, unsigned width) {
  if (lanes != std::numeric_limits<Mask>::max() || width != emuWarpWidth())
    std::abort();
  return static_cast<int>(emuShuffleXor(value, other));
}

using __half = infini::rt::Float16;
inline float __half2float(__half value) { return value.ToFloat(); }
inline __half __float2half_rn(float value) { return __half::FromFloat(value); }

template <typename Argument>
struct BoundLaunch;

// compiler.sh.in turns `kernel<<<...>>>(x)` into `kernel %
// LaunchShape{...}(x)`.
struct LaunchShape {
  template <typename Argument>
  BoundLaunch<Argument> operator()(const Argument& argument) const {
    return {*this, argument};
  }

  unsigned blocks;
  unsigned threads;
  int shared_bytes;
  emuStream_t stream;
};

template <typename Argument>
struct BoundLaunch {
  friend void operator%(void (*kernel)(Argument), const BoundLaunch& launch) {
    emuLaunch([kernel, argument = launch.argument] { kernel(argument); },
              launch.shape.blocks, launch.shape.threads, launch.shape.stream);
  }

  LaunchShape shape;
  Argument argument;
};

#endif  // TESTS_MOCKS_CUDA_LANGUAGE_H_
