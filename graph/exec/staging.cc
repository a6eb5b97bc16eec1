#include "graph/exec/staging.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "eager/core/throw.h"
#include "graph/exec/outputs.h"
#include "infini/functional_ops.h"

namespace infini::ops::graph {
namespace {

// A larger tensor takes longer to copy than a graph takes to capture.
constexpr std::size_t kMaxKeptSlotBytes = std::size_t{256} << 20;

// Cuts the padding off the end of each axis.
Tensor Trim(const Tensor& tensor, Tensor::ShapeView shape) {
  return tensor.Restride(shape, tensor.strides());
}

}  // namespace

bool ClashesWithWrites(const Interface& interface, const Case& chosen,
                       const RunTensors& tensors, std::size_t argument) {
  const Tensor& given = *tensors.arguments[argument];
  if (given.numel() == 0) return false;
  const bool is_written = interface.arguments[argument].port->written;
  const auto overlaps = [&](const Tensor& other) {
    return MayOverlap(given, other);
  };
  bool clashes =
      std::ranges::any_of(chosen.written_memory, overlaps) ||
      (is_written && (MayOverlapItself(given) ||
                      std::ranges::any_of(chosen.read_memory, overlaps)));
  for (std::size_t i = 0; i < tensors.fixed_states.size(); ++i) {
    clashes |= tensors.fixed_states[i] != nullptr &&
               (is_written || interface.states[i].written) &&
               overlaps(*tensors.fixed_states[i]);
  }
  for (std::size_t i = 0; i < tensors.arguments.size(); ++i) {
    clashes |= i != argument &&
               (is_written || interface.arguments[i].port->written) &&
               overlaps(*tensors.arguments[i]);
  }
  return clashes;
}

Span<BoundBuffer> Staging::Begin(const Handle& handle, const Fit& fit,
                                 Target& target, const RunTensors& tensors) {
  handle_ = &handle;
  fit_ = &fit;
  target_ = &target;
  tensors_ = &tensors;
  bound_.clear();
  places_.clear();
  slots_.Clear();
  for (std::size_t i = 0; i < tensors.arguments.size(); ++i) PlaceArgument(i);
  for (std::size_t i = 0; i < program().results.size(); ++i) PlaceResult(i);

  slots_.Reserve();
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const std::optional<Slots::Slot>& slot = places_[i].slot;
    if (!slot) continue;
    bound_[i].address = slots_.address(*slot);
    bound_[i].storage = &slots_.storage(*slot);
    if (i < tensors.arguments.size()) FillSlot(i);
  }
  for (const IndexLimit& limit : fit.limits) CheckIndices(limit);
  slots_.Upload(handle.stream());
  return bound_;
}

bool Staging::KeepsSlot(BufferId buffer, std::uintptr_t address) {
  if (!IsGpu(program().device)) return false;
  if (program().buffers[buffer].bytes <= kMaxKeptSlotBytes &&
      target_->exec->MustRecapture(buffer, address))
    target_->keeps_slot[buffer] = true;
  return target_->keeps_slot[buffer];
}

void Staging::PlaceArgument(std::size_t index) {
  const Port& port = *interface_.arguments[index].port;
  const Tensor& given = *tensors_->arguments[index];
  const View& parameter = program().parameters[index];
  const Storage* storage = given.storage();
  const bool is_input = index < interface_.inputs.size();
  const std::uintptr_t address = RangeOf(given).begin;
  bound_.push_back({parameter.buffer, address, storage});
  Place& place = places_.emplace_back();
  if (!is_input) return;

  const auto clashes = [&] {
    return ClashesWithWrites(interface_, chosen(), *tensors_, index);
  };
  // Kernels treat a constant differently, so it is copied like any other.
  const bool is_plain = storage == nullptr || !storage->constant();
  const bool is_upload = given.device() != port.device;
  if (tensors_->gather == nullptr) {
    if (!parameter.layout.footprint().dense) {
      RequireSameLayout(port.name.c_str(), given, parameter.layout);
      if (!is_plain)
        ThrowInvalid(port.name,
                     " is a constant, but was recorded as a plain tensor");
      return;
    }
    const bool fits = is_plain && !is_upload && given.footprint().dense &&
                      given.shape() == parameter.layout.shape();
    if (fits && (!KeepsSlot(parameter.buffer, address) || clashes())) return;
    if (clashes()) {
      ThrowInvalid(
          port.name,
          " must be padded or made row-major, but overlaps memory that "
          "the graph writes; pass a copy of it");
    }
  }
  place.slot =
      slots_.Add(parameter.layout.footprint().bytes(), port.device, is_upload);
}

