#include "infini/rt/tensor_view.h"

#include <string>

namespace infini::rt {
namespace {

std::string ElementsToString(const TensorView& view) {
  if (view.ndim() == 0) {
    return VisitDataType(view.dtype(), [&]<typename T>(T) {
      const T value = *static_cast<const T*>(view.data());
      if constexpr (std::is_arithmetic_v<T>) {
        return std::to_string(value);
      } else {
        return std::to_string(value.ToFloat());
      }
    });
  }
  std::string text = "[";
  for (TensorView::Size i = 0; i < view.size(0); ++i) {
    if (i > 0) text += ", ";
    text += ElementsToString(view[static_cast<TensorView::Index>(i)]);
  }
  return text + "]";
}

}  // namespace

std::string TensorView::ToString() const {
  const bool readable = device_.type() == Device::Type::kCpu && !opaque() &&
                        (data_ != nullptr || numel_ == 0);
  return std::string("tensor(") + (readable ? ElementsToString(*this) : "...") +
         ", dtype=" + std::string(kDataTypeToDesc.at(dtype_)) + ", device='" +
         device_.ToString() + "')";
}

}  // namespace infini::rt
