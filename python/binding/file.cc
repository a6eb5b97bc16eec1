// Saving and loading. `infini.ops` builds `save` and `load` on it.
#include <pybind11/stl.h>

#include <cerrno>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "infini/graph_file.h"
#include "infini/runner.h"
#include "python/binding/capture.h"
#include "python/binding/gil.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// The number chooses the subclass, such as FileNotFoundError.
void TranslateFileError(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const FileError& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path().c_str());
  }
}

void Save(const std::vector<std::pair<std::string, Runner>>& runners,
          const std::string& path, bool state_contents, py::handle stream) {
  const Handle handle = CurrentHandle(
      runners.empty() ? Device() : runners[0].second.device(), stream);
  const GilRelease unlocked;
  std::vector<NamedGraph> graphs;
  graphs.reserve(runners.size());
  for (const auto& [name, runner] : runners)
    graphs.push_back({name, runner.graph()});
  SaveGraphs(handle, graphs, path, {state_contents});
}

GraphFile Load(const std::string& path, py::handle device_name) {
  const Device device = ToDevice(device_name);
  const GilRelease unlocked;
  return LoadGraphs(path, device);
}

}  // namespace

void BindFile(py::module_& module) {
  py::register_local_exception_translator(&TranslateFileError);
  py::class_<GraphFile>(module, "GraphFile")
      .def(py::init(&Load))
      .def("graphs",
           [](const GraphFile& self) {
             py::dict graphs;
             for (const auto& [name, graph] : self.graphs)
               graphs[py::str(name)] = graph;
             return graphs;
           })
      .def_readonly("constant_bytes", &GraphFile::constant_bytes)
      .def_readonly("plain_bytes", &GraphFile::plain_bytes)
      .def_readonly("state_bytes", &GraphFile::state_bytes);
  module.def("save_graphs", &Save);
}

}  // namespace infini::ops::python
