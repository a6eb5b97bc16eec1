#include "graph/dependencies.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <unordered_map>

namespace infini::ops::graph {
namespace {

// A value for each byte of a buffer, kept as stretches of equal ones.
template <typename Value>
class ByteMap {
 public:
  template <typename Visitor>
  void ForEachIn(ByteRange range, const Visitor& visit) {
    if (range.empty()) return;
    const auto end = SplitAt(range.end);
    for (auto stretch = SplitAt(range.begin); stretch != end; ++stretch)
      visit(stretch->second);
  }

  void Assign(ByteRange range, const Value& value) {
    if (range.empty()) return;
    const auto end = SplitAt(range.end);
    const auto begin = SplitAt(range.begin);
    begin->second = value;
    stretches_.erase(std::next(begin), end);
  }

 private:
  auto SplitAt(std::size_t offset) {
    return stretches_
        .try_emplace(offset, std::prev(stretches_.upper_bound(offset))->second)
        .first;
  }

  std::map<std::size_t, Value> stretches_ = {{0, Value()}};
};

struct History {
  std::optional<std::size_t> writer;
  std::vector<std::size_t> readers;  // Since that write.
};

}  // namespace

std::vector<std::vector<Touch>> TouchesOf(const Program& program) {
  std::vector<std::vector<Touch>> nodes;
  for (const Node& node : program.nodes) {
    std::vector<Touch>& touches = nodes.emplace_back();
    for (const Access& access : node.accesses) {
      // Reading what is never written orders nothing.
      if (access.role == Role::kLayout ||
          !program.buffers[access.view.buffer].written)
        continue;
      touches.push_back(
          {access.view.buffer, access.view.range(), Writes(access.role)});
    }
  }
  return nodes;
}

Dependencies FindDependencies(const std::vector<std::vector<Touch>>& nodes) {
  Dependencies dependencies(nodes.size());
  std::unordered_map<std::size_t, ByteMap<History>> histories;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    std::vector<std::size_t>& earlier = dependencies[node];
    for (const Touch& touch : nodes[node]) {
      ByteMap<History>& history = histories[touch.memory];
      history.ForEachIn(touch.range, [&](History& past) {
        if (past.writer) earlier.push_back(*past.writer);
        if (touch.writes) {
          earlier.insert(earlier.end(), past.readers.begin(),
                         past.readers.end());
        } else {
          past.readers.push_back(node);
        }
      });
      if (touch.writes) history.Assign(touch.range, {node, {}});
    }
    std::erase(earlier, node);
    std::sort(earlier.begin(), earlier.end());
    earlier.erase(std::unique(earlier.begin(), earlier.end()), earlier.end());
  }
  return dependencies;
}

bool IsWrittenBeforeRead(const Program& program, BufferId buffer) {
  ByteMap<bool> filled;
  std::vector<const Tensor*> filled_with_gaps;
  const auto is_filled = [&](const View& view) {
    bool all = true;
    filled.ForEachIn(view.range(), [&](bool stretch) { all &= stretch; });
    return all || std::any_of(filled_with_gaps.begin(), filled_with_gaps.end(),
                              [&](const Tensor* other) {
                                return IsSameView(view.layout, *other);
                              });
  };
  for (const Node& node : program.nodes) {
    for (const Access& access : node.accesses) {
      if (access.view.buffer == buffer && Reads(access.role) &&
          !is_filled(access.view))
        return false;
    }
    for (const Access& access : node.accesses) {
      if (access.view.buffer != buffer || access.role != Role::kResult)
        continue;
      const Tensor& layout = access.view.layout;
      if (layout.numel() * layout.element_size() ==
          access.view.range().size()) {
        filled.Assign(access.view.range(), true);
      } else {
        filled_with_gaps.push_back(&layout);
      }
    }
  }
  return std::all_of(program.results.begin(), program.results.end(),
                     [&](const View& view) { return view.buffer != buffer; });
}

}  // namespace infini::ops::graph
