// Cambricon and Ascend cannot run the shared kernels. Each call is lowered to
// jobs for the vendor's operator library, in the few forms that both take.
#ifndef EAGER_NPU_JOB_H_
#define EAGER_NPU_JOB_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/kernel.h"

namespace infini::ops::npu {

struct Array {
  static constexpr std::size_t kMaxAxes = 8;

  Address address;
  DataType dtype{};
  int rank = 0;  // At least 1, unless it is absent. No axis is empty.
  std::int64_t shape[kMaxAxes]{};
  std::int64_t strides[kMaxAxes]{};  // In elements, and never negative.
};

// But for a copy, all its arrays are row-major, and have one float dtype.
struct Job {
  enum class Kind {
    kCopy,     // `a` has out's shape, and the dtype is a signed integer.
    kAdd,      // a + number * b. All have one rank, and axes of 1 broadcast.
    kMul,      // As kAdd.
    kMatmul,   // As kAdd, for the batch axes.
    kRmsNorm,  // Of [rows, width], with the weight `b`. `number` is epsilon.
    kSoftmax,  // Along the middle one of three axes.
  };

  Kind kind;
  Array out;
  Array a;
  Array b;
  float number = 1;
  Array row_scales;  // float32 [rows, 1], which kRmsNorm must also write.
};

struct Workspace {
  Address address;
  std::size_t bytes = 0;
};

// Each vendor defines these two. Failures throw std::runtime_error.
std::size_t WorkspaceBytesOf(const Job& job);
void Enqueue(const Job& job, Workspace workspace, Frame frame);

}  // namespace infini::ops::npu

#endif  // EAGER_NPU_JOB_H_
