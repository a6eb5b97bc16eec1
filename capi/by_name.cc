#include "capi/by_name.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "eager/core/backend.h"
#include "eager/core/overlap.h"
#include "eager/dispatch/validate.h"
#include "infini/functional_ops.h"

namespace infini::ops::capi {

std::size_t IndexOfPort(const char* role, const std::vector<Port>& ports,
                        const char* name) {
  if (name == nullptr) ThrowInvalid("the name of an ", role, " is NULL");
  const auto port =
      std::ranges::find(ports, std::string_view(name), &Port::name);
  if (port == ports.end()) {
    std::vector<std::string_view> known;
    known.reserve(ports.size());
    for (const Port& other : ports) known.push_back(other.name);
    ThrowInvalid("there is no ", role, " named ", name, "; they are ",
                 Span<std::string_view>(known));
  }
  return port - ports.begin();
}

SmallVector<const Tensor*> MatchPorts(const char* role,
                                      const std::vector<Port>& ports,
                                      const char* const* names,
                                      const InfiniOpsTensor* tensors,
                                      std::size_t count) {
  if (count > 0 && tensors == nullptr)
    ThrowInvalid("the list of ", role, "s is NULL");
  if (names == nullptr && count > 0 && count != ports.size()) {
    ThrowInvalid(count, " ", role, "s were given without names, but there are ",
                 ports.size());
  }
  SmallVector<const Tensor*> matched(ports.size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t index =
        names != nullptr ? IndexOfPort(role, ports, names[i]) : i;
    const char* name = ports[index].name.c_str();
    if (matched[index] != nullptr)
      ThrowInvalid(role, " ", name, " is given twice");
    matched[index] = &ViewOf(name, tensors[i]);
  }
  return matched;
}

std::vector<Tensor> InputsFor(const std::vector<Port>& ports,
                              const char* const* names,
                              const InfiniOpsTensor* tensors,
                              std::size_t count) {
  std::vector<Tensor> inputs;
  inputs.reserve(ports.size());
  for (const Tensor* input :
       MatchPorts("input", ports, names, tensors, count)) {
    if (input == nullptr)
      ThrowInvalid("input ", ports[inputs.size()].name, " is missing");
    inputs.push_back(*input);
  }
  return inputs;
}

std::size_t ToSize(const char* extent, std::int64_t size) {
  if (size < 0)
    ThrowInvalid(extent, " is ", size, ", but must not be negative");
  return static_cast<std::size_t>(size);
}

Sizes ToSizes(const char* const* extents, const std::int64_t* sizes,
              std::size_t count) {
  if (count > 0) INFINI_DEREF(extents);
  if (count > 0) INFINI_DEREF(sizes);
  Sizes named;
  for (std::size_t i = 0; i < count; ++i) {
    const char* extent = &Deref("an extent", extents[i]);
    if (!named.emplace(extent, ToSize(extent, sizes[i])).second)
      ThrowInvalid("extent ", extent, " is given twice");
  }
  return named;
}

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

}  // namespace infini::ops::capi
