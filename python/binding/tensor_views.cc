// Views of a `Tensor`, indexing among them, and assignment through one.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "infini/ops/views.h"
#include "python/binding/capture.h"
#include "python/binding/extents.h"
#include "python/binding/import.h"
#include "python/binding/operators.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// `f(2, 3)` and `f((2, 3))` mean the same.
py::handle Unpacked(const py::args& values) {
  return values.size() == 1 ? values[0].ptr() : values.ptr();
}

// Start, stop and step, with Python's defaults.
Extents Bounds(py::handle slice) {
  const auto given = [&](const char* name, std::int64_t otherwise) -> Extent {
    const py::object bound = slice.attr(name);
    if (bound.is_none()) return otherwise;
    if (IsExtent(bound)) return ToExtent(bound);
    // Without an exception to raise, this clamps a huge bound.
    const Py_ssize_t number = PyNumber_AsSsize_t(bound.ptr(), nullptr);
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    return std::max<std::int64_t>(number, -INT64_MAX);
  };
  const Extent step = given("step", 1);
  const std::int64_t far = step.example() < 0 ? -INT64_MAX : INT64_MAX;
  return {given("start", -far), given("stop", far), step};
}

py::tuple ItemsOf(py::handle key) {
  return py::isinstance<py::tuple>(key) ? py::reinterpret_borrow<py::tuple>(key)
                                        : py::tuple(py::make_tuple(key));
}

// Whether the item names elements one by one, so that no view can hold them.
bool Gathers(py::handle item) {
  if (PySlice_Check(item.ptr()) || PyLong_Check(item.ptr()) || item.is_none() ||
      item.ptr() == Py_Ellipsis || IsSymbolic(item) || IsNumber(item))
    return false;
  return PyList_Check(item.ptr()) || PyTuple_Check(item.ptr()) ||
         IsTensorLike(item);
}

py::module_ Indexing() { return py::module_::import("infini.ops._indexing"); }

OwnedTensor Index(const Tensor& tensor, const py::tuple& items) {
  auto unnamed_axes = static_cast<std::int64_t>(tensor.ndim());
  for (py::handle item : items)
    unnamed_axes -= !item.is_none() && item.ptr() != Py_Ellipsis;
  if (unnamed_axes < 0)
    throw py::index_error("too many indices for a tensor of rank " +
                          std::to_string(tensor.ndim()));

  std::optional<OwnedTensor> view(tensor);
  const auto take = [&](ViewKind kind, const Extents& arguments) {
    view.emplace(TakeView(*view, kind, arguments));
  };
  std::int64_t axis = 0;
  bool saw_ellipsis = false;
  for (py::handle item : items) {
    if (item.is_none()) {
      take(ViewKind::kUnsqueeze, {axis++});
    } else if (item.ptr() == Py_Ellipsis) {
      if (std::exchange(saw_ellipsis, true))
        throw py::index_error("an index can have only one '...'");
      axis += unnamed_axes;
    } else if (PySlice_Check(item.ptr())) {
      Extents arguments = Bounds(item);
      arguments.insert(arguments.begin(), axis++);
      take(ViewKind::kSlice, arguments);
    } else if (IsExtent(item) ||
               (IsInteger(item) && !PyBool_Check(item.ptr()))) {
      take(ViewKind::kSelect, {axis, ToExtent(item)});
    } else {
      throw py::type_error(
          "a tensor is indexed by integers, slices, None, '...', tensors and "
          "lists, not by " +
          TypeName(item));
    }
  }
  return *view;
}

py::object Subscript(const PyTensor& self, py::handle key) {
  const py::tuple items = ItemsOf(key);
  if (std::any_of(items.begin(), items.end(), Gathers))
    return Indexing().attr("take")(&self, items);
  return Wrap(Index(self.get(), items));
}