bool Staging::CanBindOutput(std::size_t index) const {
  const Tensor* given = (*tensors_->outputs)[index];
  const View& result = program().results[index];
  // A run that fails must not leave it half written.
  if (chosen().may_fail && !tensors_->outputs_are_scratch) return false;
  if (given == nullptr || !given->footprint().dense ||
      given->device() != result.layout.device() ||
      !result.layout.footprint().dense ||
      given->shape() != result.layout.shape() ||
      given->footprint().bytes() != program().buffers[result.buffer].bytes ||
      given->address() % program().buffers[result.buffer].alignment != 0)
    return false;
  // The plan takes it for granted that results overlap nothing.
  const auto overlaps = [range = RangeOf(*given)](const Tensor& other) {
    return range.Intersects(RangeOf(other));
  };
  const auto points_into = [&](const Tensor* other) {
    return other && overlaps(*other);
  };
  return std::ranges::none_of(tensors_->arguments, points_into) &&
         std::ranges::none_of(tensors_->fixed_states, points_into) &&
         std::ranges::none_of(chosen().read_memory, overlaps) &&
         std::ranges::none_of(chosen().written_memory, overlaps);
}

void Staging::PlaceResult(std::size_t index) {
  const BufferId id = program().results[index].buffer;
  const Buffer& buffer = program().buffers[id];
  if (buffer.kind != Buffer::Kind::kResult || Find(id) < bound_.size()) return;
  BoundBuffer& bound = bound_.emplace_back(BoundBuffer{id, 0, nullptr});
  Place& place = places_.emplace_back();
  if (!tensors_->outputs) {
    place.fresh =
        AllocateStorage(buffer.bytes, buffer.device, handle_->stream());
    bound = {id, RangeOf(*place.fresh).begin, place.fresh.get()};
  } else if (CanBindOutput(index)) {
    place.given = (*tensors_->outputs)[index];
    bound = {id, place.given->address(), place.given->storage()};
  }
  if ((place.fresh || place.given) && !KeepsSlot(id, bound.address)) return;
  place.given = nullptr;
  place.slot = slots_.Add(buffer.bytes, buffer.device);
}

// An upload's slot is given as its place on the host.
Tensor Staging::RealPartOfSlot(std::size_t index) const {
  Slots::Slot slot = *places_[index].slot;
  if (slot.block == Slots::kUploaded) slot.block = Slots::kGathered;
  const Tensor& given = *tensors_->arguments[index];
  return {OffsetAsData(slots_.address(slot)),
          given.shape(),
          given.dtype(),
          given.device(),
          program().parameters[index].layout.strides(),
          &slots_.storage(slot)};
}

void Staging::FillSlot(std::size_t index) const {
  const Port& port = interface_.inputs[index];
  const Tensor& layout = program().parameters[index].layout;
  const Tensor real = RealPartOfSlot(index);
  const Tensor whole = real.Restride(layout.shape(), layout.strides());
  const bool pads = real.numel() < whole.numel();
  if (pads && port.filler)
    functional::Fill(*handle_, {}, whole, *port.filler, whole);
  if (tensors_->gather != nullptr) {
    (*tensors_->gather)(index, real);
  } else {
    Deliver(*handle_, *tensors_->arguments[index], real);
  }
  if (!pads || port.filler) return;

  // Unlike zeros, a real row is sure to be valid as an index or a divisor.
  const auto axis = std::ranges::find(port.axes, interface_.batch_extent,
                                      &Port::Axis::extent) -
                    port.axes.begin();
  const auto rows = static_cast<std::int64_t>(real.size(axis));
  functional::Copy(*handle_, {}, Slice(real, axis, rows - 1, rows), false,
                   Slice(whole, axis, rows, INT64_MAX));
}

