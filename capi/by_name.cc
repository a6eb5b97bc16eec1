#include "capi/by_name.h"

#include <algorithm>
#include <string_view>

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

}  // namespace infini::ops::capi
