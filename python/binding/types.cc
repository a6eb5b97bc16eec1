#include "python/binding/types.h"

#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>

#include <array>
#include <charconv>
#include <string_view>
#include <utility>

#include "infini/ops/error.h"
#include "infini/rt/runtime.h"

namespace infini::ops::python {
namespace {

// Torch's names for the devices whose names differ from ours.
constexpr std::array<std::pair<std::string_view, Device::Type>, 4>
    kTorchDevices = {{
        {"cuda", Device::Type::kNvidia},
        {"mlu", Device::Type::kCambricon},
        {"npu", Device::Type::kAscend},
        {"musa", Device::Type::kMoore},
    }};

// These live as long as the process.
std::array<PyObject*, rt::kDataTypeCount> dtype_objects;
PyObject* integral_class = nullptr;
PyObject* real_class = nullptr;

Device::Type ToDeviceType(const std::string& name) {
  if (name == "cuda") return CudaType();
  for (const auto& [torch_name, type] : kTorchDevices) {
    if (name == torch_name) return type;
  }
  return Device::TypeFromString(name);
}

std::string TorchName(const Device& device) {
  for (const auto& [torch_name, type] : kTorchDevices) {
    if (device.type() == type) return std::string(torch_name);
  }
  return std::string(Device::StringFromType(device.type()));
}

std::string DeviceText(const Device& device) {
  return device == Device()
             ? "cpu"
             : TorchName(device) + ":" + std::to_string(device.index());
}

void BindDataType(py::module_& module) {
  py::native_enum<DataType> dtypes(module, "DType", "enum.Enum",
                                   "The type of a tensor's elements.");
  for (std::size_t i = 0; i < rt::kDataTypeCount; ++i)
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-*): they are literals.
    dtypes.value(rt::kDataTypeToDesc.values[i].data(),
                 static_cast<DataType>(i));
  dtypes.finalize();
  for (std::size_t i = 0; i < rt::kDataTypeCount; ++i)
    dtype_objects[i] = py::cast(static_cast<DataType>(i)).release().ptr();

  const py::object type = module.attr("DType");
  const py::cpp_function describe(
      [](DataType dtype) {
        return "infini.ops." + std::string(rt::kDataTypeToDesc.at(dtype));
      },
      py::is_method(type));
  type.attr("__repr__") = describe;
  type.attr("__str__") = describe;
  type.attr("itemsize") = py::handle(
      reinterpret_cast<PyObject*>(&PyProperty_Type))(py::cpp_function(
      [](DataType dtype) { return rt::kDataTypeToSize.at(dtype); }));
}

void BindDevice(py::module_& module) {
  py::class_<Device>(module, "Device",
                     "Where a tensor lies. Compares equal to its name.")
      .def(py::init(&ToDevice), py::arg("name"))
      .def_property_readonly("type", &TorchName)
      .def_property_readonly("index", &Device::index)
      .def("__eq__",
           [](const Device& self, py::handle other) {
             if (py::isinstance<Device>(other))
               return self == other.cast<Device>();
             return py::isinstance<py::str>(other) &&
                    other.cast<std::string>() == DeviceText(self);
           })
      .def("__hash__",
           [](const Device& self) {
             return py::hash(py::str(DeviceText(self)));
           })
      .def("__str__", &DeviceText)
      .def("__repr__", [](const Device& self) {
        return "Device('" + DeviceText(self) + "')";
      });
}

}  // namespace

Device::Type CudaType() {
  for (const auto type : {Device::Type::kIluvatar, Device::Type::kMetax}) {
    if (rt::IsBuilt(type)) return type;
  }
  return Device::Type::kNvidia;
}

DataType ToDataType(py::handle object) {
  for (std::size_t i = 0; i < dtype_objects.size(); ++i) {
    if (object.ptr() == dtype_objects[i]) return static_cast<DataType>(i);
  }
  // A class, such as np.float32, has no useful text of its own.
  const auto owned = py::reinterpret_borrow<py::object>(object);
  const bool is_class = PyType_Check(object.ptr());
  const std::string text =
      py::str(is_class ? py::dtype::from_args(owned) : owned);
  try {
    return rt::kStringToDataType.at(
        std::string_view(text).substr(text.rfind('.') + 1));
  } catch (const std::out_of_range&) {
    throw Error(Error::Code::kNotSupported,
                "dtype '" + text + "' is not supported");
  }
}

py::object FromDataType(DataType dtype) {
  return py::reinterpret_borrow<py::object>(
      dtype_objects.at(static_cast<std::uint8_t>(dtype)));
}

py::dtype NumpyType(DataType dtype) {
  if (dtype != DataType::kBFloat16)
    return py::dtype(std::string(rt::kDataTypeToDesc.at(dtype)));
  return py::dtype::from_args(
      py::module_::import("ml_dtypes").attr("bfloat16"));
}

Device ToDevice(py::handle object) {
  if (!py::isinstance<py::str>(object)) {
    const py::object index = object.attr("index");
    return {ToDeviceType(py::str(object.attr("type"))),
            index.is_none() ? 0 : index.cast<int>()};
  }
  const auto text = object.cast<std::string>();
  const std::size_t colon = text.find(':');
  int index = 0;
  if (colon != std::string::npos) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + colon + 1, end, index);
    if (parsed.ec != std::errc() || parsed.ptr != end)
      throw py::value_error("device '" + text +
                            "' has no valid index; write it as in 'cuda:0'");
  }
  return {ToDeviceType(text.substr(0, colon)), index};
}

bool IsInteger(py::handle object) {
  return PyLong_Check(object.ptr()) || (!PyFloat_Check(object.ptr()) &&
                                        py::isinstance(object, integral_class));
}

bool IsNumber(py::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) ||
         py::isinstance(object, real_class);
}

std::int64_t ToInt(py::handle object) {
  const std::int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return value;
}

Scalar ToScalar(py::handle object) {
  if (IsInteger(object)) {
    int overflow = 0;
    const std::int64_t value =
        PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow == 0) return value;
    const py::int_ whole(py::reinterpret_borrow<py::object>(object));
    if (overflow > 0 && whole.attr("bit_length")().cast<int>() == 64)
      return whole.cast<std::uint64_t>();
  }
  return static_cast<double>(
      py::float_(py::reinterpret_borrow<py::object>(object)));
}

Dims ToDims(py::handle object) {
  if (IsInteger(object)) return {ToInt(object)};
  Dims dims;
  for (py::handle item : object) dims.push_back(ToInt(item));
  return dims;
}

Tensor::Shape ToShape(py::handle object) {
  const Dims dims = ToDims(object);
  for (std::int64_t extent : dims) {
    if (extent < 0)
      throw py::value_error("shape " + std::string(py::repr(object)) +
                            " has a negative extent");
  }
  return Tensor::Shape(dims);
}

void BindTypes(py::module_& module) {
  const py::module_ numbers = py::module_::import("numbers");
  integral_class = py::object(numbers.attr("Integral")).release().ptr();
  real_class = py::object(numbers.attr("Real")).release().ptr();
  module.def(
      "numpy_dtype",
      [](py::handle dtype) { return NumpyType(ToDataType(dtype)); },
      py::arg("dtype"));
  BindDataType(module);
  BindDevice(module);
}

}  // namespace infini::ops::python
