#include "graph/exec/padding.h"

#include <algorithm>
#include <cstdint>

#include "eager/core/throw.h"
#include "eager/dispatch/call_recorder.h"
#include "infini/functional_ops.h"

namespace infini::ops::graph {

PaddedInputs::PaddedInputs(const Interface& interface, const Fit& fit,
                           const Handle& handle, Span<Tensor> given,
                           Span<Tensor> written)
    : interface_(interface), handle_(handle), given_(given) {
  for (const IndexLimit& limit : fit.limits) CheckIndices(limit);
  tensors_.reserve(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Port& port = interface.inputs[i];
    const Storage* storage = given[i].storage();
    if (port.written && storage != nullptr && !storage->writable())
      ThrowInvalid(port.name,
                   " is a constant or read-only, but the graph writes it; pass "
                   "a writable tensor");
    Tensor::Shape shape;
    for (const Port::Axis& axis : port.axes)
      shape.push_back(axis.extent.empty() ? axis.size
                                          : fit.padded.at(axis.extent));
    if (given[i].shape() == shape && given[i].footprint().dense &&
        (storage == nullptr || !storage->constant())) {
      tensors_.push_back(given[i]);
      continue;
    }
    RequireNoOverlap(i, written);
    tensors_.push_back(
        copies_.emplace_back(i, Pad(port, given[i], shape)).second);
  }
}

// Looking them up checks them as the graph would have, on any device.
void PaddedInputs::CheckIndices(const IndexLimit& limit) const {
  const Tensor& indices = given_[limit.input];
  Tensor::Shape shape(indices.shape());
  shape.push_back(1);
  const auto empty = [&](const Tensor::Shape& of) {
    return Empty(handle_, of, DataType::kFloat32, indices.device());
  };
  const OwnedTensor table = empty({limit.limit, 1});
  if (FindCallRecorder(handle_)) functional::Fill(handle_, {}, table, 0, table);
  WithErrorContext(interface_.inputs[limit.input].name.c_str(), [&] {
    functional::Embedding(handle_, {}, indices, table, empty(shape));
  });
}

// A copy would not see, or not show, what is written during the run.
void PaddedInputs::RequireNoOverlap(std::size_t input,
                                    Span<Tensor> written) const {
  if (given_[input].numel() == 0) return;
  const Port& port = interface_.inputs[input];
  const auto overlaps = [&](const Tensor& other) {
    return MayOverlap(given_[input], other);
  };
  bool clashes = std::ranges::any_of(written, overlaps) ||
                 (port.written && MayOverlapItself(given_[input]));
  for (std::size_t i = 0; i < given_.size(); ++i) {
    clashes |= i != input && (port.written || interface_.inputs[i].written) &&
               overlaps(given_[i]);
  }
  if (clashes) {
    ThrowInvalid(port.name,
                 " must be padded or made row-major, but overlaps memory that "
                 "the graph writes; pass a copy of it");
  }
}

OwnedTensor PaddedInputs::Pad(const Port& port, const Tensor& given,
                              const Tensor::Shape& shape) const {
  OwnedTensor padded = Empty(handle_, shape, port.dtype, port.device);
  if (port.filler && given.shape() != shape)
    functional::Fill(handle_, {}, padded, *port.filler, padded);
  functional::Copy(handle_, {}, given, false, Trim(padded, given.shape()));
  if (port.filler || given.shape() == shape) return padded;

  // Unlike zeros, a real row is sure to be valid as an index or a divisor.
  const auto axis = std::ranges::find(port.axes, interface_.batch_extent,
                                      &Port::Axis::extent) -
                    port.axes.begin();
  const auto rows = static_cast<std::int64_t>(given.size(axis));
  functional::Copy(handle_, {}, Slice(given, axis, rows - 1, rows), false,
                   Slice(padded, axis, rows, INT64_MAX));
  return padded;
}

void PaddedInputs::WriteBack() const {
  for (const auto& [input, copy] : copies_) {
    const Tensor& given = given_[input];
    if (interface_.inputs[input].written)
      functional::Copy(handle_, {}, Trim(copy, given.shape()), false, given);
  }
}

}  // namespace infini::ops::graph
