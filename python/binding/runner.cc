// A graph with named inputs. `infini.ops.Graph` builds `run` on it.
#include "infini/runner.h"

#include <pybind11/stl.h>

#include "python/binding/launch.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

py::list Describe(const std::vector<Port>& ports) {
  py::list described;
  for (const Port& port : ports) {
    py::list shape;
    for (const Port::Axis& axis : port.axes)
      shape.append(axis.extent.empty() ? py::cast(axis.size)
                                       : py::cast(axis.extent));
    described.append(py::make_tuple(port.name, py::tuple(shape),
                                    FromDataType(port.dtype), port.device));
  }
  return described;
}

}  // namespace

void BindRunner(py::module_& module) {
  using Unlocked = py::call_guard<GilRelease>;
  py::class_<Runner>(module, "Runner")
      .def(py::init([](const Graph& graph, const GraphOptions& options,
                       const decltype(RunnerOptions::buckets)& buckets,
                       std::size_t max_execs) {
        const GilRelease unlocked;
        return Runner(graph, {options, buckets, max_execs});
      }))
      .def("inputs", [](const Runner& self) { return Describe(self.inputs()); })
      .def("outputs",
           [](const Runner& self) { return Describe(self.outputs()); })
      .def("states", [](const Runner& self) { return Describe(self.states()); })
      .def("written_inputs",
           [](const Runner& self) {
             std::vector<std::string> names;
             for (const Port& input : self.inputs()) {
               if (input.written) names.push_back(input.name);
             }
             return names;
           })
      .def("call", &Call<&Runner::Run, Runner>)
      .def("profile", &Profile<Runner>)
      .def("obstacle_to_batching", &Runner::obstacle_to_batching)
      .def("captured_sizes",
           [](const Runner& self) {
             Sizes sizes;
             for (const Port& input : self.inputs()) {
               for (const auto& [extent, size] : input.axes) {
                 if (!extent.empty()) sizes[extent] = size;
               }
             }
             return sizes;
           })
      .def("is_pure", &Runner::is_pure)
      .def("prepare", &Runner::Prepare, Unlocked())
      .def("arena_bytes_for", &Runner::ArenaBytesFor, Unlocked())
      .def("output_shapes",
           [](const Runner& self, const Sizes& sizes) {
             py::list shapes;
             for (const Tensor::Shape& shape : self.OutputShapesFor(sizes))
               shapes.append(ToTuple<std::size_t>(shape));
             return shapes;
           })
      .def("explain", &Runner::Explain, Unlocked(), py::arg("sizes") = Sizes())
      .def("to_dot", &Runner::ToDot, Unlocked(), py::arg("sizes") = Sizes())
      .def("state",
           [](const Runner& self, const std::string& name) {
             const GilRelease unlocked;
             return PyTensor(self.State(name));
           })
      .def("bind_state",
           [](const Runner& self, const std::string& name, py::handle state) {
             const OwnedTensor tensor = ToTensor(state);
             const GilRelease unlocked;
             self.BindState(name, tensor);
           })
      .def("reset_states",
           [](const Runner& self, py::handle stream) {
             const Handle handle = CurrentHandle(self.device(), stream);
             const GilRelease unlocked;
             self.ResetStates(handle);
           })
      .def("counts", [](const Runner& self) {
        const GilRelease unlocked;
        const RunnerCounts counts = self.counts();
        return std::tuple(counts.hits, counts.misses, counts.evictions,
                          counts.execs, counts.arena_bytes, counts.rows,
                          counts.filler_rows);
      });
}

}  // namespace infini::ops::python
