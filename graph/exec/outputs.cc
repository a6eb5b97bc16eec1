#include "graph/exec/outputs.h"

#include <cstring>

#include "eager/core/backend.h"
#include "eager/core/overlap.h"
#include "eager/core/throw.h"
#include "eager/dispatch/call_recorder.h"
#include "eager/dispatch/validate.h"
#include "infini/functional_ops.h"

namespace infini::ops::graph {

void RequireRoomFor(const char* name, Span<std::size_t> shape, DataType dtype,
                    Device device, const Tensor& destination) {
  ValidateTensor(name, destination);
  if (destination.dtype() != dtype || destination.shape() != shape) {
    ThrowInvalid("output ", name, " is ", dtype, shape, ", but its tensor is ",
                 destination.dtype(), destination.shape());
  }
  const Storage* storage = destination.storage();
  if (storage != nullptr && !storage->writable())
    ThrowInvalid("the tensor for output ", name, " cannot be written");
  if (!destination.footprint().dense && MayOverlapItself(destination))
    ThrowInvalid("the elements of the tensor for output ", name, " overlap");
  if (destination.device() != device &&
      (IsGpu(destination.device()) || !destination.footprint().dense)) {
    ThrowInvalid("output ", name, " is on ", device,
                 ", so its tensor must be there, or row-major on the host");
  }
}

void RequireRoomFor(const std::vector<Port>& ports,
                    const std::vector<Tensor::Shape>& shapes,
                    Span<const Tensor*> destinations) {
  if (destinations.size() != ports.size())
    ThrowInvalid("the graph has ", ports.size(), " outputs, not ",
                 destinations.size());
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i] == nullptr) continue;
    const Port& port = ports[i];
    RequireRoomFor(port.name.c_str(), shapes[i], port.dtype, port.device,
                   *destinations[i]);
    for (std::size_t j = 0; j < i; ++j) {
      if (destinations[j] != nullptr &&
          MayOverlap(*destinations[i], *destinations[j]))
        ThrowInvalid("the tensors for outputs ", ports[j].name, " and ",
                     port.name, " overlap");
    }
  }
}

void Deliver(const Handle& handle, const Tensor& output,
             const Tensor& destination) {
  const auto is_plain = [](const Tensor& tensor) {
    return !IsGpu(tensor.device()) && !tensor.opaque() &&
           tensor.footprint().dense && tensor.numel() > 0;
  };
  if (is_plain(output) && is_plain(destination) && !FindCallRecorder(handle)) {
    // Preparing a call would cost more than copying a small result.
    std::memmove(const_cast<void*>(destination.data()), output.data(),
                 output.footprint().bytes());
  } else if (output.device() != destination.device() &&
             !output.footprint().dense) {
    // Only row-major tensors cross between devices.
    Deliver(handle, Snapshot(handle, output, output.device()), destination);
  } else {
    functional::Copy(handle, {}, output, false, destination);
  }
}

OwnedTensor CopyOf(const Handle& handle, const Tensor& tensor) {
  OwnedTensor copy = Empty(handle, Tensor::Shape(tensor.shape()),
                           tensor.dtype(), tensor.device());
  Deliver(handle, tensor, copy);
  return copy;
}

}  // namespace infini::ops::graph
