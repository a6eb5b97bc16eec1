// NVIDIA's row of the vendor table: its kernels. See runtime/gpu/vendor.h.
#ifndef EAGER_GPU_NVIDIA_VENDOR_DEVICE_H_
#define EAGER_GPU_NVIDIA_VENDOR_DEVICE_H_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "infini/rt/float16.h"

#define INFINI_DEVICE __device__ __forceinline__
#define INFINI_DEVICE_OUTLINED __device__ __noinline__
#define INFINI_DEVICE_UNROLL _Pragma("unroll")

namespace infini::ops::gpu {

inline constexpr unsigned kWarpWidth = 32;

INFINI_DEVICE unsigned ThreadIndex() { return threadIdx.x; }
INFINI_DEVICE unsigned BlockSize() { return blockDim.x; }
INFINI_DEVICE unsigned BlockIndex() { return blockIdx.x; }

INFINI_DEVICE void Barrier() { __syncthreads(); }

// The word of the lane whose number differs by `mask`. All lanes must call it.
INFINI_DEVICE std::uint32_t ShuffleXor(std::uint32_t word, unsigned mask) {
  return __shfl_xor_sync(~0U, word, static_cast<int>(mask));
}

// The block's one object of type T, which starts with arbitrary contents.
template <typename T>
INFINI_DEVICE T& Shared() {
  __shared__ T object;
  return object;
}

INFINI_DEVICE float Widen(rt::Float16 value) {
  return __half2float(__ushort_as_half(value.bits));
}
INFINI_DEVICE float Widen(rt::BFloat16 value) {
  return __bfloat162float(__ushort_as_bfloat16(value.bits));
}
INFINI_DEVICE void Narrow(float value, rt::Float16& to) {
  to.bits = __half_as_ushort(__float2half_rn(value));
}
INFINI_DEVICE void Narrow(float value, rt::BFloat16& to) {
  to.bits = __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

// As a grid constant, the body is indexed where it lies and never copied.
template <typename Body>
__global__ void __launch_bounds__(Body::kMostThreads)
    RunBody(const __grid_constant__ Body body) {
  body();
}

template <typename Body>
cudaError_t Launch(const Body& body, unsigned blocks, unsigned threads,
                   cudaStream_t stream) {
  void* arguments[] = {const_cast<Body*>(&body)};
  return cudaLaunchKernel(&RunBody<Body>, dim3(blocks), dim3(threads),
                          arguments, 0, stream);
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_NVIDIA_VENDOR_DEVICE_H_
