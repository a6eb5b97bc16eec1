#ifndef EAGER_CORE_HOST_DEVICE_H_
#define EAGER_CORE_HOST_DEVICE_H_

// Marks what CPU and GPU kernels share.
#if defined(__CUDACC__) || defined(INFINI_KERNEL_COMPILER)
#define INFINI_HOST_DEVICE __host__ __device__
#else
#define INFINI_HOST_DEVICE
#endif

#endif  // EAGER_CORE_HOST_DEVICE_H_
