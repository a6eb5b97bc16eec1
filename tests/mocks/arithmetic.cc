#include "tests/mocks/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "infini/rt/float16.h"
#include "tests/emulated/work.h"

namespace doubles {
namespace {

using infini::rt::BFloat16;
using infini::rt::DataType;
using infini::rt::Float16;

std::size_t ElementSize(const Array& array) {
  return infini::rt::kDataTypeToSize.at(array.dtype);
}

// Axes of extent 1 broadcast.
void* Locate(const Array& array, const Index& index) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    offset += array.shape[axis] == 1 ? 0 : index[axis] * array.strides[axis];
  return static_cast<std::byte*>(const_cast<void*>(array.data)) +
         offset * ElementSize(array);
}

double Load(const Array& array, const Index& index) {
  const void* place = Locate(array, index);
  if (array.dtype == DataType::kFloat32)
    return *static_cast<const float*>(place);
  return array.dtype == DataType::kFloat16
             ? static_cast<const Float16*>(place)->ToFloat()
             : static_cast<const BFloat16*>(place)->ToFloat();
}

void Store(const Array& array, const Index& index, double value) {
  void* place = Locate(array, index);
  const auto single = static_cast<float>(value);
  if (array.dtype == DataType::kFloat32) *static_cast<float*>(place) = single;
  if (array.dtype == DataType::kFloat16)
    *static_cast<Float16*>(place) = Float16::FromFloat(single);
  if (array.dtype == DataType::kBFloat16)
    *static_cast<BFloat16*>(place) = BFloat16::FromFloat(single);
}

void ForEachIndex(const Index& shape,
                  const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (std::size_t axis = 1; axis > 0;) {
    visit(index);
    for (axis = shape.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1];
         --axis)
      index[axis - 1] = 0;
  }
}

// Work that sets each element of `out`, if the inputs are row-major, of its
// rank and dtype.
Work Compute(const std::vector<Array>& inputs, const Array& out,
             const std::function<double(const Index&)>& element) {
  const auto suits = [&](const Array& array) {
    return array.is_row_major() && array.dtype == out.dtype &&
           infini::rt::IsFloat(array.dtype) &&
           array.shape.size() == out.shape.size();
  };
  if (!suits(out) || !std::ranges::all_of(inputs, suits)) return nullptr;
  return [=] {
    ForEachIndex(out.shape, [&](const Index& index) {
      Store(out, index, element(index));
    });
  };
}

// The values along `axis` through `index`.
std::vector<double> Line(const Array& array, Index index, std::size_t axis) {
  std::vector<double> values;
  for (index[axis] = 0; index[axis] < array.shape[axis]; ++index[axis])
    values.push_back(Load(array, index));
  return values;
}

}  // namespace

bool Array::is_row_major() const {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] < 1 || (shape[axis] > 1 && strides[axis] != stride))
      return false;
  }
  return !shape.empty();
}

Work Copy(const Array& from, const Array& to) {
  if (from.shape != to.shape || from.dtype != to.dtype ||
      std::ranges::min(from.strides) < 0 || std::ranges::min(to.strides) < 0)
    return nullptr;
  return [=] {
    ForEachIndex(to.shape, [&](const Index& index) {
      std::memmove(Locate(to, index), Locate(from, index), ElementSize(to));
    });
  };
}

Work Add(const Array& a, const Array& b, double alpha, const Array& out) {
  return Compute({a, b}, out, [=](const Index& index) {
    return Load(a, index) + alpha * Load(b, index);
  });
}

Work Mul(const Array& a, const Array& b, const Array& out) {
  return Compute({a, b}, out, [=](const Index& index) {
    return Load(a, index) * Load(b, index);
  });
}

Work Matmul(const Array& a, const Array& b, const Array& out) {
  const std::size_t rank = out.shape.size();
  if (rank < 2 || rank > 6) return nullptr;
  return Compute({a, b}, out, [=](const Index& index) {
    const std::vector<double> row = Line(a, index, rank - 1);
    const std::vector<double> column = Line(b, index, rank - 2);
    return std::inner_product(row.begin(), row.end(), column.begin(), 0.0);
  });
}

Work RmsNorm(const Array& x, const Array& weight, double eps, const Array& out,
             const Array& row_scales) {
  if (x.shape.size() != 2 || weight.shape != Index{x.shape[1]} ||
      row_scales.dtype != DataType::kFloat32 ||
      row_scales.shape[0] != x.shape[0])
    return nullptr;
  return Compute({x}, out, [=](const Index& index) {
    const std::vector<double> row = Line(x, index, 1);
    const double squares =
        std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    const double scale =
        1 / std::sqrt(squares / static_cast<double>(row.size()) + eps);
    Store(row_scales, {index[0]}, scale);
    return row[index[1]] * scale * Load(weight, {index[1]});
  });
}

Work Softmax(const Array& x, const Array& out) {
  if (x.shape.size() != 3) return nullptr;
  return Compute({x}, out, [=](const Index& index) {
    const std::vector<double> line = Line(x, index, 1);
    const double largest = std::ranges::max(line);
    double sum = 0;
    for (const double value : line) sum += std::exp(value - largest);
    return std::exp(line[index[1]] - largest) / sum;
  });
}

bool Enqueue(const Work& work, void* workspace, std::size_t bytes,
             emuStream_t stream) {
  const auto run = [=] {
    if (bytes > 0) std::memset(workspace, 0xff, bytes);
    work();
  };
  return work &&
         emulated::Locked([&] {
           return emulated::Enqueue(stream, emulated::WorkKind::kKernel, run);
         }) == emuSuccess;
}

}  // namespace doubles
