// One Python function for each entry of the operator table. They use CPython's
// fast calling convention, since pybind11's costs more than a small operator.
#include "python/binding/operators.h"

#include <exception>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "python/binding/extents.h"
#include "python/binding/gil.h"
#include "python/binding/parsed_call.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// Below this many elements a call is over sooner than the GIL can be handed
// over.
constexpr std::size_t kUnlockedElements = std::size_t{1} << 14;

py::object CallFromPython(const Operator& op, Span<PyObject*> positional,
                          PyObject* keyword_names) {
  const ParsedCall call(op, positional, keyword_names);
  const std::vector<OwnedTensor> results = RunOperator(
      op, call.arguments(), call.stream(), call.config(), call.symbolic());
  if (results.empty()) return py::none();
  if (results.size() == 1) return Wrap(results.front());
  py::tuple tuple(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) tuple[i] = Wrap(results[i]);
  return tuple;
}

PyObject* Entry(PyObject* self, PyObject* const* values, Py_ssize_t count,
                PyObject* keyword_names) {
  try {
    const auto& op =
        *static_cast<const Operator*>(PyCapsule_GetPointer(self, nullptr));
    return CallFromPython(op, {values, static_cast<std::size_t>(count)},
                          keyword_names)
        .release()
        .ptr();
  } catch (const std::exception& error) {
    InvalidateCapture(error.what());
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

}  // namespace

const Operator& FindOperator(std::string_view name) {
  for (const Operator* op : Operators()) {
    if (op->name == name) return *op;
  }
  throw std::logic_error("there is no operator " + std::string(name));
}

std::vector<OwnedTensor> RunOperator(const Operator& op,
                                     Span<Argument> arguments,
                                     py::handle stream, const Config& config,
                                     Span<SymbolicArgument> symbolic) {
  if (!symbolic.empty()) {
    const auto capture = CaptureWithExtents();
    if (!capture)
      ThrowNotANumber("a call outside its capture", symbolic[0].value);
    return capture->Invoke(config, op, arguments, symbolic);
  }
  Device device;
  bool allocates = false;
  std::size_t elements = 0;
  std::size_t largest = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<const Tensor*>(&arguments[i])) {
      elements += (*tensor)->numel();
      largest = std::max(largest, (*tensor)->numel());
      if (device == Device()) device = (*tensor)->device();
    } else if (const auto* list = std::get_if<Span<Tensor>>(&arguments[i])) {
      for (const Tensor& member : *list) {
        elements += member.numel();
        device = member.device();
      }
    } else {
      allocates |= op.parameters[i].role == Role::kResult;
    }
  }
  // A result not yet made can be as large as the product of two inputs.
  if (allocates)
    elements = std::max(elements, (elements - largest) * largest / 64);

  const Handle handle = CurrentHandle(device, stream);
  std::optional<GilRelease> unlocked;
  if ((elements >= kUnlockedElements && !IsCapturing()) ||
      op.family == Family::kCollective)
    unlocked.emplace();
  if (allocates) return InvokeAllocating(handle, config, op, arguments);
  Invoke(handle, config, op, arguments);
  return {};
}

void Fill(const Tensor& tensor, py::handle number) {
  static const Operator& fill = FindOperator("fill");
  SymbolicArguments symbolic;
  const Argument arguments[] = {&tensor, TakeNumber(number, 1, symbolic),
                                &tensor};
  RunOperator(fill, arguments, {}, {}, symbolic);
}

py::object FunctionOf(const Operator& op) {
  struct Method {
    std::string doc;
    PyMethodDef definition;
  };
  // CPython keeps pointers into these for as long as it runs.
  static auto* const methods = new std::map<const Operator*, Method>;
  auto& [doc, definition] = (*methods)[&op];
  if (doc.empty()) {
    doc = DescribeSignature(op) + "\n--\n\n" + op.doc;
    definition = {
        // NOLINTNEXTLINE(bugprone-casting-through-void): as CPython asks.
        op.name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(&Entry)),
        METH_FASTCALL | METH_KEYWORDS, doc.c_str()};
  }
  return py::reinterpret_steal<py::object>(PyCFunction_NewEx(
      &definition, py::capsule(&op).ptr(), py::str("infini.ops").ptr()));
}

void BindOperators(py::module_& module) {
  py::dict functions;
  for (const Operator* op : Operators()) functions[op->name] = FunctionOf(*op);
  module.attr("operators") = functions;
  module.def("active_implementation_indices",
             [](std::string_view name, const py::str& device) {
               py::list indices;
               for (std::size_t index : ActiveImplementationIndices(
                        FindOperator(name), ToDevice(device).type()))
                 indices.append(index);
               return indices;
             });
}

}  // namespace infini::ops::python
