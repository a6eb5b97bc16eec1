// What Python can do with an `Extent` or a `SymbolicFloat`. Each use either
// holds at every size, or adds a guard, or is refused.
#include <optional>
#include <string>
#include <utility>

#include "python/binding/bindings.h"
#include "python/binding/capture.h"
#include "python/binding/extents.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

using Operation = SymbolicScalar::Operation;
using Relation = SizeGuard::Relation;

void Define(const py::object& type, const std::string& name,
            const auto& method) {
  type.attr(name.c_str()) =
      py::cpp_function(method, py::name(name.c_str()), py::is_method(type));
}

py::object NotImplemented() {
  return py::reinterpret_borrow<py::object>(Py_NotImplemented);
}

// Whether a guard now holds `number` at its example.
bool Freeze(Capture& capture, const SymbolicScalar& number) {
  if (const Extent* integer = number.integer()) return capture.Freeze(*integer);
  const SymbolicScalar::Step* step = number.step();
  return step == nullptr ||
         (Freeze(capture, step->a) && Freeze(capture, step->b));
}

py::object ExampleOf(py::handle object) {
  return ToSymbolicScalar(object).example().Visit(
      [](auto value) { return py::cast(value); });
}

// A plain number, such as the 4 of `x[:, :4].shape[1]`, or else a TypeError.
py::object Frozen(py::handle object, const char* use) {
  if (!IsSymbolic(object)) return py::reinterpret_borrow<py::object>(object);
  const SymbolicScalar number = ToSymbolicScalar(object);
  const auto capture = CaptureWithExtents();
  if (capture && Freeze(*capture, number)) return ExampleOf(object);
  // A compiled function was written for ints, and may catch the TypeError.
  if (capture) Observe("extent", object);
  ThrowNotANumber(use, number);
}

// An error here may be due to the examples alone, so none may be caught.
template <typename Work>
py::object Calculate(const Work& work) {
  try {
    return FromSymbolicScalar(work());
  } catch (const std::exception& error) {
    InvalidateCapture(error.what());
    throw;
  }
}

// Symbolic arithmetic is in int64 and float64, so it would not wrap or round as
// a narrower NumPy scalar does.
constexpr char kNarrowUse[] =
    "arithmetic with a NumPy scalar other than int64 or float64";
bool IsNarrowScalar(py::handle number) {
  if (IsSymbolic(number) || !py::hasattr(number, "dtype")) return false;
  const std::string name = py::str(number.attr("dtype"));
  return name != "int64" && name != "float64";
}

// What Python's operator of that name gives on plain numbers.
py::object OnFrozen(const std::string& stem, py::handle a, py::handle b,
                    const char* use) {
  const py::object left = Frozen(a, use);
  return py::module_::import("operator")
      .attr(("__" + stem + "__").c_str())(left, Frozen(b, use));
}

// Defines a binary method and its reflection.
template <typename Apply>
void DefineBinary(const py::object& type, const std::string& stem,
                  const Apply& apply) {
  for (const bool reflected : {false, true}) {
    Define(type, (reflected ? "__r" : "__") + stem + "__",
           [reflected, apply](py::handle self, py::handle other) -> py::object {
             if (!IsSymbolic(other) && !IsNumber(other))
               return NotImplemented();
             return reflected ? apply(other, self) : apply(self, other);
           });
  }
}

bool IsWhole(py::handle object) {
  return IsExtent(object) || IsInteger(object);
}

void DefineArithmetic(const py::object& type) {
  for (const auto& [stem, operation] : {std::pair("add", Operation::kAdd),
                                        {"sub", Operation::kSubtract},
                                        {"mul", Operation::kMultiply},
                                        {"truediv", Operation::kDivide},
                                        {"pow", Operation::kPower}}) {
    DefineBinary(
        type, stem,
        [stem = stem, operation = operation](py::handle a, py::handle b) {
          if (IsNarrowScalar(a) || IsNarrowScalar(b))
            return OnFrozen(stem, a, b, kNarrowUse);
          return Calculate([&] {
            return SymbolicScalar(ToSymbolicScalar(a), operation,
                                  ToSymbolicScalar(b));
          });
        });
  }
  for (const std::string stem : {"floordiv", "mod"}) {
    DefineBinary(type, stem, [stem](py::handle a, py::handle b) {
      if (IsNarrowScalar(a) || IsNarrowScalar(b))
        return OnFrozen(stem, a, b, kNarrowUse);
      if (!IsWhole(a) || !IsWhole(b))
        return OnFrozen(stem, a, b, "// or % with a float");
      return Calculate([&] {
        return stem == "mod" ? ToExtent(a) % ToExtent(b)
                             : ToExtent(a) / ToExtent(b);
      });
    });
  }
  DefineBinary(type, "divmod", [](py::handle a, py::handle b) -> py::object {
    const py::module_ operators = py::module_::import("operator");
    return py::make_tuple(operators.attr("floordiv")(a, b),
                          operators.attr("mod")(a, b));
  });
  for (const std::string stem : {"lshift", "rshift", "and", "or", "xor"}) {
    DefineBinary(type, stem, [stem](py::handle a, py::handle b) {
      return OnFrozen(stem, a, b, "a bitwise operator");
    });
  }
  Define(type, "__pos__", [](py::object self) { return self; });
  Define(type, "__neg__", [](py::handle self) { return self * py::int_(-1); });
}

