// grouped_linear, as GEMVs that look their expert up on the device. Few rows
// each read their own expert. More are first sorted into bands of one expert,
// whose rows share each load of the weights. Either way a sum has one order.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/core/loop_nest.h"
#include "eager/gpu/matmul/gemv.h"
#include "eager/gpu/matmul/gemv_launch.h"
#include "eager/gpu/movement.h"
#include "eager/gpu/packs.h"
#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::gpu {
namespace {

constexpr unsigned kBandRows = kMaxRowsPerWarp;

// One row's work. The offsets count bytes.
struct Route {
  std::int64_t expert = -1;  // Negative for no row, or a bad index.
  std::ptrdiff_t input = 0;
  std::ptrdiff_t out = 0;
};

struct Router {
  INFINI_DEVICE Route RouteOf(Frame frame, std::size_t row) const {
    const auto offsets = rows.OffsetsOf(row);
    const std::int64_t index =
        LoadIndex(frame[indices] + offsets[1], index_dtype);
    return {experts.Admits(frame, index) ? index : -1, offsets[0], offsets[2]};
  }

  Address indices;
  DataType index_dtype;
  IndexLimit experts;
  LoopNest<3> rows;  // Over the input, the indices and the result.
};

// A counting sort without atomics: a block for each expert. With `earlier` rows
// before it, expert e has the bands from `earlier / kBandRows + e` on.
struct SortKernel {
  static constexpr unsigned kThreads = kBlockSize;

  struct Counts {
    std::size_t earlier;
    std::size_t own;
  };
  struct ByThread {
    Counts of[kThreads];
  };

  std::size_t bands() const {
    return router.rows.size() / kBandRows + router.experts.limit;
  }

  template <typename Visitor>
  INFINI_DEVICE void ForEachRoute(Frame frame, const Visitor& visit) const {
    for (std::size_t row = ThreadIndex(); row < router.rows.size();
         row += BlockSize()) {
      const Route route = router.RouteOf(frame, row);
      if (route.expert >= 0) visit(route);
    }
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::int64_t expert = BlockIndex();
    Counts counts{};
    ForEachRoute(frame, [&](const Route& route) {
      counts.earlier += route.expert < expert ? 1 : 0;
      counts.own += route.expert == expert ? 1 : 0;
    });
    ByThread& shared = Shared<ByThread>();
    shared.of[ThreadIndex()] = counts;
    Barrier();
    Counts all{};
    std::size_t place = 0;
    for (unsigned thread = 0; thread < BlockSize(); ++thread) {
      if (thread == ThreadIndex()) place = all.own;
      all.earlier += shared.of[thread].earlier;
      all.own += shared.of[thread].own;
    }

    Route* routes = reinterpret_cast<Route*>(frame[sorted]);
    const std::size_t first = (all.earlier / kBandRows + expert) * kBandRows;
    ForEachRoute(frame, [&](const Route& route) {
      if (route.expert == expert) routes[first + place++] = route;
    });
    // The last block also clears the room that bad indices left.
    const std::size_t passed = expert + 1 < router.experts.limit
                                   ? all.earlier + all.own
                                   : router.rows.size();
    const std::size_t end = (passed / kBandRows + expert + 1) * kBandRows;
    for (place = first + all.own + ThreadIndex(); place < end;
         place += BlockSize())
      routes[place] = {};
  }

  Router router;
  Address sorted;
};

// What the GEMVs know of a call. Strides count bytes.
struct GroupedOperands {
  Router router;
  Address sorted;
  Address input;  // float32.
  std::ptrdiff_t input_stride;
  Address weight;
  std::ptrdiff_t weight_strides[3];
  Address out;
  std::ptrdiff_t out_stride;
  DataType out_dtype;
  std::size_t columns;
  std::size_t k_size;
};

// `blocks` neighbours for each row, or with more kRows for each band.
template <unsigned kRows, typename Weight>
struct GroupedGemvKernel {
  static constexpr unsigned kThreads = 128;
  // Left to guess, the compiler gives a band registers for only two blocks.
  static constexpr unsigned kMinBlocks = kRows == 1 ? 0 : 3;
  // A band's loads of its rows would outweigh those of two columns.
  static constexpr unsigned kColumns = kRows == 1 ? 2 : 4;

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t band = BlockIndex() / blocks;
    const Route* routes =
        reinterpret_cast<const Route*>(frame[operands.sorted]);
    const Route first = kRows == 1 ? operands.router.RouteOf(frame, band)
                                   : routes[band * kRows];
    if (first.expert < 0) return;
    const auto route_of = [&](std::size_t row) {
      return kRows == 1 ? first : routes[band * kRows + row];
    };
    unsigned rows = 1;
    while (rows < kRows && route_of(rows).expert >= 0) ++rows;

