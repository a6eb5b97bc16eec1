#include "eager/ops/matmul.h"

#include "infini/ops/views.h"

namespace infini::ops {
namespace {

Tensor UnsqueezeIf(bool condition, const Tensor& tensor, std::int64_t axis) {
  return condition ? Unsqueeze(tensor, axis) : tensor;
}

Tensor TransposeIf(std::optional<bool> condition, const Tensor& tensor) {
  return condition.value_or(false) ? Transpose(tensor, -1, -2) : tensor;
}

}  // namespace

// Vectors get the axes that NumPy's rules imply.
MatmulProblem::MatmulProblem(const Operand& a_source, const Tensor& a_view,
                             const Operand& b_source, const Tensor& b_view,
                             const Operand& out_source)
    : a_view_(UnsqueezeIf(a_view.ndim() == 1, a_view, 0)),
      b_view_(UnsqueezeIf(b_view.ndim() == 1, b_view, 1)),
      out_view_(UnsqueezeIf(a_view.ndim() == 1,
                            UnsqueezeIf(b_view.ndim() == 1, *out_source, -1),
                            -2)),
      a(a_source.As(a_view_)),
      b(b_source.As(b_view_)),
      out(out_source.As(out_view_)) {}

MatmulProblem::MatmulProblem(const LinearArgs& args)
    : MatmulProblem(args.input, *args.input, args.weight, args.weight->T(),
                    args.out) {
  bias = args.bias;
}

MatmulProblem::MatmulProblem(const MatmulArgs& args)
    : MatmulProblem(args.input, *args.input, args.other, *args.other,
                    args.out) {}

MatmulProblem::MatmulProblem(const GemmArgs& args)
    : MatmulProblem(args.a, TransposeIf(args.trans_a, *args.a), args.b,
                    TransposeIf(args.trans_b, *args.b), args.y) {
  alpha = static_cast<float>(args.alpha.value_or(1));
}

MatmulProblem MatmulProblem::Of(const Call& call) {
  if (&call.op() == &kLinear) return MatmulProblem(ReadLinear(call));
  if (&call.op() == &kMatmul) return MatmulProblem(ReadMatmul(call));
  return MatmulProblem(ReadGemm(call));
}

MatmulLoops::MatmulLoops(const Tensor& a, const Tensor& b, const Tensor& out) {
  // With K cut to one, b has stride 0 along the rows.
  Shape shape(b.shape());
  shape[shape.size() - 2] = 1;
  const Tensor b_batch = b.Restride(shape, b.strides());
  batch = LoopNest<3>::Over(out.shape(), {&a, &b_batch, &out}, out.ndim() - 1);
  if (batch.inner().strides[1] == 0) rows = batch.PopInner();
}

}  // namespace infini::ops
