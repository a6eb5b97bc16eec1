#ifndef INFINI_RT_TENSOR_VIEW_H_
#define INFINI_RT_TENSOR_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "infini/rt/containers.h"
#include "infini/rt/data_type.h"
#include "infini/rt/device.h"
#include "infini/rt/storage.h"

namespace infini::rt {

// Borrowed data with a copy of its layout. Strides count elements.
class TensorView {
  template <typename T>
  using IfTensorLike = std::enable_if_t<
      !std::is_base_of_v<TensorView, T>,
      std::void_t<decltype(std::declval<const T&>().data()),
                  decltype(std::declval<const T&>().shape()),
                  decltype(std::declval<const T&>().dtype()),
                  decltype(std::declval<const T&>().device()),
                  decltype(std::declval<const T&>().strides())>>;

 public:
  using Size = std::size_t;
  using Stride = std::ptrdiff_t;
  using Index = std::ptrdiff_t;
  using Shape = SmallVector<Size>;
  using Strides = SmallVector<Stride>;
  using ShapeView = Span<Size>;
  using StridesView = Span<Stride>;

  // The memory that the layout touches, worked out once: every call needs it.
  struct Footprint {
    std::ptrdiff_t begin = 0;  // In bytes from `data()`; never positive.
    std::ptrdiff_t end = 0;
    bool dense = true;       // Row-major, axes of extent 1 aside.
    bool overflows = false;  // A size does not fit in 63 bits.

    std::size_t bytes() const { return static_cast<std::size_t>(end - begin); }
  };

  template <typename Extents = Shape>
  TensorView(void* data, const Extents& shape,
             DataType dtype = DataType::kFloat32, Device device = {})
      : data_(data),
        dtype_(dtype),
        device_(device),
        shape_(shape),
        strides_(RowMajorStrides(shape_)) {
    Measure();
  }

  template <typename Extents = Shape>
  TensorView(void* data, const Extents& shape, Device device)
      : TensorView(data, shape, DataType::kFloat32, device) {}

  template <typename Extents = Shape, typename Steps = Strides>
  TensorView(void* data, const Extents& shape, DataType dtype, Device device,
             const Steps& strides, const Storage* storage = nullptr)
      : data_(data),
        storage_(storage),
        dtype_(dtype),
        device_(device),
        shape_(shape),
        strides_(strides) {
    if (shape_.size() != strides_.size()) {
      throw std::invalid_argument("shape and strides differ in length");
    }
    Measure();
  }

  template <typename TensorLike, typename = IfTensorLike<TensorLike>>
  TensorView(const TensorLike& tensor)  // NOLINT(*-explicit-*)
      : TensorView(const_cast<void*>(static_cast<const void*>(tensor.data())),
                   tensor.shape(), tensor.dtype(), tensor.device(),
                   tensor.strides()) {}

  TensorView(const TensorView&) = default;
  TensorView(TensorView&&) noexcept = default;
  TensorView& operator=(const TensorView&) = delete;
  TensorView& operator=(TensorView&&) = delete;
  ~TensorView() = default;

  static Strides RowMajorStrides(ShapeView shape) {
    Strides strides(shape.size());
    Size stride = 1;
    for (Size axis = shape.size(); axis-- > 0;) {
      strides[axis] = static_cast<Stride>(stride);
      stride *= shape[axis];
    }
    return strides;
  }

  void*& data() { return data_; }
  const void* data() const { return data_; }
  DataType dtype() const { return dtype_; }
  const Device& device() const { return device_; }
  Size element_size() const { return element_size_; }

  ShapeView shape() const& noexcept { return shape_; }
  Shape shape() const&& { return shape_; }
  StridesView strides() const& noexcept { return strides_; }
  Strides strides() const&& { return strides_; }

  Size size(Index axis) const noexcept { return shape_[Wrap(axis)]; }
  Stride stride(Index axis) const noexcept { return strides_[Wrap(axis)]; }
  Size ndim() const noexcept { return shape_.size(); }
  Size numel() const noexcept { return numel_; }

  // Null for plain memory of the caller's.
  const Storage* storage() const { return storage_; }
  bool opaque() const { return storage_ != nullptr && storage_->opaque(); }
  const Footprint& footprint() const { return footprint_; }
  std::uintptr_t address() const {
    return reinterpret_cast<std::uintptr_t>(data_);
  }

  // Another layout of the same memory, `offset` elements further on.
  TensorView Restride(ShapeView shape, StridesView strides,
                      Stride offset = 0) const {
    const Size bytes = static_cast<Size>(offset) * element_size_;
    return {reinterpret_cast<void*>(address() + bytes),
            shape,
            dtype_,
            device_,
            strides,
            storage_};
  }

