// Norms, softmax and argmax: a block for each row.
#include <cmath>
#include <cstdint>
#include <limits>

#include "eager/argmax.h"
#include "eager/gpu/normalize_row.h"
#include "eager/gpu/packs.h"
#include "eager/gpu/reduce.h"
#include "eager/grid.h"
#include "eager/norm.h"

namespace infini::ops::gpu {
namespace {

// The rows along one axis of an input, and of a result of the same shape.
class RowPairs {
 public:
  RowPairs(const Operand& input, const Operand& out, std::size_t axis)
      : addresses_{input.address(), out.address()},
        dtypes_{input->dtype(), out->dtype()},
        row_(input->ndim() > 0
                 ? LoopNest<2>::AxisOf(input->shape(), axis, {&*input, &*out})
                 : LoopNest<2>::Axis{1, {}}),
        rows_(LoopNest<2>::Over(input->shape(), {&*input, &*out}, axis)) {}

  Geometry geometry() const { return RowGeometry(rows_.size(), row_.extent); }

  // This block's row: 0 for the input's, 1 for the result's.
  INFINI_DEVICE Run Row(Frame frame, std::size_t which) const {
    return {frame[addresses_[which]] + rows_.OffsetsOf(BlockIndex())[which],
            row_.strides[which], row_.extent, dtypes_[which]};
  }

 private:
  Address addresses_[2];
  DataType dtypes_[2];
  LoopNest<2>::Axis row_;
  LoopNest<2> rows_;
};

struct NormKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const Run row = rows.Row(frame, 0);
    const auto along_row = [&](const Grid& vector) {
      return Run{vector ? vector.At(frame) : nullptr, vector.stride(0),
                 row.length, vector.dtype()};
    };
    NormalizeRow(row, along_row(weight), along_row(bias), eps, centers,
                 rows.Row(frame, 1));
  }

  RowPairs rows;
  Grid weight;
  Grid bias;
  double eps;
  bool centers;
};

struct SoftmaxKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    constexpr float kLowest = -std::numeric_limits<float>::infinity();
    const Run row = rows.Row(frame, 0);
    float max = kLowest;
    ForEachPack(row.length, [&](std::size_t begin) {
      const Pack<float> pack = row.Load(begin, kLowest);
      INFINI_FOR_PACK(i) max = std::fmax(max, pack[i]);
    });
    max = ReduceBlock(max, Larger());

    float sum = 0;
    ForEachPack(row.length, [&](std::size_t begin) {
      const Pack<float> pack = row.Load(begin, kLowest);
      INFINI_FOR_PACK(i) sum += std::exp(pack[i] - max);
    });
    const float scale = 1 / ReduceBlock(sum, Plus());

    const Run result = rows.Row(frame, 1);
    ForEachPack(row.length, [&](std::size_t begin) {
      Pack<float> pack = row.Load(begin);
      INFINI_FOR_PACK(i) pack[i] = std::exp(pack[i] - max) * scale;
      result.Store(begin, pack);
    });
  }

  RowPairs rows;
};

template <typename C>
struct ArgmaxKernel {
  struct Candidate {
    C value;
    std::int64_t position;  // Negative for a thread that has seen nothing.
  };

  struct Better {
    INFINI_DEVICE Candidate operator()(Candidate a, Candidate b) const {
      if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
      const Candidate earlier = a.position < b.position ? a : b;
      const Candidate later = a.position < b.position ? b : a;
      return Beats(later.value, earlier.value) ? later : earlier;
    }
  };

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto start = loops.rows.OffsetsOf(BlockIndex());
    const auto inner = loops.row.inner();
    Candidate best{0, -1};
    for (std::size_t first = 0; first < loops.row.size();
         first += inner.extent) {
      const Run run{frame[from] + start[0] + loops.row.OffsetsOf(first)[0],
                    inner.strides[0], inner.extent, dtype};
      ForEachPack(run.length, [&](std::size_t begin) {
        const Pack<C> pack = run.Load<C>(begin);
        INFINI_FOR_PACK(i) {
          const C value = dtype == DataType::kBool ? pack[i] != 0 : pack[i];
          if (begin + i < run.length &&
              (best.position < 0 || Beats(value, best.value)))
            best = {value, static_cast<std::int64_t>(first + begin + i)};
        }
      });
    }
    best = ReduceBlock(best, Better());
    if (ThreadIndex() == 0)
      *reinterpret_cast<std::int64_t*>(frame[to] + start[1]) = best.position;
  }

  Address from;
  Address to;
  DataType dtype;
  ArgmaxLoops loops;
};

}  // namespace

void Prepare(const Norm& norm, Kernel& kernel) {
  const RowPairs rows(norm.input, norm.out, norm.input->ndim() - 1);
  AddLaunch(kernel, rows.geometry(),
            NormKernel{rows, Grid(norm.weight), Grid(norm.bias), norm.eps,
                       norm.centers});
}

void Prepare(const SoftmaxArgs& args, Kernel& kernel) {
  const RowPairs rows(
      args.input, args.out,
      ResolveAxis(args.dim, std::max<std::size_t>(args.input->ndim(), 1)));
  AddLaunch(kernel, rows.geometry(), SoftmaxKernel{rows});
}

void Prepare(const ArgmaxArgs& args, Kernel& kernel) {
  const ArgmaxLoops loops(args);
  VisitComputeType(args.input->dtype(), [&](auto zero) {
    AddLaunch(
        kernel, RowGeometry(loops.rows.size(), loops.row.inner().extent),
        ArgmaxKernel<decltype(zero)>{args.input.address(), args.out.address(),
                                     args.input->dtype(), loops});
  });
}

}  // namespace infini::ops::gpu
