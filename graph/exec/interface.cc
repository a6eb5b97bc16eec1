#include "graph/exec/interface.h"

#include <algorithm>
#include <bit>
#include <exception>
#include <limits>
#include <memory>
#include <set>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/shapes/guards.h"
#include "graph/shapes/padding_check.h"

namespace infini::ops::graph {
namespace {

constexpr std::size_t kMaxTensorSize =
    std::numeric_limits<std::int64_t>::max() / 2;

std::vector<Port> PortsOf(const Recording& recording,
                          const std::vector<NamedView>& views,
                          const std::vector<Extents>& shapes) {
  std::vector<Port> ports;
  for (const NamedView& named : views) {
    const Tensor& layout = named.view.layout;
    Port port{
        named.name,      layout.dtype(),
        layout.device(), {},
        named.filler,    recording.program.buffers[named.view.buffer].written};
    for (const Extent& size : shapes[ports.size()]) {
      const std::string* name = AsName(size);
      port.axes.push_back({name != nullptr   ? *name
                           : size.is_fixed() ? ""
                                             : "?",
                           static_cast<std::size_t>(size.example()),
                           size.ToString()});
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

// An output's axis on which `other` disagrees has no one formula.
void ForgetDifferences(const Case& first, const Case& other,
                       std::vector<Port>& outputs) {
  const LeafValues in_other = [&](const Atom& leaf) -> Extent {
    const NamedExtent& extent =
        *other.recording.shape_env.FindExtent(leaf.name);
    return extent.range.min == extent.range.max ? extent.range.min
                                                : extent.AsExtent();
  };
  const auto text = [&](const Extent& size) {
    return HasMeasuredAxis(size) ? "?" : Substitute(size, in_other).ToString();
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (std::size_t j = 0; j < outputs[i].axes.size(); ++j) {
      bool is_same = false;
      try {
        is_same =
            text(first.output_shapes[i][j]) == text(other.output_shapes[i][j]);
      } catch (const Error&) {
        is_same = false;  // The first formula divides by 0 there.
      }
      if (!is_same)
        outputs[i].axes[j].extent = outputs[i].axes[j].expression = "?";
    }
  }
}

bool HasExtent(const Port& port, std::string_view extent) {
  return std::ranges::count(port.axes, extent, &Port::Axis::extent) > 0;
}

bool Mentions(const Extent& size, std::string_view extent) {
  bool found = false;
  ForEachLeaf(size, [&](const Atom& leaf) { found |= leaf.name == extent; });
  return found;
}

// The case at a second size of `extent`. Null if its guards allow none nearby.
std::unique_ptr<Specialized> SpecializeNearby(const Case& of, Sizes sizes,
                                              const NamedExtent& extent) {
  const std::size_t example = extent.example;
  std::exception_ptr first_error;
  for (const std::size_t other :
       {extent.AnotherSize(), 2 * example, example - 1, example / 2}) {
    sizes[extent.name] = other;
    if (other == 0 || other == example || FindFailedGuard(of.guards, sizes))
      continue;
    try {
      return std::make_unique<Specialized>(of.recording, sizes);
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  return nullptr;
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

// Tells early of most obstacles. A Fitter checks each real size again.
std::string FindObstacleToBatching(const Interface& interface) {
  const std::string& batch = interface.batch_extent;
  if (batch.empty()) return "its inputs do not share a named extent on axis 0";
  for (const Port& state : interface.states) {
    if (HasExtent(state, batch))
      return ToText("the state '", state.name, "' has the batch as an axis");
  }
  const Case& first = interface.cases[0];
  const NamedExtent& extent = *first.recording.shape_env.FindExtent(batch);
  Specialized example(first.recording, interface.captured);
  const auto other = SpecializeNearby(first, interface.captured, extent);
  if (other == nullptr) return "its guards allow the batch no other size";
  const bool grows = extent.example < other->sizes.at(batch);
  return CheckPadding(first.recording, {batch, true}, grows ? example : *other,
                      grows ? *other : example)
      .obstacle;
}

[[noreturn]] void ThrowMisfit(const Port& port, const Tensor& tensor) {
  ThrowInvalid(port.name, " is ", tensor.dtype(), " ", tensor.shape(), " on ",
               tensor.device(), ", but must be ", port.dtype, " ",
               ShapeText(port), " on ", port.device);
}

}  // namespace

std::string ShapeText(const Port& port) {
  std::vector<std::string_view> axes;
  axes.reserve(port.axes.size());
  for (const Port::Axis& axis : port.axes) axes.emplace_back(axis.expression);
  return ToText(Span<std::string_view>(axes));
}

Interface::Interface(const Recording& recording, const RunnerOptions& options)
    : buckets(options.buckets) {
  for (const Recording* each : recording.Cases()) cases.emplace_back(*each);
  const ShapeEnv& shape_env = recording.shape_env;
  inputs = PortsOf(recording, shape_env.inputs, cases[0].input_shapes);
  outputs = PortsOf(recording, shape_env.outputs, cases[0].output_shapes);
  for (std::size_t i = 1; i < cases.size(); ++i)
    ForgetDifferences(cases[0], cases[i], outputs);
  states = PortsOf(recording, shape_env.states, cases[0].state_shapes);
  for (const NamedExtent& extent : shape_env.extents) {
    captured[extent.name] = extent.example;
    if (extent.buckets) buckets.try_emplace(extent.name, *extent.buckets);
  }
  for (const auto& [extent, size] : captured) extents.push_back(extent);

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const Case& each : cases) {
      const BufferId id = each.recording.shape_env.inputs[i].view.buffer;
      inputs[i].written |= each.recording.program.buffers[id].written;
    }
    AddArgument(inputs[i]);
  }
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (shape_env.IsSized(shape_env.states[i])) AddArgument(states[i]);
  }
  for (const NamedExtent& extent : shape_env.extents) {
    if (std::ranges::none_of(arguments, [&](const Argument& argument) {
          return HasExtent(*argument.port, extent.name);
        })) {
      ThrowInvalid("no input has the extent '", extent.name,
                   "', so a run could not tell its size; use it in the shape "
                   "of an input");
    }
    // With a second example, the capture has checked this already.
    if (!extent.other_example) SpecializeNearby(cases[0], captured, extent);
  }
  DescribeGuards();

  batch_extent = FindBatchExtent(inputs, captured);
  obstacle_to_batching = FindObstacleToBatching(*this);
  if (obstacle_to_batching.empty()) buckets.try_emplace(batch_extent);
  ValidateBuckets();
}

void Interface::AddArgument(const Port& port) {
  Argument& argument = arguments.emplace_back(Argument{&port});
  for (const Port::Axis& axis : port.axes) {
    const auto named = std::ranges::find(extents, axis.extent);
    if (named == extents.end() && !axis.extent.empty()) {
      ThrowInvalid("'", port.name, "' has shape ", ShapeText(port),
                   ", but each axis must be a fixed size or one named extent");
    }
    argument.extents.push_back(named != extents.end() ? named - extents.begin()
                                                      : kFixed);
  }
}

// What all cases need is listed one by one, and the rest as alternatives.
void Interface::DescribeGuards() {
  const auto is_common = [&](const std::string& text) {
    return std::ranges::all_of(cases, [&](const Case& each) {
      return std::ranges::count(each.needs, text, &SizeGuard::ToString) > 0;
    });
  };
  std::vector<std::pair<std::string, Extents>> lines;
  std::pair<std::string, Extents> choice;
  bool is_choice = true;
  for (const Case& each : cases) {
    std::string own;
    for (const SizeGuard& need : each.needs) {
      const std::string text = need.ToString();
      if (!is_common(text)) {
        own += (own.empty() ? "" : " and ") + text;
        choice.second.push_back(need.difference());
      } else if (&each == cases.data()) {
        lines.emplace_back(text, Extents{need.difference()});
      }
    }
    is_choice &= !own.empty();
    choice.first += (choice.first.empty() ? "" : ", or ") + own;
  }
  if (is_choice) lines.push_back(choice);

  for (const auto& line : lines) {
    guards.push_back(line.first);
    const auto is_named = [&](const Port::Axis& axis) {
      return !axis.extent.empty() &&
             std::ranges::any_of(line.second, [&](const Extent& size) {
               return Mentions(size, axis.extent);
             });
    };
    for (std::vector<Port>* ports : {&inputs, &states}) {
      for (Port& port : *ports) {
        if (std::ranges::any_of(port.axes, is_named))
          port.guards.push_back(line.first);
      }
    }
  }
}

void Interface::ValidateBuckets() {
  for (auto& [extent, sizes] : buckets) {
    const std::string context = ToText("cannot pad '", extent, "': ");
    if (!captured.contains(extent))
      ThrowInvalid(context, "there is no such extent; the extents are ",
                   Span<std::string>(extents));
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
    for (const Port& state : states) {
      if (HasExtent(state, extent))
        ThrowInvalid(context, "it is an axis of the state '", state.name, "'");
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
  // Padding is less than a third, and there are two buckets to each doubling.
  const std::size_t power = std::bit_ceil(size);
  const std::size_t usual = size <= power / 4 * 3 ? power / 4 * 3 : power;
  const auto next = std::ranges::lower_bound(listed->second, size);
  const std::size_t bucket = next != listed->second.end() ? *next : usual;

  const ExtentRange& range =
      cases[0].recording.shape_env.FindExtent(extent)->range;
  const auto step = static_cast<std::size_t>(range.multiple_of);
  const std::size_t largest = static_cast<std::size_t>(range.max) / step * step;
  return std::max(size, std::min((bucket + step - 1) / step * step, largest));
}

SizeList Interface::Measure(Span<const Tensor*> tensors) const {
  SizeList sizes(extents.size(), kFixed);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Port& port = *arguments[i].port;
    const Tensor& tensor = *tensors[i];
    const bool is_upload =
        !IsGpu(tensor.device()) && !port.written && i < inputs.size();
    if (tensor.dtype() != port.dtype || tensor.ndim() != port.axes.size() ||
        (tensor.device() != port.device && !is_upload))
      ThrowMisfit(port, tensor);
    for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
      const std::size_t extent = arguments[i].extents[axis];
      const std::size_t size = tensor.shape()[axis];
      if (extent == kFixed) {
        if (size != port.axes[axis].size) ThrowMisfit(port, tensor);
      } else if (sizes[extent] == kFixed) {
        sizes[extent] = size;
      } else if (sizes[extent] != size) {
        ThrowInvalid(
            port.name, " has shape ", tensor.shape(), ", but ", extents[extent],
            " is already ", sizes[extent], " on an earlier axis or input",
            i < inputs.size() ? ""
                              : "; bind a tensor of that size to the state");
      }
    }
  }
  return sizes;
}

SizeList Interface::Complete(const Sizes& sizes, bool partial) const {
  for (const auto& [extent, size] : sizes) {
    if (!captured.contains(extent))
      ThrowInvalid("the graph has no extent '", extent, "'; the extents are ",
                   Span<std::string>(extents));
    if (size > kMaxTensorSize)
      ThrowInvalid("the size of '", extent, "' is too large: ", size,
                   ", where the limit is ", kMaxTensorSize);
  }
  SizeList all;
  for (const auto& [extent, size] : captured) {
    if (!sizes.contains(extent) && !partial)
      ThrowInvalid("the size of '", extent,
                   "' is missing; give one for each of ",
                   Span<std::string>(extents));
    all.push_back(sizes.contains(extent) ? sizes.at(extent) : size);
  }
  return all;
}

std::size_t Interface::ChooseCase(const Sizes& sizes) const {
  std::vector<const SizeGuard*> failed;
  for (const Case& each : cases) {
    if (failed.emplace_back(FindFailedGuard(each.guards, sizes)) == nullptr)
      return failed.size() - 1;
  }
  ThrowInvalid(DescribeFailure(failed, sizes));
}

bool Interface::FollowsBatch(std::size_t output, std::size_t axis) const {
  return Mentions(cases[0].output_shapes[output][axis], batch_extent);
}

}  // namespace infini::ops::graph