  TensorView operator[](Index index) const {
    if (index < 0) index += static_cast<Index>(shape_[0]);
    return Restride({shape_.data() + 1, ndim() - 1},
                    {strides_.data() + 1, ndim() - 1}, index * strides_[0]);
  }

  TensorView T() const {
    return Restride(Shape{shape_[1], shape_[0]},
                    Strides{strides_[1], strides_[0]});
  }

  // Exactly row-major, axes of extent 1 included.
  bool IsContiguous() const { return strides_ == RowMajorStrides(shape_); }

  bool HasBroadcastDim() const {
    for (Size axis = 0; axis < ndim(); ++axis) {
      if (shape_[axis] != 1 && strides_[axis] == 0) return true;
    }
    return false;
  }

  // Inline like the rest, for clients that link only the operator library.
  std::string ToString() const {
    const bool readable = device_.type() == Device::Type::kCpu && !opaque() &&
                          (data_ != nullptr || numel_ == 0);
    return "tensor(" + (readable ? ElementsToString() : "...") +
           ", dtype=" + std::string(kDataTypeToDesc.at(dtype_)) + ", device='" +
           device_.ToString() + "')";
  }

 private:
  std::string ElementsToString() const {
    if (ndim() == 0) {
      return VisitDataType(dtype_, [this](auto zero) {
        const auto value = *static_cast<const decltype(zero)*>(data_);
        if constexpr (std::is_arithmetic_v<decltype(zero)>) {
          return std::to_string(value);
        } else {
          return std::to_string(value.ToFloat());
        }
      });
    }
    std::string text = "[";
    for (Size i = 0; i < shape_[0]; ++i) {
      if (i > 0) text += ", ";
      text += (*this)[static_cast<Index>(i)].ElementsToString();
    }
    return text + "]";
  }

  Size Wrap(Index axis) const noexcept {
    return static_cast<Size>(axis) + (axis < 0 ? ndim() : 0);
  }

  void Measure() {
    element_size_ = kDataTypeToSize.at(dtype_);
    for (Size extent : shape_) {
      if (extent == 0) return;
    }
    Stride count = 1;
    bool overflows = false;
    footprint_.end = static_cast<Stride>(element_size_);
    for (Size axis = ndim(); axis-- > 0;) {
      if (shape_[axis] == 1) continue;
      footprint_.dense &= strides_[axis] == count;
      Stride reach = 0;
      Stride& edge = strides_[axis] < 0 ? footprint_.begin : footprint_.end;
      overflows |= __builtin_mul_overflow(count, shape_[axis], &count);
      overflows |=
          __builtin_mul_overflow(shape_[axis] - 1, strides_[axis], &reach);
      overflows |= __builtin_mul_overflow(reach, element_size_, &reach);
      overflows |= __builtin_add_overflow(edge, reach, &edge);
    }
    Stride bytes = 0;
    overflows |=
        __builtin_sub_overflow(footprint_.end, footprint_.begin, &bytes);
    overflows |= __builtin_mul_overflow(count, element_size_, &bytes);
    footprint_.overflows = overflows;
    numel_ = static_cast<Size>(count);
  }

  void* data_;
  const Storage* storage_ = nullptr;
  DataType dtype_;
  Device device_;
  Size element_size_ = 0;
  Size numel_ = 0;
  Footprint footprint_;
  Shape shape_;
  Strides strides_;
};

}  // namespace infini::rt

// Hash and equality cover the layout and leave out the data pointer.
template <>
struct std::hash<infini::rt::TensorView> {
  std::size_t operator()(const infini::rt::TensorView& view) const noexcept {
    std::size_t hash = std::hash<infini::rt::Device>{}(view.device());
    const auto mix = [&hash](auto value) {
      hash = (hash ^ static_cast<std::size_t>(value)) * 0x100000001b3;
    };
    mix(view.dtype());
    for (auto extent : view.shape()) mix(extent);
    for (auto stride : view.strides()) mix(stride);
    return hash;
  }
};

template <>
struct std::equal_to<infini::rt::TensorView> {
  bool operator()(const infini::rt::TensorView& a,
                  const infini::rt::TensorView& b) const {
    return a.dtype() == b.dtype() && a.device() == b.device() &&
           a.shape() == b.shape() && a.strides() == b.strides();
  }
};

#endif  // INFINI_RT_TENSOR_VIEW_H_
