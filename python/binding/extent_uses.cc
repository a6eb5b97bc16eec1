// Reports each use of an `Extent` in which it does not act as an int would.
// A compiled function was written for ints, and may even catch the TypeError.
#include <string>

#include "python/binding/bindings.h"
#include "python/binding/capture.h"

namespace infini::ops::python {
namespace {

void Define(const py::object& type, const char* name, const auto& method) {
  type.attr(name) =
      py::cpp_function(method, py::name(name), py::is_method(type));
}

}  // namespace

void BindExtentUses(py::module_& module) {
  const py::object type = module.attr("Extent");
  // `isinstance` asks for `__class__`, and so comes by here.
  for (const char* name : {"__repr__", "__format__", "__getattribute__"}) {
    Define(type, name,
           [method = py::object(type.attr(name))](py::handle self,
                                                  const py::args& rest) {
             Observe("extent", self);
             return method(self, *rest);
           });
  }
  for (const std::string stem :
       {"hash",    "abs",      "pos",    "invert",  "round",  "trunc",
        "mod",     "rmod",     "divmod", "rdivmod", "pow",    "rpow",
        "truediv", "rtruediv", "lshift", "rlshift", "rshift", "rrshift",
        "and",     "rand",     "or",     "ror",     "xor",    "rxor"}) {
    const std::string name = "__" + stem + "__";
    if (type.attr("__dict__").attr("get")(name).is_none()) {
      Define(type, name.c_str(), [name](py::handle self, const py::args&) {
        Observe("extent", self);
        throw py::type_error(name + " needs a fixed size, but '" +
                             std::string(py::repr(self)) + "' is symbolic");
      });
    }
  }
}

}  // namespace infini::ops::python