// Looking them up checks them as the graph would have, on any device.
void Staging::CheckIndices(const IndexLimit& limit) const {
  const Tensor indices = places_[limit.input].slot
                             ? RealPartOfSlot(limit.input)
                             : *tensors_->arguments[limit.input];
  // Rows without elements need no memory, and their indices are still checked.
  Tensor::Shape shape(indices.shape());
  shape.push_back(0);
  const Tensor table(nullptr, Tensor::Shape{limit.limit, 0}, DataType::kFloat32,
                     indices.device());
  const Tensor rows(nullptr, shape, DataType::kFloat32, indices.device());
  WithErrorContext(interface_.inputs[limit.input].name.c_str(), [&] {
    functional::Embedding(*handle_, {}, indices, table, rows);
  });
}

std::size_t Staging::Find(BufferId buffer) const {
  return std::ranges::find(bound_, buffer, &BoundBuffer::buffer) -
         bound_.begin();
}

Tensor Staging::Locate(std::size_t output) const {
  const View& view = program().results[output];
  const std::size_t index = Find(view.buffer);
  const auto trim = [&](const Tensor& whole) {
    return Trim(whole, fit_->output_shapes[output]);
  };
  if (index == bound_.size()) return trim(target_->exec->LocateBound(view));
  if (const Storage* fresh = places_[index].fresh.get())
    return trim(view.At(RangeOf(*fresh).begin, fresh));
  if (index < tensors_->arguments.size() && tensors_->gather == nullptr) {
    const Tensor& given = *tensors_->arguments[index];
    if (IsSameLayout(given, program().parameters[index].layout) &&
        !given.opaque() && given.device() == view.layout.device())
      return trim(view.At(RangeOf(given).begin, given.storage()));
  }
  return trim(view.At(bound_[index].address, bound_[index].storage));
}

std::vector<OwnedTensor> Staging::Finish() {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Place& place = places_[i];
    if (place.slot && place.fresh) {
      const Tensor::Shape bytes{place.fresh->bytes()};
      const View all(0, 0,
                     Tensor(nullptr, bytes, DataType::kUInt8,
                            program().buffers[bound_[i].buffer].device));
      Deliver(*handle_, all.At(bound_[i].address, bound_[i].storage),
              all.At(RangeOf(*place.fresh).begin, place.fresh.get()));
    } else if (place.slot && i < interface_.inputs.size() &&
               interface_.inputs[i].written) {
      Deliver(*handle_, RealPartOfSlot(i), *tensors_->arguments[i]);
    }
  }

  const std::vector<View>& results = program().results;
  // Such as a state, which the next run would change under the caller's hands.
  const auto views_callers_memory = [&](std::size_t i) {
    return program().buffers[results[i].buffer].is_callers();
  };
  std::vector<OwnedTensor> outputs;
  if (!tensors_->outputs) {
    outputs.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Tensor output = Locate(i);
      const std::size_t index = Find(results[i].buffer);
      const bool is_in_slot = index < places_.size() && places_[index].slot &&
                              output.storage() == bound_[index].storage;
      if (is_in_slot || (views_callers_memory(i) && !returns_views_)) {
        outputs.push_back(CopyOf(*handle_, output));
      } else {
        outputs.emplace_back(output);
      }
    }
    return outputs;
  }

  // One output may be given the memory that another views.
  const Span<const Tensor*> given = *tensors_->outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (given[i] != nullptr && views_callers_memory(i))
      outputs.push_back(CopyOf(*handle_, Locate(i)));
  }
  auto copy = outputs.begin();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t index = Find(results[i].buffer);
    if (given[i] == nullptr ||
        (index < places_.size() && places_[index].given == given[i]))
      continue;
    Deliver(*handle_, views_callers_memory(i) ? Tensor(*copy++) : Locate(i),
            *given[i]);
  }
  return {};
}

}  // namespace infini::ops::graph
