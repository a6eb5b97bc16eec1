// SIMD routines take contiguous arrays of one type. These present strided
// elements of any dtype as such, through a buffer only where they have to.
#ifndef EAGER_CPU_RUNS_H_
#define EAGER_CPU_RUNS_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/call.h"
#include "eager/core/shapes.h"
#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {

// Elements in a buffer. A few such buffers of doubles still fit the L1 cache.
inline constexpr std::size_t kRunLength = 1024;

class RunLayout {
 public:
  // `stride` counts bytes.
  RunLayout(DataType stored, std::ptrdiff_t stride, DataType compute)
      : stride_(stride),
        compute_size_(
            static_cast<std::ptrdiff_t>(rt::kDataTypeToSize.at(compute))),
        direct_(stored == compute && stride == compute_size_) {}

  bool direct() const { return direct_; }

 protected:
  std::ptrdiff_t OffsetOf(std::size_t index) const {
    return static_cast<std::ptrdiff_t>(index) * stride_;
  }

  std::ptrdiff_t stride_;
  std::ptrdiff_t compute_size_;
  bool direct_;
};

class RunReader : public RunLayout {
 public:
  RunReader(DataType stored, std::ptrdiff_t stride,
            DataType compute = DataType::kFloat32)
      : RunLayout(stored, stride, compute),
        convert_(direct_ ? nullptr : FindConvertRoutine(compute, stored)) {}

  // Reads the last axis as float32. An absent operand must not be read.
  explicit RunReader(const Operand& operand)
      : RunReader(operand ? operand->dtype() : DataType::kFloat32,
                  operand ? ByteStride(*operand, -1)
                          : std::ptrdiff_t{sizeof(float)}) {}

  // Elements `begin` to `begin + count` of the run that starts at `run`.
  template <typename T>
  const T* Read(const std::byte* run, std::size_t begin, std::size_t count,
                T* buffer) const {
    if (direct_) return reinterpret_cast<const T*>(run + OffsetOf(begin));
    convert_(buffer, compute_size_, run + OffsetOf(begin), stride_, count);
    return buffer;
  }

 private:
  ConvertRoutine convert_;
};

class RunWriter : public RunLayout {
 public:
  RunWriter(DataType stored, std::ptrdiff_t stride,
            DataType compute = DataType::kFloat32)
      : RunLayout(stored, stride, compute),
        convert_(FindConvertRoutine(stored, compute)) {}

  // Writes float32 to the last axis.
  explicit RunWriter(const Operand& operand)
      : RunWriter(operand->dtype(), ByteStride(*operand, -1)) {}

  // Where best to compute the values that Write will be given.
  template <typename T>
  T* Target(std::byte* run, std::size_t begin, T* buffer) const {
    return direct_ ? reinterpret_cast<T*>(run + OffsetOf(begin)) : buffer;
  }

  void Write(std::byte* run, std::size_t begin, std::size_t count,
             const void* values) const {
    std::byte* to = run + OffsetOf(begin);
    if (values != to) convert_(to, stride_, values, compute_size_, count);
  }

 private:
  ConvertRoutine convert_;
};

// Calls `visit(begin, count)` on pieces of a row that fit a buffer.
template <typename Visitor>
void ForEachPiece(std::size_t width, const Visitor& visit) {
  for (std::size_t begin = 0; begin < width; begin += kRunLength) {
    visit(begin, std::min(kRunLength, width - begin));
  }
}

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_RUNS_H_
