// The public class: a thin front for the recorder.
#include "eager/core/throw.h"
#include "graph/capture/recorder.h"
#include "infini/graph.h"

namespace infini::ops {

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

Extent Capture::NameExtent(std::string_view name, Span<std::size_t> examples,
                           const ExtentRange& range) {
  return recorder_->NameExtent(name, examples, range);
}

std::optional<Extent> Capture::FindExtent(std::string_view name) const {
  return recorder_->FindExtent(name);
}

void Capture::Require(const SizeGuard& guard) {
  InvalidateOnThrow(handle_, [&] { recorder_->Require(guard); });
}

bool Capture::Freeze(const Extent& extent) { return recorder_->Freeze(extent); }

OwnedTensor Capture::AddInputLike(std::string_view name, const Tensor& like) {
  return recorder_->AddInputLike(name, like);
}

OwnedTensor Capture::AddState(std::string_view name, Span<Extent> shape,
                              DataType dtype, Device device) {
  return recorder_->AddState(name, shape, dtype, device);
}

std::vector<OwnedTensor> Capture::Invoke(const Config& config,
                                         const Operator& op,
                                         Span<Argument> arguments,
                                         Span<SymbolicArgument> symbolic) {
  return InvalidateOnThrow(handle_, [&] {
    return recorder_->Invoke(handle_, config, op, arguments, symbolic);
  });
}

OwnedTensor Capture::AddInput(std::string_view name, Span<Extent> shape,
                              DataType dtype, Device device,
                              const std::optional<Scalar>& filler) {
  return recorder_->AddInput(name, shape, dtype, device, filler);
}

void Capture::AddOutput(const Tensor& tensor, std::string_view name) {
  recorder_->AddOutput(tensor, name);
}

void Capture::SetInitialValue(std::string_view state, const Tensor& value) {
  recorder_->SetInitialValue(state, value);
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

}  // namespace infini::ops
