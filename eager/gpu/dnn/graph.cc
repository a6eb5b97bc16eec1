#include "eager/gpu/dnn/graph.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

namespace infini::ops::gpu::dnn {
namespace {

using Extents = DnnTensor::Extents;

struct Value {
  Descriptor tensor;
  Extents shape;
};
using OptionalValue = std::optional<Value>;

cudnnDataType_t TypeOf(rt::DataType dtype) {
  if (dtype == rt::DataType::kFloat16) return CUDNN_DATA_HALF;
  if (dtype == rt::DataType::kBFloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == rt::DataType::kInt32 ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT;
}

Extents RowMajor(const Extents& shape) {
  return {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1};
}

Extents Transposed(Extents extents) {
  std::swap(extents[2], extents[3]);
  return extents;
}

class Builder {
 public:
  Graph Finish() { return std::move(graph_); }

  Value Argument(int id, const DnnTensor& layout,
                 const OptionalValue& offsets = {}) {
    graph_.arguments.push_back(id);
    Descriptor tensor =
        NewTensor(id, TypeOf(layout.dtype), layout.shape, layout.strides);
    SetIfPresent(tensor, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, offsets);
    return {tensor.Finalize(), layout.shape};
  }

  OptionalValue IndicesIf(bool present, int id, std::int64_t rows,
                          std::int64_t width = 1) {
    if (!present) return std::nullopt;
    const Extents shape{rows, 1, width, 1};
    return Argument(id, {rt::DataType::kInt32, shape, RowMajor(shape)});
  }

  template <typename T>
  Value Constant(T value) {
    const Extents ones{1, 1, 1, 1};
    graph_.constants.push_back({next_id_, std::bit_cast<std::uint32_t>(value)});
    return {
        NewTensor(next_id_++,
                  std::is_integral_v<T> ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT,
                  ones, ones)
            .Set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true)
            .Finalize(),
        ones};
  }

  // An intermediate, which is never stored.
  Value Virtual(cudnnDataType_t type, const Extents& shape,
                const std::optional<Extents>& strides = {}) {
    return {
        NewTensor(next_id_++, type, shape, strides.value_or(RowMajor(shape)))
            .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true)
            .Finalize(),
        shape};
  }

  // The operands after the first are broadcast to it.
  Value Pointwise(cudnnPointwiseMode_t mode, const Value& x,
                  const OptionalValue& b = {},
                  cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    const bool narrows = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
    return Apply(NewFunction(mode, narrows ? CUDNN_DATA_FLOAT : type),
                 Virtual(type, x.shape), x, b);
  }

  void AddTo(const Value& out, const Value& x, const Value& b) {
    Apply(NewFunction(CUDNN_POINTWISE_ADD, CUDNN_DATA_FLOAT), out, x, b);
  }

  Value IndexAlong(std::int64_t axis, const Value& x) {
    return Apply(NewFunction(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_INT32)
                     .Set(CUDNN_ATTR_POINTWISE_AXIS, axis),
                 Virtual(CUDNN_DATA_INT32, x.shape), x);
  }

  // -inf where `visible` is false.
  Value Mask(const Value& scores, const Value& visible) {
    return Apply(NewFunction(CUDNN_POINTWISE_BINARY_SELECT, CUDNN_DATA_FLOAT),
                 Virtual(CUDNN_DATA_FLOAT, scores.shape), scores,
                 Constant(-std::numeric_limits<float>::infinity()), visible);
  }