void DefineComparisons(const py::object& type) {
  for (const auto& [stem, relation] : {std::pair("eq", Relation::kEqual),
                                       {"ne", Relation::kNotEqual},
                                       {"ge", Relation::kAtLeast},
                                       {"gt", Relation::kGreater},
                                       {"le", Relation::kAtMost},
                                       {"lt", Relation::kLess}}) {
    Define(type, std::string("__") + stem + "__",
           [stem = stem, relation = relation](py::handle self,
                                              py::handle other) -> py::object {
             // As in `x.shape == ("batch", 4)`.
             if (py::isinstance<py::str>(other) &&
                 relation <= Relation::kNotEqual) {
               Observe("extent", self);
               const bool is_named = other.cast<std::string>() ==
                                     ToSymbolicScalar(self).ToString();
               return py::bool_(is_named == (relation == Relation::kEqual));
             }
             if (!IsSymbolic(other) && !IsNumber(other))
               return NotImplemented();
             if (IsWhole(self) && IsWhole(other)) {
               if (const auto truth =
                       SizeGuard(ToExtent(self), relation, ToExtent(other))
                           .Decide())
                 return py::bool_(*truth);
             }
             return OnFrozen(stem, self, other, "a comparison");
           });
  }
}

// A quotient of integers rounds exactly, as in `math.ceil(seq / 16)`.
py::object Round(py::handle self, bool up) {
  const SymbolicScalar number = ToSymbolicScalar(self);
  if (number.integer() != nullptr) return FromSymbolicScalar(number);
  const auto& [a, operation, b, count] = *number.step();
  if (operation != Operation::kDivide || !a.integer() || !b.integer())
    return py::module_::import("math").attr(up ? "ceil" : "floor")(
        Frozen(self, "rounding"));
  return Calculate([&a = *a.integer(), &b = *b.integer(), up] {
    return up ? 0 - (0 - a) / b : a / b;
  });
}

void DefineConversions(const py::object& type) {
  for (const auto& [method, use] : {std::pair("__int__", "int()"),
                                    {"__float__", "float()"},
                                    {"__hash__", "hash()"},
                                    {"__round__", "round()"},
                                    {"__trunc__", "rounding"},
                                    {"__invert__", "a bitwise operator"}}) {
    Define(type, method,
           [method = method, use = use](py::handle self, const py::args& rest) {
             return Frozen(self, use).attr(method)(*rest);
           });
  }
  Define(type, "__bool__", [](py::handle self) {
    const auto truth =
        IsExtent(self)
            ? SizeGuard(ToExtent(self), Relation::kNotEqual, 0).Decide()
            : std::nullopt;
    return truth ? *truth
                 : py::bool_(Frozen(self, "a truth test")).cast<bool>();
  });
  Define(type, "__abs__", [](py::handle self) -> py::object {
    if (!IsExtent(self)) return Frozen(self, "abs()").attr("__abs__")();
    return Calculate([size = ToExtent(self)] { return Max(size, 0 - size); });
  });
  Define(type, "__floor__", [](py::handle self) { return Round(self, false); });
  Define(type, "__ceil__", [](py::handle self) { return Round(self, true); });
  Define(type, "__repr__",
         [](py::handle self) { return ToSymbolicScalar(self).ToString(); });
  // So that `numpy.float64(2) * seq` comes to us.
  type.attr("__array_priority__") = 100;

  // A compiled function could tell it from a number by these. `isinstance` asks
  // for `__class__`.
  for (const char* name : {"__repr__", "__format__", "__getattribute__"}) {
    Define(type, name,
           [method = py::object(type.attr(name))](py::handle self,
                                                  const py::args& rest) {
             Observe("extent", self);
             return method(self, *rest);
           });
  }
}

}  // namespace

void BindExtentMethods(py::module_& module) {
  for (const char* name : {"Extent", "SymbolicFloat"}) {
    DefineArithmetic(module.attr(name));
    DefineComparisons(module.attr(name));
    DefineConversions(module.attr(name));
  }
  Define(module.attr("Extent"), "__index__",
         [](py::handle self) { return Frozen(self, "an integer argument"); });
  module.def("is_symbolic", &IsSymbolic);
  module.def("example_of", [](const py::object& number) {
    return IsSymbolic(number) ? ExampleOf(number) : number;
  });
  module.def(
      "sym_min",
      [](py::handle a, py::handle b) {
        return Calculate([&] { return Min(ToExtent(a), ToExtent(b)); });
      },
      py::arg("a"), py::arg("b"),
      "The smaller of two integers, either of which may be an `Extent`.");
  module.def(
      "sym_max",
      [](py::handle a, py::handle b) {
        return Calculate([&] { return Max(ToExtent(a), ToExtent(b)); });
      },
      py::arg("a"), py::arg("b"),
      "The larger of two integers, either of which may be an `Extent`.");
}

}  // namespace infini::ops::python
