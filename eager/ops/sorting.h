// What sort and argsort mean, for kernels of every back end.
#ifndef EAGER_OPS_SORTING_H_
#define EAGER_OPS_SORTING_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "eager/core/order.h"
#include "eager/core/row_loops.h"
#include "eager/ops/operators.h"
#include "eager/ops/strided.h"

namespace infini::ops {

struct SortProblem {
  explicit SortProblem(const SortArgs& args)
      : input(args.input),
        values(args.values),
        indices(args.indices),
        dim(args.dim),
        descending(args.descending),
        gives_values(true) {}
  explicit SortProblem(const ArgsortArgs& args)
      : input(args.input),
        indices(args.out),
        dim(args.dim),
        descending(args.descending) {}

  Operand input;
  Operand values;
  Operand indices;
  std::int64_t dim;
  bool descending;
  bool gives_values = false;
};

// No two of a row are equal, so every way of sorting them is stable.
struct SortEntry {
  INFINI_HOST_DEVICE bool operator<(const SortEntry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }

  std::uint64_t key;
  std::size_t index;
};

// All that is left to a kernel is to put a row's entries in order.
class Sorting {
 public:
  // A row's place in the input and in each result.
  struct Row {
    const std::byte* input;
    std::byte* values;
    std::byte* indices;
  };

  explicit Sorting(const SortProblem& call)
      : loops_({&*call.input, call.values ? &*call.values : nullptr,
                &*call.indices},
               call.dim),
        input_(call.input.address()),
        values_((call.values ? call.values : call.indices).address()),
        indices_(call.indices.address()),
        dtype_(call.input->dtype()),
        value_size_(call.values ? call.values->element_size() : 0),
        key_flip_(call.descending ? ~std::uint64_t{0} : 0) {}

  INFINI_HOST_DEVICE std::size_t rows() const { return loops_.rows.size(); }
  INFINI_HOST_DEVICE std::size_t width() const { return loops_.row.extent; }
  // Of the input.
  INFINI_HOST_DEVICE DataType dtype() const { return dtype_; }
  INFINI_HOST_DEVICE std::ptrdiff_t stride() const {
    return loops_.row.strides[0];
  }

  INFINI_HOST_DEVICE Row RowAt(Frame frame, std::size_t number) const {
    const auto offsets = loops_.rows.OffsetsOf(number);
    return {frame[input_] + offsets[0], frame[values_] + offsets[1],
            frame[indices_] + offsets[2]};
  }

  template <typename T>
  INFINI_HOST_DEVICE SortEntry EntryOf(T value, std::size_t index) const {
    return {SortKey(value) ^ key_flip_, index};
  }

  // Gives the element at `index` its `place` in the results.
  INFINI_HOST_DEVICE void Store(const Row& row, std::size_t place,
                                std::size_t index) const {
    const auto& strides = loops_.row.strides;
    if (value_size_ > 0) {
      memcpy(row.values + Signed(place) * strides[1],
             row.input + Signed(index) * strides[0], value_size_);
    }
    *reinterpret_cast<std::int64_t*>(row.indices + Signed(place) * strides[2]) =
        Signed(index);
  }

 private:
  RowLoops<3> loops_;
  Address input_;
  Address values_;
  Address indices_;
  DataType dtype_;
  std::size_t value_size_;  // 0 for argsort.
  std::uint64_t key_flip_;
};

void Check(const SortProblem& call, Results& results);

namespace cpu {
void Prepare(const SortProblem& call, Kernel& kernel);
}
namespace gpu {
void Prepare(const SortProblem& call, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_SORTING_H_
