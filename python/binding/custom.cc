// Python callables as custom operators. `ops.custom_op` is built on this.
#include "infini/ops/custom.h"

#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "python/binding/capture.h"
#include "python/binding/gil.h"
#include "python/binding/operators.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// Holds the interpreter lock, whichever thread this is. Meanwhile the thread's
// calls are not recorded, even if it has an open capture.
class Callback {
 public:
  Callback() {
    if (Py_IsInitialized() == 0)
      throw Error(Error::Code::kInvalidArgument, "Python is exiting");
    state_ = UnlessExiting(&PyGILState_Ensure);
  }
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  ~Callback() { PyGILState_Release(state_); }

  py::object operator()(py::handle function, const py::list& arguments) const {
    const CaptureSuspension suspension;
    PyObject* result = UnlessExiting(
        [&] { return PyObject_CallOneArg(function.ptr(), arguments.ptr()); });
    if (result == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
  }

 private:
  PyGILState_STATE state_;
};

template <typename FromTensor>
py::object ToPython(const Argument& argument, const FromTensor& from_tensor) {
  return std::visit(
      [&]<typename T>(const T& value) -> py::object {
        if constexpr (std::is_same_v<T, const Tensor*>) {
          return from_tensor(*value);
        } else if constexpr (std::is_same_v<T, Span<Tensor>>) {
          py::list tensors;
          for (const Tensor& tensor : value)
            tensors.append(from_tensor(tensor));
          return tensors;
        } else if constexpr (std::is_same_v<T, Span<std::int64_t>>) {
          return py::list(ToTuple(value));
        } else if constexpr (std::is_same_v<T, Scalar>) {
          return value.Visit([](auto number) { return py::cast(number); });
        } else if constexpr (std::is_same_v<T, DataType>) {
          return FromDataType(value);
        } else {
          return py::cast(value);
        }
      },
      argument);
}

// The function may keep the tensor, so it keeps the memory.
py::object Lend(const Tensor& tensor, Role role) {
  std::shared_ptr<Storage> owner;
  if (tensor.storage() != nullptr)
    owner =
        std::const_pointer_cast<Storage>(tensor.storage()->shared_from_this());
  void* data = const_cast<void*>(tensor.data());
  const auto storage = std::make_shared<Storage>(
      Writes(role) ? Storage::Kind::kWritable : Storage::Kind::kReadOnly, data,
      tensor.footprint().bytes(), std::move(owner));
  return Wrap(Tensor(data, tensor.shape(), tensor.dtype(), tensor.device(),
                     tensor.strides(), storage.get()));
}

// The callables are never released, since the operator lasts for good.
struct PythonOperator {
  std::vector<CustomParameter> parameters;
  py::handle layout_type;
  py::handle shape_rule;
  py::handle function;

  std::vector<ShapeAndDtype> StateResults(Span<Argument> arguments) const {
    const Callback call;
    py::list values;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (parameters[i].role == Role::kResult) continue;
      values.append(ToPython(arguments[i], [this](const Tensor& tensor) {
        return layout_type(ToTuple(tensor.shape()),
                           FromDataType(tensor.dtype()));
      }));
    }
    const py::object stated = call(shape_rule, values);
    // A rejection must be an Error, which callers that probe a size catch.
    if (py::isinstance<py::str>(stated))
      throw Error(Error::Code::kInvalidArgument, stated.cast<std::string>());
    std::vector<ShapeAndDtype> results;
    for (py::handle layout : stated) {
      results.push_back(
          {ToShape(layout[py::int_(0)]), ToDataType(layout[py::int_(1)])});
    }
    return results;
  }

  void Run(Span<Argument> arguments) const {
    Device device;
    Handle current;
    {
      const Callback call;
      py::list values;
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        values.append(ToPython(arguments[i], [&](const Tensor& tensor) {
          device = tensor.device();
          return Lend(tensor, parameters[i].role);
        }));
      }
      call(function, values);
      current.set_stream(CurrentStream(device));
    }
    // Python's work went to the current stream, which may not be the caller's.
    if (device != Device()) Synchronize(current);
  }
};

// A name, a kind, a role, whether it is optional and whether it is
// batch-independent.
using ParameterTuple = std::tuple<std::string, int, int, bool, bool>;

py::object Register(const std::string& name,
                    const std::vector<ParameterTuple>& parameters,
                    const py::object& layout_type, const py::object& shape_rule,
                    const py::object& function, bool pure, bool strided,
                    bool replaces) {
  PythonOperator python{{}, layout_type, shape_rule, function};
  for (const auto& [parameter, kind, role, optional, by_rows] : parameters) {
    python.parameters.push_back({parameter, static_cast<ArgumentKind>(kind),
                                 static_cast<Role>(role), optional, by_rows});
  }
  CustomOperator definition{
      .name = name,
      .parameters = python.parameters,
      .function = [python](const Handle& /*handle*/,
                           Span<Argument> arguments) { python.Run(arguments); },
      .pure = pure,
      .strided = strided,
      .replaces = replaces};
  if (!shape_rule.is_none()) {
    definition.shape_rule =
        std::bind_front(&PythonOperator::StateResults, python);
  }
  const Operator& op = RegisterOperator(std::move(definition));
  for (py::handle kept : {layout_type, shape_rule, function}) kept.inc_ref();
  return FunctionOf(op);
}

}  // namespace

void BindCustom(py::module_& module) {
  module.def("register_operator", &Register);
  module.def(
      "find_op",
      [](const std::string& name) {
        const Operator* op = ops::FindOperator(name);
        if (op == nullptr)
          throw py::value_error("there is no operator named " + name);
        return FunctionOf(*op);
      },
      py::arg("name"),
      "The function of an operator, such as one that C or C++ has registered.");
}

}  // namespace infini::ops::python