void Assign(const PyTensor& self, py::handle key, py::handle value) {
  static const Operator& cast = FindOperator("cast");
  const py::tuple items = ItemsOf(key);
  if (std::any_of(items.begin(), items.end(), Gathers)) {
    Indexing().attr("put")(&self, items, value);
    return;
  }
  const OwnedTensor target = Index(self.get(), items);
  if (IsSymbolic(value) || IsNumber(value)) return Fill(target, value);
  const bool is_list =
      py::isinstance<py::list>(value) || py::isinstance<py::tuple>(value);
  const OwnedTensor given =
      ToTensor(is_list ? py::module_::import("numpy").attr("asarray")(value)
                       : py::reinterpret_borrow<py::object>(value));
  const OwnedTensor source = given.device() == target.device()
                                 ? given
                                 : MoveTo(given, target.device());
  if (CaptureWithExtents()) {
    // A copy broadcasts at each size. Reading the target's shape may fix it.
    static const Operator& copy = FindOperator("copy");
    const OwnedTensor converted = source.dtype() == target.dtype()
                                      ? source
                                      : CopyOf(source, target.dtype());
    const Argument arguments[] = {&converted, false, &target};
    RunOperator(copy, arguments);
    return;
  }
  const OwnedTensor repeated =
      TakeView(source, ViewKind::kBroadcast, ShapeOf(target));
  const Argument arguments[] = {&repeated, {}, &target};
  RunOperator(cast, arguments);
}

bool MayChangeWithSizes(const Tensor& tensor) {
  return tensor.opaque() && !tensor.storage()->constant() &&
         CaptureWithExtents();
}

// `result` is a view or a copy, as the strides of `source` demand.
py::object Chosen(const Tensor& source, const OwnedTensor& result) {
  if (MayChangeWithSizes(source))
    CaptureWithExtents()->NoteViewOrCopy(source, result);
  return Wrap(result);
}

py::object ReshapeOrCopy(const PyTensor& self, const py::args& shape) {
  const Extents extents = ToExtents(Unpacked(shape));
  const bool has_view = TryReshape(self.get(), ExamplesOf(extents)).has_value();
  return Chosen(self.get(), TakeView(has_view ? self.get() : CopyOf(self.get()),
                                     ViewKind::kReshape, extents));
}

py::object Contiguous(const py::object& self) {
  const Tensor& source = self.cast<const PyTensor&>().get();
  if (!source.footprint().dense) return Chosen(source, CopyOf(source));
  if (!MayChangeWithSizes(source)) return self;
  // A view of its own, so that the graph can tell its uses from the source's.
  Extents axes;
  for (std::size_t axis = 0; axis < source.ndim(); ++axis)
    axes.emplace_back(static_cast<std::int64_t>(axis));
  return Chosen(source, TakeView(source, ViewKind::kPermute, axes));
}

py::object Reversed(const PyTensor& self) {
  Extents axes;
  for (auto axis = static_cast<std::int64_t>(self->ndim()); axis-- > 0;)
    axes.emplace_back(axis);
  return Wrap(TakeView(self.get(), ViewKind::kPermute, axes));
}

}  // namespace

void BindTensorViews(py::class_<PyTensor>& tensor) {
  tensor.def("__getitem__", &Subscript)
      .def("__setitem__", &Assign)
      .def("reshape", &ReshapeOrCopy,
           "A view with another shape, or a copy where the strides allow none. "
           "One extent may be -1.")
      .def(
          "transpose",
          [](const PyTensor& self, std::int64_t dim0, std::int64_t dim1) {
            return Wrap(
                TakeView(self.get(), ViewKind::kTranspose, {dim0, dim1}));
          },
          py::arg("dim0") = -2, py::arg("dim1") = -1,
          "A view with two axes swapped.")
      .def(
          "permute",
          [](const PyTensor& self, const py::args& dims) {
            return Wrap(TakeView(self.get(), ViewKind::kPermute,
                                 ToExtents(Unpacked(dims))));
          },
          "A view with the axes in the given order.")
      .def_property_readonly("T", &Reversed, "A view with the axes reversed.")
      .def(
          "broadcast_to",
          [](const PyTensor& self, const py::args& shape) {
            return Wrap(TakeView(self.get(), ViewKind::kBroadcast,
                                 ToExtents(Unpacked(shape))));
          },
          "A view that repeats this tensor, by NumPy's rules.")
      .def(
          "is_contiguous",
          [](const PyTensor& self) {
            RequireFixedStrides(self.get());
            return self->footprint().dense;
          },
          "Whether it is row-major.")
      .def("contiguous", &Contiguous,
           "This tensor if it is row-major, or else such a copy.");
}

}  // namespace infini::ops::python