  Value ReduceRows(cudnnReduceTensorOp_t kind, const Value& x) {
    Value y =
        Virtual(CUDNN_DATA_FLOAT, {x.shape[0], x.shape[1], x.shape[2], 1});
    Add(New(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .Set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                 New(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                     .Set(CUDNN_ATTR_REDUCTION_OPERATOR, kind)
                     .Set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT)
                     .Finalize())
            .Set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.tensor)
            .Set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y.tensor));
    return y;
  }

  // `m`, `n` and `k` are each sequence's own extents.
  void Matmul(const Value& a, const Value& b, const Value& c,
              const OptionalValue& m, const OptionalValue& n,
              const OptionalValue& k) {
    Descriptor operation =
        New(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
            .Set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
                 New(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                     .Set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT)
                     .Set(CUDNN_ATTR_MATMUL_PADDING_VALUE, 0.0)
                     .Finalize())
            .Set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.tensor)
            .Set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.tensor)
            .Set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.tensor);
    SetIfPresent(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC,
                 m);
    SetIfPresent(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC,
                 n);
    SetIfPresent(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC,
                 k);
    Add(operation);
  }

  void LoadPages(const Value& pages, const Value& table, const Value& lengths,
                 const Value& to) {
    Add(New(CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR)
            .Set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC,
                 pages.tensor)
            .Set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC,
                 table.tensor)
            .Set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC,
                 lengths.tensor)
            .Set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC, to.tensor));
  }

  Descriptor New(cudnnBackendDescriptorType_t type) {
    return graph_.owned.emplace_back(type);
  }

  void Add(Descriptor operation) {
    graph_.operations.push_back(operation.Finalize().raw());
  }

 private:
  static void SetIfPresent(Descriptor& descriptor,
                           Descriptor::Attribute attribute,
                           const OptionalValue& value) {
    if (value) descriptor.Set(attribute, value->tensor);
  }

  Descriptor NewTensor(std::int64_t id, cudnnDataType_t type,
                       const Extents& shape, const Extents& strides) {
    return New(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, std::int64_t{kDnnAlignment});
  }

  Descriptor NewFunction(cudnnPointwiseMode_t mode, cudnnDataType_t precision) {
    return New(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .Set(CUDNN_ATTR_POINTWISE_MODE, mode)
        .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, precision);
  }

  Value Apply(Descriptor function, const Value& y, const Value& x,
              const OptionalValue& b = {}, const OptionalValue& t = {}) {
    Descriptor operation =
        New(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
            .Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                 function.Finalize())
            .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x.tensor)
            .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y.tensor);
    SetIfPresent(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b);
    SetIfPresent(operation, CUDNN_ATTR_OPERATION_POINTWISE_TDESC, t);
    Add(operation);
    return y;
  }

  Graph graph_;
  std::int64_t next_id_ = DnnAttention::kArguments;
};

// cuDNN finds its fused attention by matching the graph against a pattern, so
// an equivalent order of operations may be slower, or have no engine.
class AttentionBuilder : public Builder {
 public:
  using enum DnnAttention::Argument;

  explicit AttentionBuilder(const DnnAttention& problem)
      : problem_(problem),
        sequences_(problem.query.shape[0]),
        queries_(IndicesIf(problem.has_lengths, kQueryLengths, sequences_)),
        keys_(IndicesIf(problem.has_lengths, kKeyLengths, sequences_)),
        table_(IndicesIf(problem.table_width > 0, kPageTable, sequences_,
                         problem.table_width)) {
    const Value query = Argument(kQuery, problem.query,
                                 Offsets(problem.packs_queries, kQueryOffsets));
    const Value key = KeysOrValues(kKey, kKeyOffsets, problem.key);
    Value scores = Virtual(CUDNN_DATA_FLOAT, {sequences_, query.shape[1],
                                              query.shape[2], key.shape[3]});
    Matmul(query, key, scores, queries_, keys_, {});
    scores = Pointwise(CUDNN_POINTWISE_MUL, scores, Constant(problem.scale));
    if (problem.bias) {
      scores = Pointwise(CUDNN_POINTWISE_ADD, scores,
                         Argument(kBias, *problem.bias));
    }
    if (problem.has_lengths) scores = MaskPadding(scores);
    if (problem.is_causal) scores = MaskLaterKeys(scores);
    if (problem.window > 0) scores = MaskEarlierKeys(scores);
    const Value weights = Softmax(scores);
    const Value value = KeysOrValues(kValue, kValueOffsets, problem.value);
    Matmul(weights, value,
           Argument(kOut, problem.out,
                    Offsets(problem.packs_queries, kOutOffsets)),
           queries_, {}, keys_);
  }

 private:
  OptionalValue Offsets(bool present, int id) {
    return IndicesIf(present, id, sequences_ + 1);
  }

  // The B of a matmul, so keys are transposed.
  Value KeysOrValues(int id, int offsets_id, DnnTensor layout) {
    const auto oriented = [&](const Extents& extents) {
      return id == kKey ? Transposed(extents) : extents;
    };
    if (!table_) {
      return Argument(
          id, {layout.dtype, oriented(layout.shape), oriented(layout.strides)},
          Offsets(problem_.packs_keys, offsets_id));
    }
    const Extents shape{sequences_, layout.shape[1],
                        problem_.table_width * layout.shape[2],
                        layout.shape[3]};
    Value loaded = Virtual(TypeOf(layout.dtype), oriented(shape),
                           oriented(RowMajor(shape)));
    LoadPages(Argument(id, layout), *table_, *keys_, loaded);
    return loaded;
  }

