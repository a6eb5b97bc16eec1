#include "python/binding/extents.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "python/binding/capture.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

PyTypeObject* extent_class = nullptr;

bool IsPlaceholder(const Tensor& tensor) {
  return tensor.storage() != nullptr &&
         tensor.storage()->kind() == Storage::Kind::kPlaceholder;
}

// Code that catches the error goes on along a path that eager calls never take.
[[noreturn]] void ThrowNotFixed(const std::string& reason) {
  if (CaptureWithExtents()) InvalidateCapture(reason);
  throw py::type_error(reason);
}

[[noreturn]] void ThrowNotANumber(const char* use, const Extent& extent) {
  ThrowNotFixed(
      std::string(use) + " needs a fixed size, but '" + extent.ToString() +
      "' is symbolic; pass it as it is to shapes, slices and + - * //");
}

template <typename Operation>
void BindArithmetic(py::class_<Extent>& type, const std::string& name) {
  for (const bool reflected : {false, true}) {
    type.def(((reflected ? "__r" : "__") + name + "__").c_str(),
             [reflected](const Extent& self, py::handle other) {
               if (!IsInteger(other) && !IsExtent(other))
                 ThrowNotANumber("arithmetic with a non-integer", self);
               return reflected ? Operation()(ToExtent(other), self)
                                : Operation()(self, ToExtent(other));
             });
  }
}

}  // namespace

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
  py::class_<Extent> type(module, "Extent", py::is_final(),
                          "A size that changes from run to run. Shapes, slices "
                          "and `+ - * //` accept it.");
  extent_class = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def("__repr__", &Extent::ToString);
  type.def_property_readonly("_example", &Extent::example);
  BindArithmetic<std::plus<>>(type, "add");
  BindArithmetic<std::minus<>>(type, "sub");
  BindArithmetic<std::multiplies<>>(type, "mul");
  BindArithmetic<std::divides<>>(type, "floordiv");
  type.def("__neg__", [](const Extent& self) { return 0 - self; });
  // Any other answer would hold for only some sizes.
  type.def("__eq__", [](const Extent& self, py::handle other) {
    if (py::isinstance<py::str>(other))
      return other.cast<std::string>() == self.ToString();
    if (IsExtent(other) && other.cast<Extent>().ToString() == self.ToString())
      return true;
    if (IsExtent(other) || IsNumber(other))
      ThrowNotANumber("a comparison", self);
    return false;
  });
  constexpr std::pair<const char*, const char*> kUses[] = {
      {"__index__", "an integer argument"},
      {"__int__", "int()"},
      {"__float__", "float()"},
      {"__bool__", "a truth test"},
      {"__lt__", "a comparison"},
      {"__le__", "a comparison"},
      {"__gt__", "a comparison"},
      {"__ge__", "a comparison"}};
  for (const auto& [method, use] : kUses) {
    type.def(method, [use = use](const Extent& self, const py::args&) {
      ThrowNotANumber(use, self);
    });
  }
}

}  // namespace infini::ops::python
