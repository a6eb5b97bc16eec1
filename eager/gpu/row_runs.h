#ifndef EAGER_GPU_ROW_RUNS_H_
#define EAGER_GPU_ROW_RUNS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "eager/core/row_loops.h"
#include "eager/gpu/packs.h"

namespace infini::ops::gpu {

// The rows along one axis of N operands of one shape: a block for each.
template <std::size_t N>
class RowRuns {
 public:
  template <typename... Operands>
  explicit RowRuns(std::int64_t dim, const Operands&... operands)
      : addresses_{operands.address()...},
        dtypes_{operands->dtype()...},
        loops_({&*operands...}, dim) {}

  Geometry geometry() const {
    return RowGeometry(loops_.rows.size(), loops_.row.extent);
  }

  // This block's row of each operand.
  INFINI_DEVICE std::array<Run, N> Runs(Frame frame) const {
    const auto offsets = loops_.rows.OffsetsOf(BlockIndex());
    std::array<Run, N> runs;
    INFINI_DEVICE_UNROLL for (std::size_t i = 0; i < N; ++i) {
      runs[i] = {frame[addresses_[i]] + offsets[i], loops_.row.strides[i],
                 loops_.row.extent, dtypes_[i]};
    }
    return runs;
  }

 private:
  Address addresses_[N];
  DataType dtypes_[N];
  RowLoops<N> loops_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_ROW_RUNS_H_
