// The operators that Cambricon and Ascend have.
#include "eager/ops/operators.h"

#include <cmath>
#include <forward_list>

#include "eager/core/backend.h"
#include "eager/core/overlap.h"
#include "eager/core/packing.h"
#include "eager/core/row_loops.h"
#include "eager/npu/movement.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/elementwise.h"
#include "eager/ops/fused.h"
#include "eager/ops/map_operators.h"

namespace infini::ops {
namespace npu {
namespace {

constexpr std::size_t kMaxMatmulAxes = 6;

Shape Padded(ShapeView shape, std::size_t rank) {
  Shape padded;
  while (padded.size() + shape.size() < rank) padded.push_back(1);
  for (const std::size_t extent : shape) padded.push_back(extent);
  return padded;
}

// Brings a call's tensors into the form that a job needs, by way of the
// workspace.
class JobBuilder {
 public:
  JobBuilder(const Operand& out, Kernel& kernel) : out_(out), kernel_(kernel) {
    RequireDtype(out, kNarrowFloats);
  }

  // `may_be_out` says that the library can write the result over this input.
  Array Input(const Operand& input, ShapeView shape, bool may_be_out = false) {
    if (input->dtype() != out_->dtype()) {
      ThrowUnsupported(input.name(), " has dtype ", input->dtype(), ", but on ",
                       input->device(), " all must have ", out_->dtype());
    }
    if (input->footprint().dense) {
      overlaps_ |= !may_be_out && MayOverlap(*input, *out_);
      return ArrayOf(input, shape);
    }
    const Operand copy = Scratch(input->shape(), input->dtype());
    PrepareCopy(input, copy, kernel_);
    return ArrayOf(copy, shape);
  }

  Array Input(const MapInput& input, std::size_t rank, bool may_be_out) {
    if (input.tensor)
      return Input(input.tensor, Padded(input.tensor->shape(), rank),
                   may_be_out);
    const double number = input.number->ToDouble();
    if (input.RoundedTo(out_->dtype()).number->ToDouble() != number &&
        !std::isnan(number)) {
      ThrowUnsupported("other is ", number, ", but on ", out_->device(),
                       " a number must be exact in ", out_->dtype());
    }
    const Operand one = Scratch(Shape(), out_->dtype());
    PrepareFill(*input.number, one, kernel_);
    return ArrayOf(one, Padded({}, rank));
  }

  Operand Scratch(ShapeView shape, DataType dtype) {
    return Operand(scratches_.emplace_front(
        kernel_.Scratch(shape, dtype, out_->device())));
  }

  // Gives `job` its result, of `shape`, and adds it.
  void Finish(Job job, ShapeView shape) {
    const bool is_direct = out_->footprint().dense && !overlaps_;
    const Operand result =
        is_direct ? out_ : Scratch(out_->shape(), out_->dtype());
    job.out = ArrayOf(result, shape);
    AddJob(job, out_->device(), kernel_);
    if (!is_direct) PrepareCopy(result, out_, kernel_);
  }

