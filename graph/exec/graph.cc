// The public classes: thin wrappers of Recorder and ExecImpl.
#include "infini/graph.h"

#include <algorithm>
#include <utility>

#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/capture/recorder.h"
#include "graph/exec/exec_impl.h"
#include "graph/ir/dependencies.h"

namespace infini::ops {

Graph::Graph(std::shared_ptr<graph::Recording> recording)
    : recording_(std::move(recording)) {}

std::vector<std::string_view> Graph::operators() const {
  std::vector<std::string_view> names;
  for (const graph::Node& node : recording_->program.nodes)
    names.emplace_back(node.op->name);
  return names;
}

std::vector<std::vector<std::size_t>> Graph::dependencies() const {
  const graph::Program& program = recording_->program;
  return graph::FindDependencies(
      graph::TouchesOf(program, graph::KernelsOf(program.nodes)));
}

void Graph::MarkTemporary(const Tensor& tensor) {
  ValidateTensor("the tensor", tensor);
  if (tensor.opaque() && !tensor.storage()->constant()) return;  // It is one.
  const SmallVector<graph::BufferId> ids = recording_->BuffersOf(tensor);
  const bool has_gaps =
      tensor.numel() * tensor.element_size() < tensor.footprint().bytes();
  for (const graph::Node& node : recording_->program.nodes) {
    for (const graph::Access& access : node.accesses) {
      if (std::find(ids.begin(), ids.end(), access.view.buffer) == ids.end())
        continue;
      const Tensor used =
          access.view.At(recording_->bindings[access.view.buffer].address);
      if (has_gaps ? !IsSameView(used, tensor)
                   : !RangeOf(tensor).Contains(RangeOf(used))) {
        ThrowInvalid("the tensor cannot be a temporary: ", node.op->name,
                     " (call ", node.call,
                     ") uses other memory within or around it; mark a tensor "
                     "that covers all of that memory");
      }
    }
  }
  for (graph::BufferId id : ids) {
    if (!graph::IsWrittenBeforeRead(recording_->program, id)) {
      ThrowInvalid(
          "the tensor cannot be a temporary: the graph may read it before "
          "writing it; write all of it first");
    }
    if (recording_->bindings[id].address %
            recording_->program.buffers[id].alignment !=
        0) {
      ThrowInvalid(
          "the tensor cannot be a temporary: it begins in the middle of a "
          "wider element; align it to ",
          recording_->program.buffers[id].alignment, " bytes");
    }
  }
  for (graph::BufferId id : ids) {
    if (const graph::NamedView* port = recording_->shape_env.FindPort(id))
      ThrowInvalid("the tensor cannot be a temporary: it is '", port->name,
                   "', an input, output or state of the graph");
  }
  graph::Recording& recording = Edit();
  for (graph::BufferId id : ids) {
    recording.program.buffers[id].kind = graph::Buffer::Kind::kTemporary;
    recording.bindings[id] = {};
  }
}

graph::Recording& Graph::Edit() {
  if (recording_.use_count() > 1)
    recording_ = std::make_shared<graph::Recording>(*recording_);
  return *recording_;
}

Capture::Capture(void* stream)
    : recorder_(std::make_shared<graph::Recorder>()) {
  handle_.set_stream(stream != nullptr ? stream : recorder_->private_stream());
  if (!rt::AttachRecorder(handle_.stream(), recorder_))
    ThrowInvalid(
        "the stream is already capturing; end that capture, or use another "
        "stream");
}

Capture::~Capture() { rt::DetachRecorder(*recorder_); }

OwnedTensor Capture::Keep(const Tensor& tensor) {
  return recorder_->Keep(tensor);
}

OwnedTensor Capture::AddParameter(const Tensor& like) {
  return recorder_->AddParameter(like);
}

void Capture::AddResult(const Tensor& tensor) { recorder_->AddResult(tensor); }

Extent Capture::NameExtent(std::string_view name, Span<std::size_t> examples) {
  return recorder_->NameExtent(name, examples);
}

OwnedTensor Capture::AddInput(std::string_view name, Span<Extent> shape,
                              DataType dtype, Device device,
                              const std::optional<Scalar>& filler) {
  return recorder_->AddInput(name, shape, dtype, device, filler);
}

void Capture::AddOutput(const Tensor& tensor, std::string_view name) {
  recorder_->AddOutput(tensor, name);
}

void Capture::AddState(const Tensor& tensor, std::string_view name) {
  recorder_->AddState(tensor, name);
}

OwnedTensor Capture::NewTemporary(Span<Extent> shape, DataType dtype,
                                  Device device) {
  return recorder_->NewTemporary(shape, dtype, device);
}

std::vector<Extent> Capture::ShapeOf(const Tensor& tensor) {
  return recorder_->ShapeOf(tensor);
}

OwnedTensor Capture::TakeView(const Tensor& tensor, ViewKind kind,
                              Span<Extent> arguments) {
  return recorder_->TakeView(tensor, kind, arguments);
}

void Capture::NoteViewOrCopy(const Tensor& source, const Tensor& result) {
  recorder_->NoteViewOrCopy(source, result);
}

void Capture::Invalidate(std::string_view reason) {
  recorder_->Invalidate(reason);
}

Graph Capture::End() {
  rt::DetachRecorder(*recorder_);
  return Graph(recorder_->End());
}

GraphExec::GraphExec(const Graph& graph, const GraphOptions& options)
    : impl_(std::make_unique<graph::ExecImpl>(graph.recording_, options)) {}

GraphExec::GraphExec(GraphExec&& other) noexcept = default;
GraphExec& GraphExec::operator=(GraphExec&& other) noexcept = default;
GraphExec::~GraphExec() = default;

void GraphExec::Rebind(const Tensor& recorded, const Tensor& replacement) {
  WithErrorContext("rebind", [&] { impl_->Rebind(recorded, replacement); });
}

void GraphExec::Launch(const Handle& handle) { Call(handle, {}); }

std::vector<OwnedTensor> GraphExec::Call(const Handle& handle,
                                         Span<Tensor> arguments) {
  return InvalidateOnThrow(handle,
                           [&] { return impl_->Call(handle, arguments); });
}

std::string GraphExec::Explain() const { return impl_->Explain(); }

std::string GraphExec::ToDot() const { return impl_->Draw(); }

GraphProfile GraphExec::Profile(const Handle& handle, Span<Tensor> arguments,
                                std::size_t runs) {
  return InvalidateOnThrow(
      handle, [&] { return impl_->Profile(handle, arguments, runs); });
}

Device GraphExec::device() const { return impl_->program().device; }

std::size_t GraphExec::arena_bytes() const { return impl_->arena_bytes(); }

}  // namespace infini::ops
