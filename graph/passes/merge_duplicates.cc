// Common subexpression elimination (CSE): drops a call that repeats an earlier
// one on the same, unchanged inputs.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <unordered_set>

#include "graph/ir/traits.h"
#include "graph/passes/edit.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

// Unlike ==, this tells 0.0 from -0.0.
bool IsSameAttribute(const Attribute& a, const Attribute& b) {
  const auto sign = [](const Attribute& attribute) {
    if (const auto* scalar = std::get_if<Scalar>(&attribute))
      return std::signbit(scalar->ToDouble());
    const auto* number = std::get_if<double>(&attribute);
    return number != nullptr && std::signbit(*number);
  };
  return a == b && sign(a) == sign(b);
}

// A node, and how often its inputs' buffers had been written before it. The
// count only grows, so one sum stands for them all.
struct Value {
  const Node* node;
  std::size_t writes;

  bool operator==(const Value& other) const {
    const auto is_same_access = [](const Access& a, const Access& b) {
      return a.slot == b.slot &&
             std::equal_to<Tensor>()(a.view.layout, b.view.layout) &&
             (!Reads(a.role) || (a.view.buffer == b.view.buffer &&
                                 a.view.offset() == b.view.offset()));
    };
    return node->op == other.node->op && writes == other.writes &&
           std::ranges::equal(node->accesses, other.node->accesses,
                              is_same_access) &&
           std::ranges::equal(node->attributes, other.node->attributes,
                              IsSameAttribute);
  }
};

struct HashValue {
  std::size_t operator()(const Value& value) const {
    std::size_t hash = value.node->op->index;
    const auto mix = [&hash](std::size_t word) {
      hash = (std::rotl(hash, 29) ^ word) * 0x9e3779b97f4a7c15;
    };
    mix(value.writes);
    for (const Access& access : value.node->accesses) {
      mix(std::hash<Tensor>()(access.view.layout));
      if (!Reads(access.role)) continue;
      mix(access.view.buffer);
      mix(access.view.offset());
    }
    for (const Attribute& attribute : value.node->attributes) {
      if (const auto* scalar = std::get_if<Scalar>(&attribute))
        mix(std::bit_cast<std::uint64_t>(scalar->ToDouble()));
      if (const auto* number = std::get_if<double>(&attribute))
        mix(std::bit_cast<std::uint64_t>(*number));
    }
    return hash;
  }
};

}  // namespace

Program MergeDuplicates(Program program, Remarks& remarks) {
  const std::vector<Usage> usage = UsageOf(program);
  std::vector<BufferId> replacements(program.buffers.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  std::vector<std::size_t> writes(program.buffers.size());
  std::unordered_set<Value, HashValue> known(program.nodes.size());
  std::vector<bool> dropped(program.nodes.size());
  for (std::size_t i = 0; i < program.nodes.size(); ++i) {
    Node& node = program.nodes[i];
    Value value{&node, 0};
    for (Access& access : node.accesses) {
      access.view.MoveTo(replacements[access.view.buffer]);
      if (Reads(access.role)) value.writes += writes[access.view.buffer];
    }
    for (const Access& access : node.accesses)
      writes[access.view.buffer] += Writes(access.role);
    if (!OnlyDefinesValues(program, usage, node)) continue;
    const Node& first = *known.insert(value).first->node;
    if (&first == &node) continue;
    remarks.Add(node, "dropped ", node.op->name,
                ": it repeats an earlier call");
    dropped[i] = true;
    for (std::size_t j = 0; j < node.accesses.size(); ++j) {
      if (!Writes(node.accesses[j].role)) continue;
      const BufferId copy = node.accesses[j].view.buffer;
      const BufferId original = first.accesses[j].view.buffer;
      replacements[copy] = original;
      program.buffers[original].alignment = std::max(
          program.buffers[original].alignment, program.buffers[copy].alignment);
    }
  }
  DropNodes(program, dropped);
  return program;
}

}  // namespace infini::ops::graph