 private:
  Operand out_;
  Kernel& kernel_;
  std::forward_list<Tensor> scratches_;
  bool overlaps_ = false;
};

void PrepareArithmetic(const Call& call, Kernel& kernel) {
  call.op().visit_map(call, [&](const Map& map) {
    JobBuilder builder(map.out, kernel);
    if (map.out->numel() == 0) return;
    Job job{&call.op() == &kMul ? Job::Kind::kMul : Job::Kind::kAdd};
    job.a = builder.Input(map.inputs[0], map.out->ndim(), true);
    job.b = builder.Input(map.inputs[1], map.out->ndim(), false);
    job.number =
        static_cast<float>(map.inputs[2].number.value_or(1).ToDouble());
    builder.Finish(job, map.out->shape());
  });
}

void PrepareMatmul(const Call& call, Kernel& kernel) {
  const MatmulProblem matmul(ReadMatmul(call));
  JobBuilder builder(matmul.out, kernel);
  const std::size_t rank = matmul.out->ndim();
  if (rank > kMaxMatmulAxes) {
    ThrowUnsupported("out has rank ", rank, "; the limit on ", call.device(),
                     " is ", kMaxMatmulAxes);
  }
  if (matmul.out->numel() == 0 || matmul.a->numel() == 0)
    return PrepareFill(0, matmul.out, kernel);
  Job job{Job::Kind::kMatmul};
  job.a = builder.Input(matmul.a, Padded(matmul.a->shape(), rank));
  job.b = builder.Input(matmul.b, Padded(matmul.b->shape(), rank));
  builder.Finish(job, matmul.out->shape());
}

void PrepareRmsNorm(const Call& call, Kernel& kernel) {
  const RmsNormArgs args = ReadRmsNorm(call);
  JobBuilder builder(args.out, kernel);
  if (args.out->numel() == 0) return;
  const std::size_t width = args.out->size(-1);
  const Shape rows{args.out->numel() / width, width};
  const Shape scales{rows[0], 1};
  Job job{Job::Kind::kRmsNorm};
  job.a = builder.Input(args.input, rows);
  job.b = builder.Input(args.weight, args.weight->shape());
  job.number = static_cast<float>(args.eps);
  job.row_scales = ArrayOf(builder.Scratch(scales, DataType::kFloat32), scales);
  builder.Finish(job, rows);
}

void PrepareSoftmax(const Call& call, Kernel& kernel) {
  const SoftmaxArgs args = ReadSoftmax(call);
  JobBuilder builder(args.out, kernel);
  if (args.out->numel() == 0) return;
  const std::size_t along = ResolveDim(args.dim, args.out->ndim());
  Shape three{1, 1, 1};
  for (std::size_t axis = 0; axis < args.out->ndim(); ++axis)
    three[(axis >= along) + (axis > along)] *= args.out->shape()[axis];
  Job job{Job::Kind::kSoftmax};
  job.a = builder.Input(args.input, three);
  builder.Finish(job, three);
}

}  // namespace
}  // namespace npu

namespace gpu {

void Prepare(const CopyArgs& args, Kernel& kernel) {
  npu::PrepareCopy(args.src, args.out, kernel);
}

void Prepare(const FillArgs& args, Kernel& kernel) {
  if (args.value_number)
    return npu::PrepareFill(*args.value_number, args.out, kernel);
  if (args.value->dtype() != args.out->dtype()) {
    ThrowUnsupported("value has dtype ", args.value->dtype(), ", but on ",
                     args.out->device(), " must have ", args.out->dtype());
  }
  npu::PrepareCopy(args.value.As(args.value->Restride({}, {})), args.out,
                   kernel);
}

std::shared_ptr<PackedStorage> AllocateQuantized(const Tensor& layout,
                                                 WeightFormat format) {
  ThrowUnsupported("there are no kernels for quantised constants (",
                   FindFormat(format).name, ") on ", layout.device(),
                   "; use weights of a float dtype");
}

Preparer PreparerOf(const Operator& op) {
  if (&op == &kAdd || &op == &kMul) return &npu::PrepareArithmetic;
  if (&op == &kMatmul) return &npu::PrepareMatmul;
  if (&op == &kRmsNorm) return &npu::PrepareRmsNorm;
  if (&op == &kSoftmax) return &npu::PrepareSoftmax;
  // Moving a tensor and padding a batch need these two.
  if (&op == &kCopy)
    return [](const Call& call, Kernel& kernel) {
      Prepare(ReadCopy(call), kernel);
    };
  if (&op == &kFill)
    return [](const Call& call, Kernel& kernel) {
      Prepare(ReadFill(call), kernel);
    };
  return nullptr;
}

FusedKernels FindFusedKernels() { return {}; }

}  // namespace gpu
}  // namespace infini::ops
