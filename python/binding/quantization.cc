// Quantised constants.
#include "infini/ops/quantization.h"

#include <string>

#include "python/binding/capture.h"
#include "python/binding/gil.h"
#include "python/binding/import.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

PyTensor QuantizeTensor(py::handle source, const std::string& format) {
  Observe("constant", source);
  const OwnedTensor tensor = ToTensor(source);
  const Handle handle = ImmediateHandle(tensor, tensor.device());
  const GilRelease unlocked;
  return PyTensor(Quantize(handle, tensor, FindFormat(format).format));
}

PyTensor TensorFromBlocks(py::handle blocks, const std::string& format,
                          py::handle shape, py::handle device) {
  Observe("constant", blocks);
  const OwnedTensor given = ToTensor(
      py::isinstance<py::bytes>(blocks) ||
              py::isinstance<py::bytearray>(blocks) ||
              py::isinstance<py::memoryview>(blocks)
          ? py::module_::import("numpy").attr("frombuffer")(blocks, "uint8")
          : py::reinterpret_borrow<py::object>(blocks));
  if (given.dtype() != DataType::kUInt8)
    throw py::type_error("blocks must be bytes, or an array of uint8");
  const bool is_in_place =
      given.device() == Device() && given.footprint().dense && !given.opaque();
  const OwnedTensor bytes = is_in_place ? given : SnapshotOf(given, Device());
  RequireReadable(ImmediateHandle(bytes, Device()), bytes);
  const Tensor::Shape sizes = ToShape(shape);
  const Device target = ToDevice(device);
  const GilRelease unlocked;
  return PyTensor(FromBlocks(bytes.data(), bytes.numel(),
                             FindFormat(format).format, sizes, target));
}

}  // namespace

void BindQuantization(py::module_& module) {
  module.def(
      "quantize", &QuantizeTensor, py::arg("source"), py::arg("format"),
      "A quantised constant, in the format `\"q8_0\"` or `\"q4_0\"`.\n\n"
      "`source` is a float weight `[N, K]`, or experts `[E, N, K]`, where K is "
      "a multiple of 32.");
  module.def("from_blocks", &TensorFromBlocks, py::arg("blocks"),
             py::arg("format"), py::arg("shape"), py::arg("device") = "cpu",
             "A quantised constant, from the bytes that a GGUF file has for "
             "it.");
  module.def(
      "to_blocks",
      [](py::handle source) {
        const OwnedTensor tensor = ToTensor(source);
        const GilRelease unlocked;
        return PyTensor(ToBlocks(tensor));
      },
      py::arg("source"),
      "The bytes of a quantised constant, as uint8 `[..., N, bytes of a row]` "
      "on the CPU.");
  module.def(
      "weight_formats",
      [] {
        py::dict formats;
        for (const FormatInfo& info : QuantizedFormats())
          formats[info.name] =
              py::make_tuple(info.block_size, info.block_bytes);
        return formats;
      },
      "The quantised formats, each with the elements and the bytes of a "
      "block.");
}

}  // namespace infini::ops::python
