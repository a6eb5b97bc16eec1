#include "graph/exec/interface.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <exception>
#include <limits>

#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/ir/names.h"
#include "graph/shapes/padding_check.h"

namespace infini::ops::graph {
namespace {

constexpr std::size_t kMaxTensorSize =
    std::numeric_limits<std::int64_t>::max() / 2;

std::vector<Port> PortsOf(const Recording& recording,
                          const std::vector<NamedView>& views) {
  std::vector<Port> ports;
  for (const NamedView& named : views) {
    const Tensor& layout = named.view.layout;
    Port& port = ports.emplace_back(
        Port{named.name,
             layout.dtype(),
             layout.device(),
             {},
             named.filler,
             recording.program.buffers[named.view.buffer].written});
    for (std::size_t size : layout.shape()) port.axes.push_back({"", size});
  }
  return ports;
}

std::string ListExtents(const Sizes& sizes) {
  std::vector<std::string_view> names;
  for (const auto& [extent, size] : sizes) names.emplace_back(extent);
  return ToText(Span<std::string_view>(names));
}

bool HasExtent(const Port& port, std::string_view extent) {
  return std::ranges::count(port.axes, extent, &Port::Axis::extent) > 0;
}

// The recording at some other size of `extent`. A graph from C has no second
// example, and may not take every size.
Specialized SpecializeAtAnySize(const Recording& recording,
                                const NamedExtent& extent) {
  const std::size_t example = extent.example;
  std::exception_ptr first_error;
  for (std::size_t other : {extent.other_example.value_or(example + 1),
                            2 * example, example - 1, example / 2}) {
    try {
      if (other != 0) return {recording, {{extent.name, other}}};
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

// Names the axes that follow `extent` at its examples.
void LabelAxes(std::vector<Port>& ports, const std::vector<View>& specialized,
               const NamedExtent& extent, std::size_t size) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    for (std::size_t j = 0; j < ports[i].axes.size(); ++j) {
      Port::Axis& axis = ports[i].axes[j];
      const std::size_t now = specialized[i].layout.shape()[j];
      if (now == axis.size) continue;
      const bool is_it =
          axis.extent.empty() && axis.size == extent.example && now == size;
      axis.extent = is_it ? extent.name : "?";
    }
  }
}

std::string FindBatchExtent(const std::vector<Port>& inputs,
                            const Sizes& sizes) {
  const auto first_extent = [](const Port& port) {
    return port.axes.empty() ? std::string() : port.axes[0].extent;
  };
  std::string common = inputs.empty() ? "" : first_extent(inputs[0]);
  if (!common.empty() &&
      std::ranges::count(inputs, common, first_extent) == std::ssize(inputs))
    return common;
  return sizes.contains("batch") ? "batch" : "";
}

// What the examples show. Each real size is checked again, by a Fitter.
std::string FindObstacleToBatching(const Recording& recording,
                                   const std::string& batch) {
  const NamedExtent& extent = *recording.shape_env.FindExtent(batch);
  Specialized example(recording, {{batch, extent.example}});
  Specialized other = SpecializeAtAnySize(recording, extent);
  const bool grows = extent.example < other.sizes.at(batch);
  return CheckPadding(recording, {batch, true}, grows ? example : other,
                      grows ? other : example)
      .obstacle;
}

// Memory of the caller's cannot change its size.
void RequireOnlyOursToVary(const Recording& recording) {
  const ShapeEnv& shape_env = recording.shape_env;
  for (const Allocation& allocation : shape_env.allocations) {
    const auto is_it = [&](const NamedView& port) {
      return port.view.buffer == allocation.view.buffer;
    };
    if (recording.program.buffers[allocation.view.buffer].kind ==
            Buffer::Kind::kBorrowed &&
        std::ranges::none_of(shape_env.inputs, is_it) &&
        std::ranges::none_of(shape_env.outputs, [&](const NamedView& output) {
          return is_it(output) && output.replaces_memory;
        })) {
      ThrowInvalid("a tensor of shape ", allocation.view.layout.shape(),
                   " has a named axis, but is not an input, output or "
                   "temporary; mark it as one, so that its size can vary");
    }
  }
}

}  // namespace

Interface::Interface(const Recording& recording, const RunnerOptions& options)
    : inputs(PortsOf(recording, recording.shape_env.inputs)),
      outputs(PortsOf(recording, recording.shape_env.outputs)),
      states(PortsOf(recording, recording.shape_env.states)),
      buckets(options.buckets) {
  RequireOnlyOursToVary(recording);
  for (const NamedExtent& extent : recording.shape_env.extents) {
    captured[extent.name] = extent.example;
    if (extent.buckets) buckets.try_emplace(extent.name, *extent.buckets);
    const Specialized other = SpecializeAtAnySize(recording, extent);
    const std::size_t size = other.sizes.at(extent.name);
    LabelAxes(inputs, other.program.parameters, extent, size);
    LabelAxes(outputs, other.program.results, extent, size);
    if (std::ranges::none_of(inputs, [&](const Port& port) {
          return HasExtent(port, extent.name);
        }))
      ThrowInvalid("no input has the extent '", extent.name,
                   "', so a run could not tell its size; use it in the shape "
                   "of an input");
  }

  batch_extent = FindBatchExtent(inputs, captured);
  obstacle_to_batching =
      batch_extent.empty() ? "its inputs do not share a named extent on axis 0"
                           : FindObstacleToBatching(recording, batch_extent);
  if (obstacle_to_batching.empty()) buckets.try_emplace(batch_extent);

  for (auto& [extent, sizes] : buckets) {
    const std::string context = ToText("cannot pad '", extent, "': ");
    if (!captured.contains(extent))
      ThrowInvalid(context, "there is no such extent; the extents are ",
                   ListNames(recording.shape_env.extents));
    std::ranges::sort(sizes);
    if (!sizes.empty() && (sizes[0] == 0 || sizes.back() > kMaxTensorSize))
      ThrowInvalid(context, "the buckets are ", Span<std::size_t>(sizes),
                   ", but each must be from 1 to ", kMaxTensorSize);
    if (extent == batch_extent) {
      if (!obstacle_to_batching.empty())
        ThrowInvalid(context, obstacle_to_batching,
                     "; give it no buckets, and each size runs unpadded");
      continue;
    }
    for (const Port& input : inputs) {
      if (HasExtent(input, extent) && !input.filler)
        ThrowInvalid(context, "the input '", input.name,
                     "' has no pad value; declare one (pad= in Python, its "
                     "filler in C and C++)");
    }
  }
}

std::size_t Interface::BucketOf(std::string_view extent,
                                std::size_t size) const {
  const auto listed = buckets.find(extent);
  if (listed == buckets.end() || size == 0 || size > kMaxTensorSize)
    return size;
  const auto bucket = std::ranges::lower_bound(listed->second, size);
  if (bucket != listed->second.end()) return *bucket;
  // Padding is less than a third, and there are two buckets to each doubling.
  const std::size_t power = std::bit_ceil(size);
  return size <= power / 4 * 3 ? power / 4 * 3 : power;
}

Sizes Interface::SizesOf(Span<Tensor> tensors) const {
  if (tensors.size() != inputs.size())
    ThrowInvalid("the graph takes ", inputs.size(), " inputs, not ",
                 tensors.size());
  Sizes sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = inputs[i];
    const Tensor& tensor = tensors[i];
    ValidateTensor(port.name.c_str(), tensor);
    bool fits = tensor.dtype() == port.dtype &&
                tensor.device() == port.device &&
                tensor.ndim() == port.axes.size();
    for (std::size_t j = 0; fits && j < port.axes.size(); ++j) {
      const Port::Axis& axis = port.axes[j];
      const std::size_t size = tensor.shape()[j];
      if (axis.extent.empty()) {
        fits = size == axis.size;
      } else if (sizes.try_emplace(axis.extent, size).first->second != size) {
        ThrowInvalid(port.name, " has shape ", tensor.shape(), ", but ",
                     axis.extent, " is already ", sizes[axis.extent],
                     " on an earlier axis or input");
      }
    }
    if (fits) continue;
    std::vector<std::string> shape;
    shape.reserve(port.axes.size());
    for (const Port::Axis& axis : port.axes)
      shape.push_back(axis.extent.empty() ? ToText(axis.size) : axis.extent);
    ThrowInvalid(port.name, " is ", tensor.dtype(), " ", tensor.shape(), " on ",
                 tensor.device(), ", but must be ", port.dtype, " ",
                 Span<std::string>(shape), " on ", port.device);
  }
  return sizes;
}

Sizes Interface::Complete(const Sizes& sizes, bool partial) const {
  for (const auto& [extent, size] : sizes) {
    if (!captured.contains(extent))
      ThrowInvalid("the graph has no extent '", extent, "'; the extents are ",
                   ListExtents(captured));
    if (size > kMaxTensorSize)
      ThrowInvalid("the size of '", extent, "' is too large: ", size,
                   ", where the limit is ", kMaxTensorSize);
  }
  Sizes all = sizes;
  for (const auto& [extent, size] : captured) {
    if (all.try_emplace(extent, size).second && !partial)
      ThrowInvalid("the size of '", extent,
                   "' is missing; give one for each of ",
                   ListExtents(captured));
  }
  return all;
}

}  // namespace infini::ops::graph
