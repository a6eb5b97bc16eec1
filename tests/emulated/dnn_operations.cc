// Runs the emulated cuDNN's graphs with plain loops. Where the real one
// promises nothing, this does the worst: it multiplies the hidden values of a
// whole tile by 0, and fills the rows past a sequence's length with NaN.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>
#include <optional>

#include "dnn.h"
#include "infini/rt/float16.h"

namespace emulated::dnn {
namespace {

using infini::rt::BFloat16;
using infini::rt::Float16;
using Index = std::array<std::int64_t, 4>;
using Row = std::vector<double>;

constexpr std::int64_t kTileKeys = 64;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "emulated cuDNN: %s\n", what);
  std::abort();
}

double Rounded(double value, cudnnDataType_t type) {
  const auto narrow = static_cast<float>(value);
  if (type == CUDNN_DATA_HALF) return Float16::FromFloat(narrow).ToFloat();
  if (type == CUDNN_DATA_BFLOAT16) return BFloat16::FromFloat(narrow).ToFloat();
  return narrow;
}

class Tensor {
 public:
  Tensor(const Descriptor& tensor, const Pointers& pointers)
      : id(tensor.Get(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
        type(tensor.Get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
        data_(pointers.contains(id) ? pointers.at(id) : nullptr) {
    for (std::size_t axis = 0; axis < 4; ++axis) {
      shape[axis] = tensor.Get(CUDNN_ATTR_TENSOR_DIMENSIONS, axis);
      strides_[axis] = tensor.Get(CUDNN_ATTR_TENSOR_STRIDES, axis);
      Require(shape[axis] > 0 && strides_[axis] > 0,
              "an extent or stride is 0");
    }
    if (tensor.Has(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC)) {
      offsets_ = std::make_shared<Tensor>(
          tensor.Child(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC), pointers);
    }
  }

  bool is_virtual() const { return data_ == nullptr; }
  bool is_ragged() const { return offsets_ != nullptr; }

  // Along axis 2, of one sequence.
  std::int64_t RowsOf(std::int64_t sequence) const {
    if (!offsets_) return shape[2];
    return (StartOf(sequence + 1) - StartOf(sequence)) / strides_[2];
  }

  std::int64_t Integer(std::int64_t sequence, std::int64_t entry = 0) const {
    Require(type == CUDNN_DATA_INT32, "an index is not int32");
    return *At<std::int32_t>({sequence, 0, entry, 0});
  }

  double Read(const Index& index) const {
    if (type == CUDNN_DATA_HALF) return At<Float16>(index)->ToFloat();
    if (type == CUDNN_DATA_BFLOAT16) return At<BFloat16>(index)->ToFloat();
    if (type == CUDNN_DATA_INT32) return *At<std::int32_t>(index);
    return *At<float>(index);
  }

  double ReadBroadcast(Index index) const {
    for (std::size_t axis = 0; axis < 4; ++axis)
      index[axis] = shape[axis] == 1 ? 0 : index[axis];
    return Read(index);
  }

  void Write(const Index& index, double value) const {
    const auto narrow = static_cast<float>(value);
    if (type == CUDNN_DATA_HALF) {
      *At<Float16>(index) = Float16::FromFloat(narrow);
    } else if (type == CUDNN_DATA_BFLOAT16) {
      *At<BFloat16>(index) = BFloat16::FromFloat(narrow);
    } else {
      *At<float>(index) = narrow;
    }
  }

  std::int64_t id;
  cudnnDataType_t type;
  Index shape{};

 private:
  std::int64_t StartOf(std::int64_t sequence) const {
    return offsets_ ? offsets_->Integer(sequence) : sequence * strides_[0];
  }

  template <typename T>
  T* At(const Index& index) const {
    std::int64_t offset = StartOf(index[0]);
    for (std::size_t axis = 0; axis < 4; ++axis) {
      Require(index[axis] >= 0 && index[axis] < shape[axis],
              "an index is out of range");
      if (axis > 0) offset += index[axis] * strides_[axis];
    }
    return reinterpret_cast<T*>(data_) + offset;
  }

  std::byte* data_;
  Index strides_{};
  std::shared_ptr<Tensor> offsets_;
};

// One operation, whose tensors it finds by attribute.
struct Operation {
  Tensor operator[](Descriptor::Name name) const {
    return {descriptor.Child(name), pointers};
  }

  std::optional<Tensor> Find(Descriptor::Name name) const {
    if (!descriptor.Has(name)) return std::nullopt;
    return (*this)[name];
  }

  const Descriptor& descriptor;
  const Pointers& pointers;
};

template <typename Visitor>
void ForEachIndex(const Index& shape, const Visitor& visit) {
  for (std::int64_t i = 0; i < shape[0] * shape[1] * shape[2] * shape[3]; ++i) {
    visit(Index{i / shape[3] / shape[2] / shape[1],
                i / shape[3] / shape[2] % shape[1], i / shape[3] % shape[2],
                i % shape[3]});
  }
}

void Convolve(const std::vector<Operation>& operations,
              bool uses_tensor_cores) {
  const Operation& first = operations.front();
  const Tensor x = first[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X];
  const Tensor w = first[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W];
  const auto bias =
      operations.back().Find(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
  const Tensor y = bias ? operations[1][CUDNN_ATTR_OPERATION_POINTWISE_YDESC]
                        : first[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y];
  const Descriptor& options = first.descriptor.Child(
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  Index stride{};
  Index dilation{};
  Index before{};
  for (std::size_t axis = 2; axis < 4; ++axis) {
    stride[axis] = options.Get(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, axis - 2);
    dilation[axis] = options.Get(CUDNN_ATTR_CONVOLUTION_DILATIONS, axis - 2);
    before[axis] = options.Get(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, axis - 2);
    const std::int64_t room =
        before[axis] + x.shape[axis] - (w.shape[axis] - 1) * dilation[axis] -
        1 + options.Get(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, axis - 2);
    Require(y.shape[axis] == room / stride[axis] + 1,
            "a convolution's result has the wrong size");
  }
  const auto operand = [&](double value) -> double {
    if (!uses_tensor_cores || x.type != CUDNN_DATA_FLOAT) return value;
    return std::bit_cast<float>(
        std::bit_cast<std::uint32_t>(static_cast<float>(value)) & ~0x1fffU);
  };
  const std::int64_t filters = w.shape[0] / (x.shape[1] / w.shape[1]);
  ForEachIndex(y.shape, [&](const Index& at) {
    double sum = bias ? bias->ReadBroadcast(at) : 0;
    ForEachIndex(
        {1, w.shape[1], w.shape[2], w.shape[3]}, [&](const Index& tap) {
          Index pixel{at[0], at[1] / filters * w.shape[1] + tap[1]};
          bool is_inside = true;
          for (std::size_t axis = 2; axis < 4; ++axis) {
            pixel[axis] = at[axis] * stride[axis] + tap[axis] * dilation[axis] -
                          before[axis];
            is_inside &= pixel[axis] >= 0 && pixel[axis] < x.shape[axis];
          }
          sum += operand(is_inside ? x.Read(pixel) : 0) *
                 operand(w.Read({at[1], tap[1], tap[2], tap[3]}));
        });
    y.Write(at, sum);
  });
}

double Apply(cudnnPointwiseMode_t mode, double x, double b, double t) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_SUB:
      return x - b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    case CUDNN_POINTWISE_DIV:
      return x / b;
    case CUDNN_POINTWISE_EXP:
      return std::exp(x);
    case CUDNN_POINTWISE_LOG:
      return std::log(x);
    case CUDNN_POINTWISE_CMP_GT:
      return x > b;
    case CUDNN_POINTWISE_CMP_GE:
      return x >= b;
    case CUDNN_POINTWISE_CMP_LT:
      return x < b;
    case CUDNN_POINTWISE_LOGICAL_AND:
      return x != 0 && b != 0;
    default:
      Require(mode == CUDNN_POINTWISE_BINARY_SELECT, "an unknown function");
      return t != 0 ? x : b;
  }
}

// Every operation of attention works along the last axis, so this runs them all
// for one query at a time.
class RowInterpreter {
 public:
  explicit RowInterpreter(const std::vector<Operation>& operations)
      : operations_(operations) {}

  void Run() {
    const Operation& last = operations_.back();
    const Tensor out = last[CUDNN_ATTR_OPERATION_MATMUL_CDESC];
    const auto lengths =
        last.Find(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC);
    ForEachIndex({out.shape[0], out.shape[1], 1, 1}, [&](const Index& head) {
      matrices_.clear();
      for (at_ = head; at_[2] < out.RowsOf(at_[0]); ++at_[2]) {
        Row& result = rows_[out.id];
        result.assign(out.shape[3], std::numeric_limits<double>::quiet_NaN());
        if (!lengths || at_[2] < lengths->Integer(at_[0])) RunRow();
        for (std::int64_t i = 0; i < out.shape[3]; ++i)
          out.Write(At(i), result[i]);
      }
    });
  }

 private:
  Index At(std::int64_t column) const {
    return {at_[0], at_[1], at_[2], column};
  }

  double Read(const std::optional<Tensor>& tensor, const Row* row,
              std::int64_t column) const {
    if (!tensor) return 0;
    if (row == nullptr) return tensor->ReadBroadcast(At(column));
    return row->at(tensor->shape[3] == 1 ? 0 : column);
  }

  const Row* RowOf(const std::optional<Tensor>& tensor) const {
    return tensor && tensor->is_virtual() ? &rows_.at(tensor->id) : nullptr;
  }

  void RunRow() {
    for (const Operation& operation : operations_) {
      const cudnnBackendDescriptorType_t type = operation.descriptor.type;
      if (type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) Matmul(operation);
      if (type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) Map(operation);
      if (type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
        Reduce(operation);
    }
  }

  // The keys, whose axis in `b` is 3, or the values, with a row for each key.
  const std::vector<Row>& MatrixOf(const Tensor& b, std::size_t key_axis,
                                   std::int64_t heads,
                                   const std::optional<Tensor>& lengths) {
    const auto [found, is_new] = matrices_.try_emplace(b.id);
    if (!is_new) return found->second;
    std::int64_t keys = b.shape[key_axis];
    if (lengths) {
      const std::int64_t length = lengths->Integer(at_[0]);
      Require(length > 0 && length <= keys, "a length is out of range");
      const std::int64_t tiles = (length + kTileKeys - 1) / kTileKeys;
      keys = b.is_ragged() ? length : std::min(keys, tiles * kTileKeys);
    }
    std::optional<Tensor> pages;
    std::optional<Tensor> table;
    for (const Operation& each : operations_) {
      const auto to = each.Find(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC);
      if (!to || to->id != b.id) continue;
      pages = each[CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC];
      table = each[CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC];
    }
    const std::int64_t head = at_[1] / (heads / b.shape[1]);
    for (std::int64_t key = 0; key < keys; ++key) {
      Row& row = found->second.emplace_back();
      for (std::int64_t c = 0; c < b.shape[5 - key_axis]; ++c) {
        Index index{at_[0], head, c, c};
        index[key_axis] = key;
        if (pages) {
          const std::int64_t size = pages->shape[2];
          index = {table->Integer(at_[0], key / size), head, key % size, c};
        }
        row.push_back(pages ? pages->Read(index) : b.Read(index));
      }
    }
    return found->second;
  }

  void Matmul(const Operation& operation) {
    const Tensor a = operation[CUDNN_ATTR_OPERATION_MATMUL_ADESC];
    const Tensor c = operation[CUDNN_ATTR_OPERATION_MATMUL_CDESC];
    const bool scores = c.is_virtual();
    const std::vector<Row>& b = MatrixOf(
        operation[CUDNN_ATTR_OPERATION_MATMUL_BDESC], scores ? 3 : 2,
        a.shape[1],
        operation.Find(scores
                           ? CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC
                           : CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC));
    Row left = scores ? Row() : rows_.at(a.id);
    for (std::int64_t i = 0; scores && i < a.shape[3]; ++i)
      left.push_back(a.Read(At(i)));
    Row& result = rows_[c.id];
    result.assign(scores ? b.size() : b[0].size(), 0);
    for (std::size_t key = 0; key < b.size(); ++key) {
      for (std::size_t i = 0; i < b[key].size(); ++i)
        result[scores ? key : i] += left.at(scores ? i : key) * b[key][i];
    }
  }

  void Map(const Operation& operation) {
    const Descriptor& function = operation.descriptor.Child(
        CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const auto mode =
        function.Get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    const auto b = operation.Find(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const auto t = operation.Find(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    const Tensor y = operation[CUDNN_ATTR_OPERATION_POINTWISE_YDESC];
    const Row* const b_row = RowOf(b);
    const Row* const t_row = RowOf(t);
    const std::int64_t axis = mode == CUDNN_POINTWISE_GEN_INDEX
                                  ? function.Get(CUDNN_ATTR_POINTWISE_AXIS)
                                  : -1;
    Row& row = rows_[y.id] =
        rows_.at(operation[CUDNN_ATTR_OPERATION_POINTWISE_XDESC].id);
    for (std::int64_t i = 0; i < std::ssize(row); ++i) {
      row[i] = axis >= 0 ? static_cast<double>(At(i)[axis])
                         : Rounded(Apply(mode, row[i], Read(b, b_row, i),
                                         Read(t, t_row, i)),
                                   y.type);
    }
  }

  void Reduce(const Operation& operation) {
    const bool adds =
        operation.descriptor.Child(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
            .Get<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR) ==
        CUDNN_REDUCE_TENSOR_ADD;
    double result = adds ? 0 : -std::numeric_limits<double>::infinity();
    for (const double x :
         rows_.at(operation[CUDNN_ATTR_OPERATION_REDUCTION_XDESC].id))
      result = adds ? result + x : std::fmax(result, x);
    rows_[operation[CUDNN_ATTR_OPERATION_REDUCTION_YDESC].id] = {result};
  }

  const std::vector<Operation>& operations_;
  Index at_{};
  // By a tensor's id: this query's row, and this head's keys or values.
  std::map<std::int64_t, Row> rows_;
  std::map<std::int64_t, std::vector<Row>> matrices_;
};

}  // namespace

void Run(const Descriptor& graph, const Pointers& pointers,
         bool uses_tensor_cores) {
  std::vector<Operation> operations;
  for (const auto& each : graph.children.at(CUDNN_ATTR_OPERATIONGRAPH_OPS))
    operations.push_back({*each, pointers});
  if (operations.front().descriptor.type ==
      CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
    return Convolve(operations, uses_tensor_cores);
  RowInterpreter(operations).Run();
}

}  // namespace emulated::dnn