  Value Integer(cudnnPointwiseMode_t mode, const Value& x,
                const OptionalValue& b) {
    return Pointwise(mode, x, b, CUDNN_DATA_INT32);
  }

  Value Boolean(cudnnPointwiseMode_t mode, const Value& x,
                const OptionalValue& b) {
    return Pointwise(mode, x, b, CUDNN_DATA_BOOLEAN);
  }

  Value MaskPadding(const Value& scores) {
    const Value row = IndexAlong(2, scores);
    const Value column = IndexAlong(3, scores);
    const Value is_query = Boolean(CUDNN_POINTWISE_CMP_LT, row, queries_);
    const Value is_key = Boolean(CUDNN_POINTWISE_CMP_LT, column, keys_);
    return Mask(scores, Boolean(CUDNN_POINTWISE_LOGICAL_AND, is_query, is_key));
  }

  Value MaskLaterKeys(const Value& scores) {
    Value position = IndexAlong(2, scores);
    const Value column = IndexAlong(3, scores);
    if (problem_.has_lengths) {
      position = Integer(CUDNN_POINTWISE_ADD, position, keys_);
      position = Integer(CUDNN_POINTWISE_SUB, position, queries_);
    }
    return Mask(scores, Boolean(CUDNN_POINTWISE_CMP_GE, position, column));
  }

  Value MaskEarlierKeys(const Value& scores) {
    const Value row = IndexAlong(2, scores);
    // The first row that no longer sees the column.
    Value end = IndexAlong(3, scores);
    end = Integer(CUDNN_POINTWISE_ADD, end, Constant(problem_.window));
    end = Integer(CUDNN_POINTWISE_SUB, end, keys_);
    end = Integer(CUDNN_POINTWISE_ADD, end, queries_);
    return Mask(scores, Boolean(CUDNN_POINTWISE_CMP_GT, end, row));
  }

  Value Softmax(const Value& scores) {
    const Value max = ReduceRows(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Value powers = Pointwise(CUDNN_POINTWISE_EXP,
                                   Pointwise(CUDNN_POINTWISE_SUB, scores, max));
    const Value total = ReduceRows(CUDNN_REDUCE_TENSOR_ADD, powers);
    // The pattern includes the log-sum-exp, even if nothing reads it.
    Pointwise(CUDNN_POINTWISE_ADD, max, Pointwise(CUDNN_POINTWISE_LOG, total));
    return Pointwise(CUDNN_POINTWISE_DIV, powers, total,
                     TypeOf(problem_.query.dtype));
  }

  const DnnAttention& problem_;
  std::int64_t sequences_;
  // Each sequence's counts.
  OptionalValue queries_;
  OptionalValue keys_;
  OptionalValue table_;
};

Graph ConvolutionGraph(const DnnConvolution& problem) {
  Builder builder;
  const Descriptor convolution =
      builder.New(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
          .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
          .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2})
          .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem.stride)
          .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, problem.dilation)
          .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, problem.padding_before)
          .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, problem.padding_after)
          .Finalize();
  const Value input = builder.Argument(DnnConvolution::kInput, problem.input);
  const Value weight =
      builder.Argument(DnnConvolution::kWeight, problem.weight);
  const Value out = builder.Argument(DnnConvolution::kOut, problem.out);
  const Value sums =
      problem.has_bias
          ? builder.Virtual(CUDNN_DATA_FLOAT, out.shape, problem.out.strides)
          : out;
  builder.Add(
      builder.New(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
          .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, convolution)
          .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, input.tensor)
          .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, weight.tensor)
          .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, sums.tensor)
          .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1.0F)
          .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0.0F));
  if (problem.has_bias) {
    const std::int64_t filters = out.shape[1];
    builder.AddTo(out, sums,
                  builder.Argument(DnnConvolution::kBias,
                                   {problem.out.dtype,
                                    {1, filters, 1, 1},
                                    {filters, 1, filters, filters}}));
  }
  Graph graph = builder.Finish();
  graph.is_float32 = problem.input.dtype == rt::DataType::kFloat32;
  return graph;
}

}  // namespace

Graph GraphOf(const DnnProblem& problem) {
  if (const auto* attention = std::get_if<DnnAttention>(&problem))
    return AttentionBuilder(*attention).Finish();
  return ConvolutionGraph(std::get<DnnConvolution>(problem));
}

}  // namespace infini::ops::gpu::dnn
