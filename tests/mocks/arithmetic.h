// What the mocks of CNNL and aclnn compute, by plain loops in float64.
#ifndef TESTS_MOCKS_ARITHMETIC_H_
#define TESTS_MOCKS_ARITHMETIC_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "infini/rt/data_type.h"
#include "tests/emulated/runtime_api.h"

namespace doubles {

using Index = std::vector<std::int64_t>;

struct Array {
  Array At(const void* address) const {
    return {dtype, shape, strides, address};
  }
  bool is_row_major() const;

  infini::rt::DataType dtype;
  Index shape;
  Index strides;
  const void* data = nullptr;
};

// Empty where the real library is known, or feared, to reject the operands.
using Work = std::function<void()>;

Work Copy(const Array& from, const Array& to);
Work Add(const Array& a, const Array& b, double alpha, const Array& out);
Work Mul(const Array& a, const Array& b, const Array& out);
Work Matmul(const Array& a, const Array& b, const Array& out);
Work RmsNorm(const Array& x, const Array& weight, double eps, const Array& out,
             const Array& row_scales);
Work Softmax(const Array& x, const Array& out);

// Every operator asks for this much, and overwrites it.
inline constexpr std::size_t kWorkspaceBytes = 192;

bool Enqueue(const Work& work, void* workspace, std::size_t bytes,
             emuStream_t stream);

}  // namespace doubles

#endif  // TESTS_MOCKS_ARITHMETIC_H_
