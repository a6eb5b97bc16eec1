// Kernels that are written as text and compiled at run time. The text holds
// dtypes, formats, functors and ranks. Addresses, sizes, strides and numbers
// are words of the kernel's argument, so that equal work on other tensors
// compiles once. Only a GEMV's K may be in the text.
#ifndef EAGER_GPU_FUSION_PART_H_
#define EAGER_GPU_FUSION_PART_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "eager/core/call.h"
#include "eager/ops/fused_elementwise.h"

namespace infini::ops::gpu {

// The C++ type that stores `dtype`, in a generated kernel.
std::string TypeName(DataType dtype);

// A tensor as strided runs of elements.
struct Runs {
  DataType dtype;
  Address address;
  std::ptrdiff_t stride;  // Within a run.
  Walk starts;
  std::string type = TypeName(dtype);  // That of a TypedRun.
};

// A run along the last axis for each index of the others.
Runs RowsOf(const Operand& operand);

// The body of a device function of `w`, its words, and `block`, its own number
// for this thread block. It may call what generated_parts.h and gemv_parts.h
// have.
class Part {
 public:
  // Each adds words, and returns an expression that reads them.
  std::string Size(std::size_t size);
  std::string Number(const Element& number, DataType dtype);
  std::string RunAt(const Runs& runs, std::string_view run,
                    std::string_view length);
  // A weight or a bias. An absent one is a run without data.
  std::string Vector(const Operand& vector);
  // A word with the address of the stream's rt::Fault.
  std::string Fault();

  template <typename... Pieces>
  void Write(const Pieces&... pieces) {
    (text_ += ... += pieces) += '\n';
  }

  std::size_t word_count() const { return words_.size(); }

  unsigned blocks = 0;

 private:
  friend void AddGeneratedLaunch(Span<Part> parts, unsigned threads,
                                 Kernel& kernel);

  std::string text_;
  std::vector<std::uint64_t> words_;
  // The words that a launch fills in.
  std::vector<std::pair<std::size_t, Address>> pointers_;
  std::vector<std::size_t> faults_;
};

// One launch, in which each part gets its blocks. They are fewer than 2^31.
void AddGeneratedLaunch(Span<Part> parts, unsigned threads, Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_PART_H_