    const GemvWarp<kRows, kColumns, GemvShape::LoadsFor(kRows)> warp(
        BlockIndex() % blocks, blocks, rows, operands.columns);
    if (!warp.has_tile()) return;
    const std::ptrdiff_t* strides = operands.weight_strides;
    const float sum = warp.Multiply(
        [&](std::size_t row) {
          return TypedRun<float>{frame[operands.input] + route_of(row).input,
                                 operands.input_stride, operands.k_size};
        },
        [&](std::size_t column) {
          return TypedRun<Weight>{
              frame[operands.weight] + first.expert * strides[0] +
                  static_cast<std::ptrdiff_t>(column) * strides[1],
              strides[2], operands.k_size};
        });
    if (!warp.has_element()) return;
    StoreElement(
        frame[operands.out] + route_of(warp.row()).out +
            static_cast<std::ptrdiff_t>(warp.column()) * operands.out_stride,
        operands.out_dtype, sum);
  }

  GroupedOperands operands;
  unsigned blocks;
};

template <unsigned kRows>
void AddGemvs(const Tensor& weight, const GroupedOperands& operands,
              std::size_t bands, Kernel& kernel) {
  VisitWeight(weight, [&](auto zero) {
    using Body = GroupedGemvKernel<kRows, decltype(zero)>;
    const std::size_t warps = Body::kThreads / kWarpWidth;
    // Indices are checked even if there are no columns.
    const std::size_t blocks = std::max<std::size_t>(
        DivideUp(operands.columns, warps * Body::kColumns), 1);
    AddLaunch(kernel, {bands * blocks, Body::kThreads},
              Body{operands, static_cast<unsigned>(blocks)});
  });
}

}  // namespace

void Prepare(const GroupedLinearArgs& args, Kernel& kernel) {
  if (args.input->dtype() != DataType::kFloat32) {
    // A kernel for each dtype too would triple their number.
    const Tensor wide =
        PrepareScratchCopy(args.input, DataType::kFloat32, kernel);
    return Prepare(
        GroupedLinearArgs{Operand(wide), args.weight, args.indices, args.out},
        kernel);
  }
  const Tensor& weight = *args.weight;
  const Tensor indices = Unsqueeze(*args.indices, -1);
  const std::size_t experts = weight.size(0);
  const std::size_t columns = weight.size(1);
  const Router router{
      args.indices.address(),
      indices.dtype(),
      {"grouped_linear: indices", experts},
      LoopNest<3>::Over(args.out->shape(), {&*args.input, &indices, &*args.out},
                        args.indices->ndim())};
  GroupedOperands operands{
      router,
      {},
      args.input.address(),
      ByteStride(*args.input, -1),
      args.weight.address(),
      {ByteStride(weight, 0), ByteStride(weight, 1), ByteStride(weight, 2)},
      args.out.address(),
      ByteStride(*args.out, -1),
      args.out->dtype(),
      columns,
      weight.size(2)};
  if (IsQuantized(weight)) {
    operands.weight_strides[0] =
        PitchOf(weight) * static_cast<std::ptrdiff_t>(columns);
    operands.weight_strides[1] = PitchOf(weight);
  }

  // Sorting pays only once rows must share experts.
  const std::size_t rows = router.rows.size();
  if (experts == 0 || rows <= std::max(experts, kMaxGemvRows))
    return AddGemvs<1>(weight, operands, rows, kernel);
  SortKernel sort{router};
  const Tensor sorted =
      kernel.Scratch(Shape{sort.bands(), kBandRows * sizeof(Route)},
                     DataType::kUInt8, weight.device());
  operands.sorted = sort.sorted = Operand(sorted).address();
  AddLaunch(kernel, {experts, Geometry::WholeWarps(rows, SortKernel::kThreads)},
            sort);
  AddGemvs<kBandRows>(weight, operands, sort.bands(), kernel);
}

}  // namespace infini::ops::gpu
