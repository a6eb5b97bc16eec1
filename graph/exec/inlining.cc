#include "graph/exec/inlining.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "eager/core/throw.h"
#include "graph/capture/placeholders.h"
#include "graph/exec/outputs.h"
#include "graph/shapes/guards.h"
#include "graph/shapes/padding_check.h"
#include "infini/functional_ops.h"

namespace infini::ops::graph {
namespace {

// Takes a recording's views and makes its calls again, in another capture.
class Inliner {
 public:
  Inliner(Recorder& outer, const Handle& handle, const Recording& inner,
          const Sizes& sizes)
      : outer_(outer),
        handle_(handle),
        inner_(inner),
        shape_env_(inner.shape_env),
        specialized_(inner, sizes) {}

  // `tensor` is row-major, or has the strides that were recorded.
  void Bind(const View& port, const Tensor& tensor, const Extents& shape) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string* name = AsName(shape[axis]);
      if (name != nullptr && !extents_.contains(*name)) {
        extents_.emplace(*name, outer_.Measure(tensor, axis));
      } else {
        outer_.Assume(tensor, axis, Translate(shape[axis]));
      }
    }
    roots_.emplace(port.buffer, Root{port, OwnedTensor(tensor)});
  }

  void RecordCalls() {
    std::vector<SizeGuard> guards = GuardsOf(shape_env_);
    const auto late =
        std::ranges::stable_partition(guards, [](const SizeGuard& guard) {
          return !HasMeasuredAxis(guard.difference());
        });
    const auto require = [&](const SizeGuard& guard) {
      outer_.Require(Substitute(guard, values_));
    };
    std::for_each(guards.begin(), late.begin(), require);
    auto choice = shape_env_.choices.begin();
    const auto note_choices = [&](std::size_t call) {
      for (; choice != shape_env_.choices.end() && choice->call <= call;
           ++choice)
        outer_.NoteViewOrCopy(Locate(choice->source), Locate(choice->result));
    };
    for (const Node& node : inner_.program.nodes) {
      note_choices(node.call);
      std::vector<SymbolicArgument> symbolic = node.symbolic;
      for (SymbolicArgument& argument : symbolic)
        argument.value = Substitute(argument.value, values_);
      const NodeArguments arguments(
          node, [&](const View& view) { return Locate(view); });
      outer_.Invoke(handle_, Config(), *node.op, arguments.get(), symbolic);
    }
    note_choices(SIZE_MAX);
    std::ranges::for_each(late, require);
    for (const auto& [view, axis, size] : shape_env_.assumptions)
      outer_.Assume(Locate(view), axis, Translate(size));
  }

  // The outer graph must also refuse the sizes that an earlier case takes.
  void RequireFailure(const SizeGuard& guard) {
    using enum SizeGuard::Relation;
    const SizeGuard::Relation opposite = guard.relation() == kEqual ? kNotEqual
                                         : guard.relation() == kNotEqual
                                             ? kEqual
                                             : kLess;
    outer_.Require({Translate(guard.difference()), opposite, 0});
  }

  // What it returns lives as long as this object.
  Tensor Locate(const View& view) {
    if (view.derivation == View::kNotDerived) return LocateInRoot(view);
    const View& recorded = shape_env_.derivations[view.derivation].result;
    return Within(Derive(view.derivation), recorded, view);
  }

 private:
  struct Root {
    View recorded;
    OwnedTensor tensor;
  };

  // `view`, given that `recorded` has become `tensor`. The Specializer has
  // checked that it is that one, or else keeps its layout.
  static Tensor Within(const Tensor& tensor, const View& recorded,
                       const View& view) {
    if (IsSameTensor(view.layout, recorded.layout)) return tensor;
    return view.At(tensor.address() - recorded.offset(), tensor.storage());
  }

  Extent Translate(const Extent& extent) { return Substitute(extent, values_); }

  Extents TranslateAll(const Extents& extents) {
    Extents translated;
    for (const Extent& extent : extents)
      translated.push_back(Translate(extent));
    return translated;
  }

  Root NewTemporary(const View& view) {
    if (const Allocation* stated = shape_env_.FindAllocation(view.buffer)) {
      const Tensor& layout = stated->view.layout;
      return {stated->view,
              outer_.NewTemporary(TranslateAll(stated->shape), layout.dtype(),
                                  layout.device())};
    }
    const Buffer& buffer = inner_.program.buffers[view.buffer];
    if (view.layout.footprint().dense && view.range().size() == buffer.bytes)
      return {view, outer_.NewTemporary(
                        specialized_.specializer.Specialize(view).layout)};
    const Tensor bytes(nullptr, {buffer.bytes}, DataType::kUInt8,
                       buffer.device);
    return {View(view.buffer, 0, bytes), outer_.NewTemporary(bytes)};
  }

