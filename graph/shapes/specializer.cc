#include "graph/shapes/specializer.h"

#include <algorithm>
#include <utility>

#include "eager/core/shapes.h"
#include "eager/core/throw.h"
#include "graph/ir/traits.h"
#include "graph/shapes/guards.h"

namespace infini::ops::graph {
namespace {

Tensor RowMajor(const Tensor& like, Tensor::ShapeView shape) {
  Tensor layout(nullptr, shape, like.dtype(), like.device());
  if (layout.footprint().overflows)
    ThrowInvalid("the size of shape ", shape, " overflows");
  return layout;
}

void RequireWritesApart(const Node& node) {
  for (const Access& a : node.accesses) {
    if (!Writes(a.role)) continue;
    for (const Access* b = node.accesses.data(); b != &a; ++b) {
      if (Writes(b->role) && b->view.buffer == a.view.buffer &&
          MayOverlap(b->view.layout, a.view.layout)) {
        ThrowInvalid(ParameterOf(node, *b).name, " and ",
                     ParameterOf(node, a).name,
                     " would both be written, but overlap");
      }
    }
  }
}

// A view may have been taken before its buffer's size was inferred.
void RequireViewsWithinBuffers(const Program& program) {
  const auto require = [&](const View& view) {
    if (!view.LiesWithin(program.buffers[view.buffer].bytes)) {
      ThrowInvalid("a view of shape ", view.layout.shape(),
                   " would reach outside its tensor at these sizes");
    }
  };
  for (const Node& node : program.nodes) {
    for (const Access& access : node.accesses) require(access.view);
  }
  std::ranges::for_each(program.results, require);
}

void MarkBuffersThatFollowExtents(const Recording& recording,
                                  std::vector<Buffer>& buffers) {
  const auto varies = [](const std::vector<Extent>& extents) {
    return !std::ranges::all_of(extents, &Extent::is_fixed);
  };
  for (const Allocation& allocation : recording.shape_env.allocations)
    buffers[allocation.view.buffer].follows_extent = varies(allocation.shape);
  std::vector<bool> derived;
  const auto is_cut_to_size = [&](const View& view) {
    return view.derivation != View::kNotDerived && derived[view.derivation];
  };
  for (const Derivation& step : recording.shape_env.derivations)
    derived.push_back(varies(step.arguments) || is_cut_to_size(step.source));
  for (const Node& node : recording.program.nodes) {
    const bool follows =
        !node.symbolic.empty() ||
        std::ranges::any_of(node.accesses, [&](const Access& access) {
          return buffers[access.view.buffer].follows_extent ||
                 is_cut_to_size(access.view);
        });
    for (const Access& access : node.accesses) {
      if (Writes(access.role))
        buffers[access.view.buffer].follows_extent |= follows;
    }
  }
}

}  // namespace

Specializer::Specializer(const Recording& recording, Sizes sizes)
    : recording_(recording),
      shape_env_(recording.shape_env),
      sizes_(std::move(sizes)) {
  for (const NamedExtent& extent : shape_env_.extents)
    sizes_.try_emplace(extent.name, extent.example);
}

std::string Specializer::DescribeSizes() const {
  std::string text = "with";
  for (const auto& [name, size] : sizes_)
    text += ToText(text == "with" ? " " : ", ", name, " = ", size);
  return text;
}

Extent Specializer::ValueOf(const Atom& leaf) {
  return static_cast<std::int64_t>(
      leaf.kind == Atom::Kind::kName
          ? sizes_.at(leaf.name)
          : Specialize(shape_env_.measured[leaf.index])
                .layout.shape()[leaf.axis]);
}

std::int64_t Specializer::Evaluate(const Extent& extent) {
  return Substitute(extent, values_).example();
}

Dims Specializer::EvaluateAll(const std::vector<Extent>& extents) {
  Dims values;
  for (const Extent& extent : extents) values.push_back(Evaluate(extent));
  return values;
}

const Specializer::Whole* Specializer::WholeOf(BufferId buffer) {
  for (std::size_t i = allocations_.size(); i < shape_env_.allocations.size();
       ++i)
    allocations_[shape_env_.allocations[i].view.buffer] = i;
  if (!wholes_.contains(buffer)) {
    std::optional<Whole> whole;
    if (const auto found = allocations_.find(buffer);
        found != allocations_.end()) {
      const Allocation& allocation = shape_env_.allocations[found->second];
      const Shape shape = CheckedShape(EvaluateAll(allocation.shape));
      whole.emplace(Whole{allocation.view.layout,
                          RowMajor(allocation.view.layout, shape)});
    }
    wholes_.emplace(buffer, std::move(whole));
  }
  const std::optional<Whole>& whole = wholes_.at(buffer);
  return whole ? &*whole : nullptr;
}

View Specializer::Derive(std::size_t derivation) {
  for (const std::size_t index : shape_env_.ChainTo(derivation, derived_)) {
    const Derivation& step = shape_env_.derivations[index];
    const Dims arguments = EvaluateAll(step.arguments);
    const Tensor view =
        ApplyView(Specialize(step.source).layout, step.kind, arguments);
    // Bounds that were left out stand for the ends in one direction.
    if (step.kind == ViewKind::kSlice &&
        (arguments[3] < 0) != (step.arguments[3].example() < 0)) {
      ThrowInvalid("the step of a slice, ", step.arguments[3].ToString(),
                   ", is ", arguments[3],
                   ", but had the other sign at the examples; a step must keep "
                   "its sign at every size");
    }
    derived_.emplace(index, View(step.source.buffer, view.address(), view));
  }
  return derived_.at(derivation);
}

View Specializer::Specialize(const View& view) {
  const Whole* whole = WholeOf(view.buffer);
  bool is_unchanged =
      whole == nullptr || IsSameTensor(whole->recorded, whole->specialized);
  if (view.derivation != View::kNotDerived) {
    const Tensor& recorded =
        shape_env_.derivations[view.derivation].result.layout;
    View derived = Derive(view.derivation);
    if (IsSameTensor(view.layout, recorded)) return derived;
    is_unchanged &= IsSameTensor(derived.layout, recorded);
  } else if (whole != nullptr && IsSameTensor(view.layout, whole->recorded)) {
    return {view.buffer, 0, whole->specialized};
  }
  if (!is_unchanged) {
    ThrowInvalid(
        "a tensor of shape ", view.layout.shape(),
        " views one whose size varies, but that view was not recorded; take "
        "it with the capturing handle");
  }
  return {view.buffer, view.offset(), view.layout};
}

Node Specializer::SpecializeViews(const Node& recorded) {
  Node node{recorded.op, recorded.attributes, {}, recorded.call};
  node.accesses.reserve(recorded.accesses.size());
  for (const Access& access : recorded.accesses)
    node.accesses.push_back(
        {Specialize(access.view), access.slot, access.role});
  for (const SymbolicArgument& argument : recorded.symbolic)
    SetNumber(node, argument, Substitute(argument.value, values_).example());
  return node;
}

Node Specializer::Specialize(const Node& recorded) {
  return WithErrorContext(recorded.op->name, [&] {
    std::vector<const Access*> open;
    for (const Access& access : recorded.accesses) {
      const bool is_new = !wholes_.contains(access.view.buffer);
      if (WholeOf(access.view.buffer) == nullptr && is_new &&
          DefinesShape(recording_, access))
        open.push_back(&access);
    }
    if (!open.empty()) InferResults(recorded, open);
    Node node = SpecializeViews(recorded);
    CheckNode(node, Results());
    RequireWritesApart(node);
    return node;
  });
}

void Specializer::InferResults(const Node& recorded,
                               const std::vector<const Access*>& open) {
  const Node node = SpecializeViews(recorded);
  const auto settle = [&](const Access& result, Tensor::ShapeView shape) {
    const Tensor& old = result.view.layout;
    wholes_[result.view.buffer].emplace(Whole{old, RowMajor(old, shape)});
  };
  // A copy would take any result that its source broadcasts to.
  if (IsMove(node) &&
      recorded.accesses[0].view.layout.shape() == open[0]->view.layout.shape())
    return settle(*open[0], node.accesses[0].view.layout.shape());

  std::vector<ResultLayout> layouts;
  CheckNode(node, Results(&layouts, Results::kAlsoOfOtherShape));
  for (const ResultLayout& layout : layouts) {
    for (const Access* result : open) {
      if (result->slot == layout.parameter + 1) settle(*result, layout.shape);
    }
  }
}

void Specializer::CheckAssumption(const Assumption& assumption) {
  const View view = Specialize(assumption.view);
  if (std::cmp_not_equal(view.layout.shape()[assumption.axis],
                         Evaluate(assumption.size))) {
    ThrowInvalid("a tensor has shape ", view.layout.shape(), ", but its axis ",
                 assumption.axis, " was read as ", assumption.size.ToString(),
                 " during the capture");
  }
}

// A call that is given a wrong size fails in terms that its author never used.
Node Specializer::SpecializeOrBlameAssumption(const Node& recorded) {
  try {
    return Specialize(recorded);
  } catch (const Error&) {
    for (const Assumption& assumption : shape_env_.assumptions) {
      const BufferId id = assumption.view.buffer;
      // The size of a later call's result, or of this one's, is not known yet.
      const bool is_known =
          recording_.program.buffers[id].kind != Buffer::Kind::kTemporary ||
          allocations_.contains(id) ||
          (wholes_.contains(id) &&
           std::ranges::none_of(recorded.accesses, [id](const Access& access) {
             return access.role == Role::kResult && access.view.buffer == id;
           }));
      if (is_known) CheckAssumption(assumption);
    }
    throw;
  }
}

Recording Specializer::SpecializeAll() {
  // Not in nested braces: if a later member throws, GCC 12 destroys those
  // twice.
  Recording specialized;
  Program& program = specialized.program;
  program.device = recording_.program.device;
  program.buffers = recording_.program.buffers;
  specialized.bindings = recording_.bindings;
  const auto make_ours = [&](BufferId id, Buffer::Kind kind) {
    program.buffers[id].kind = kind;
    specialized.bindings[id] = {};
  };
  // The rest relies on the ranges. A measured axis is known only after it.
  const std::vector<SizeGuard> guards = GuardsOf(shape_env_);
  RequireGuards(guards, sizes_);
  WithErrorContext(DescribeSizes().c_str(), [&] {
    program.nodes.reserve(recording_.program.nodes.size());
    for (const Node& node : recording_.program.nodes)
      program.nodes.push_back(SpecializeOrBlameAssumption(node));
    for (const Assumption& assumption : shape_env_.assumptions)
      CheckAssumption(assumption);
    for (const SizeGuard& guard : guards) {
      if (!Substitute(guard, values_).HoldsAtExample()) {
        ThrowInvalid("this graph needs ", guard.ToString(),
                     ", where ? is the size of a tensor within it");
      }
    }
    for (const NamedView& input : shape_env_.inputs) {
      program.parameters.push_back(Specialize(input.view));
      make_ours(input.view.buffer, Buffer::Kind::kParameter);
    }
    for (const NamedView& state : shape_env_.states) {
      if (!shape_env_.IsSized(state)) continue;
      program.parameters.push_back(Specialize(state.view));
      make_ours(state.view.buffer, Buffer::Kind::kParameter);
      if (state.contents) specialized.bindings[state.contents->buffer] = {};
    }
    for (const NamedView& output : shape_env_.outputs) {
      program.results.push_back(Specialize(output.view));
      const BufferId id = output.view.buffer;
      if (output.replaces_memory ||
          program.buffers[id].kind == Buffer::Kind::kTemporary)
        make_ours(id, Buffer::Kind::kResult);
    }
  });
  for (const auto& [id, whole] : wholes_) {
    if (whole)
      program.buffers[id].bytes = whole->specialized.footprint().bytes();
  }
  RequireViewsWithinBuffers(program);
  MarkBuffersThatFollowExtents(recording_, program.buffers);
  return specialized;
}

}  // namespace infini::ops::graph
