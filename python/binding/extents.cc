#include "python/binding/extents.h"

#include <algorithm>
#include <string>
#include <utility>

#include "python/binding/capture.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

PyTypeObject* extent_class = nullptr;
PyTypeObject* float_class = nullptr;

bool IsPlaceholder(const Tensor& tensor) {
  return tensor.storage() != nullptr &&
         tensor.storage()->kind() == Storage::Kind::kPlaceholder;
}

// Code that catches the error goes on along a path that eager calls never take.
[[noreturn]] void ThrowNotFixed(const std::string& reason) {
  if (CaptureWithExtents()) InvalidateCapture(reason);
  throw py::type_error(reason);
}

}  // namespace

void ThrowNotANumber(const char* use, const SymbolicScalar& number) {
  ThrowNotFixed(std::string(use) + " needs a fixed size, but '" +
                number.ToString() +
                "' is symbolic; pass it as it is to operators, shapes, slices "
                "and arithmetic");
}

bool IsSymbolic(py::handle object) {
  return IsExtent(object) || Py_TYPE(object.ptr()) == float_class;
}

SymbolicScalar ToSymbolicScalar(py::handle object) {
  if (IsExtent(object) || IsInteger(object)) return ToExtent(object);
  return IsSymbolic(object) ? object.cast<SymbolicScalar>()
                            : SymbolicScalar(ToScalar(object).ToDouble());
}

py::object FromSymbolicScalar(const SymbolicScalar& number) {
  if (const Extent* integer = number.integer()) return FromExtent(*integer);
  return number.is_fixed() ? py::float_(number.example().ToDouble())
                           : py::cast(number);
}

Scalar TakeNumber(py::handle object, std::size_t parameter,
                  SymbolicArguments& symbolic, std::size_t item) {
  if (!IsSymbolic(object)) return ToScalar(object);
  symbolic.push_back({parameter, ToSymbolicScalar(object), item});
  return symbolic.back().value.example();
}

bool IsExtent(py::handle object) {
  return Py_TYPE(object.ptr()) == extent_class;
}

Extent ToExtent(py::handle object) {
  return IsExtent(object) ? object.cast<Extent>() : Extent(ToInt(object));
}

Extents ToExtents(py::handle object) {
  if (IsExtent(object) || IsInteger(object)) return {ToExtent(object)};
  Extents extents;
  for (py::handle item : object) extents.push_back(ToExtent(item));
  return extents;
}

py::object FromExtent(const Extent& extent) {
  return extent.is_fixed() ? py::int_(extent.example()) : py::cast(extent);
}

Extents ShapeOf(const Tensor& tensor) {
  if (const auto capture = CaptureWithExtents())
    return capture->ShapeOf(tensor);
  const Dims sizes(tensor.shape());
  return {sizes.begin(), sizes.end()};
}

void RequireFixedShape(const Tensor& tensor, const char* what) {
  if (CaptureWithExtents() &&
      !std::ranges::all_of(ShapeOf(tensor), &Extent::is_fixed)) {
    ThrowNotFixed(std::string(what) +
                  " needs a fixed shape, but this tensor's is symbolic; use "
                  "the tensor's shape");
  }
}

void RequireFixedStrides(const Tensor& tensor) {
  if (IsPlaceholder(tensor) && CaptureWithExtents())
    ThrowNotFixed(
        "strides need a fixed shape, but this capture has symbolic sizes; call "
        "contiguous() to get a row-major tensor");
}

OwnedTensor TakeView(const Tensor& tensor, ViewKind kind,
                     const Extents& arguments) {
  const auto varying = std::ranges::find(arguments, false, &Extent::is_fixed);
  const auto capture = CaptureWithExtents();
  if (capture && (IsPlaceholder(tensor) || varying != arguments.end()))
    return capture->TakeView(tensor, kind, arguments);
  if (varying != arguments.end())
    ThrowNotANumber("a view outside the capture", *varying);
  return OwnedTensor(ApplyView(tensor, kind, ExamplesOf(arguments)));
}

void BindExtent(py::module_& module) {
  py::class_<Extent> extent(module, "Extent", py::is_final(),
                            "A size that changes from run to run. Operators, "
                            "shapes, slices and arithmetic accept it.");
  py::class_<SymbolicScalar> real(module, "SymbolicFloat", py::is_final(),
                                  "A float that is computed from extents, such "
                                  "as `seq ** -0.5`. Operators accept it.");
  extent_class = reinterpret_cast<PyTypeObject*>(extent.ptr());
  float_class = reinterpret_cast<PyTypeObject*>(real.ptr());
  BindExtentMethods(module);
}

}  // namespace infini::ops::python