  Tensor LocateInRoot(const View& view) {
    if (!roots_.contains(view.buffer)) {
      const Buffer::Kind kind = specialized_.program.buffers[view.buffer].kind;
      if (kind == Buffer::Kind::kBorrowed || kind == Buffer::Kind::kConstant)
        return inner_.bindings[view.buffer].Locate(view);
      roots_.emplace(view.buffer, NewTemporary(view));
    }
    const Root& root = roots_.at(view.buffer);
    return Within(root.tensor, root.recorded, view);
  }

  const Tensor& Derive(std::size_t derivation) {
    for (const std::size_t index : shape_env_.ChainTo(derivation, derived_)) {
      const Derivation& step = shape_env_.derivations[index];
      derived_.emplace(index, outer_.TakeView(Locate(step.source), step.kind,
                                              TranslateAll(step.arguments)));
    }
    return derived_.at(derivation);
  }

  Recorder& outer_;
  const Handle& handle_;
  const Recording& inner_;
  const ShapeEnv& shape_env_;
  Specialized specialized_;
  std::map<std::string, Extent> extents_;
  const LeafValues values_ = [this](const Atom& leaf) {
    return leaf.kind == Atom::Kind::kName
               ? extents_.at(leaf.name)
               : outer_.Measure(Locate(shape_env_.measured[leaf.index]),
                                leaf.axis);
  };
  std::unordered_map<BufferId, Root> roots_;
  std::unordered_map<std::size_t, OwnedTensor> derived_;
};

// Views in a capture have storages of their own, which would hide an overlap.
bool ClashesInCapture(const Interface& interface, const Case& chosen,
                      RunTensors tensors, std::size_t argument) {
  std::vector<Tensor> roots;
  std::vector<const Tensor*> pointers;
  roots.reserve(tensors.arguments.size());
  for (const Tensor* tensor : tensors.arguments)
    pointers.push_back(&roots.emplace_back(Underlying(*tensor)));
  tensors.arguments = pointers;
  return ClashesWithWrites(interface, chosen, tensors, argument);
}

}  // namespace

std::vector<OwnedTensor> RecordRun(Recorder& outer, const Handle& handle,
                                   const Interface& interface, const Fit& fit,
                                   const RunTensors& tensors) {
  const Case& chosen = interface.cases[fit.case_index];
  const ShapeEnv& shape_env = chosen.recording.shape_env;
  Inliner inliner(outer, handle, chosen.recording, fit.sizes);
  std::vector<std::pair<OwnedTensor, const Tensor*>> written_copies;
  for (std::size_t i = 0; i < interface.inputs.size(); ++i) {
    const Port& port = interface.inputs[i];
    const Tensor& given = *tensors.arguments[i];
    const View& recorded = shape_env.inputs[i].view;
    if (given.device() != port.device) {
      ThrowInvalid(port.name, " is on ", given.device(),
                   ", but within a capture it must be on ", port.device);
    }
    if (!recorded.layout.footprint().dense) {
      RequireSameLayout(port.name.c_str(), given, recorded.layout);
    } else if (!given.footprint().dense ||
               (given.storage() && given.storage()->constant())) {
      if (ClashesInCapture(interface, chosen, tensors, i)) {
        ThrowInvalid(port.name,
                     " must be made row-major, but overlaps memory that the "
                     "graph writes; pass a copy of it");
      }
      const OwnedTensor copy = CopyOf(handle, given);
      inliner.Bind(recorded, copy, chosen.input_shapes[i]);
      if (port.written) written_copies.emplace_back(copy, &given);
      continue;
    }
    inliner.Bind(recorded, given, chosen.input_shapes[i]);
  }
  std::size_t next = interface.inputs.size();
  for (std::size_t i = 0; i < interface.states.size(); ++i) {
    const Tensor* fixed = tensors.fixed_states[i];
    inliner.Bind(shape_env.states[i].view,
                 fixed != nullptr ? *fixed : *tensors.arguments[next++],
                 chosen.state_shapes[i]);
  }

  for (std::size_t i = 0; i < fit.case_index; ++i)
    inliner.RequireFailure(
        *FindFailedGuard(interface.cases[i].guards, fit.sizes));
  inliner.RecordCalls();
  for (const auto& [copy, given] : written_copies)
    functional::Copy(handle, {}, copy, false, *given);
  std::vector<OwnedTensor> outputs;
  for (const NamedView& output : shape_env.outputs) {
    const Tensor tensor = inliner.Locate(output.view);
    const bool is_new =
        output.replaces_memory ||
        chosen.recording.program.buffers[output.view.buffer].kind ==
            Buffer::Kind::kTemporary;
    outputs.push_back(is_new && PlaceholderOf(Underlying(tensor)) != nullptr
                          ? OwnedTensor(tensor)
                          : CopyOf(handle, tensor));
  }
  return outputs;
}

}  // namespace infini::ops::graph
