#include "graph/setup.h"

#include "eager/allocation.h"
#include "eager/backend.h"
#include "graph/traits.h"

namespace infini::ops::graph {

std::vector<std::shared_ptr<Storage>> RunSetup(
    const Program& program, const std::vector<const Storage*>& constants) {
  if (program.setup.empty()) return {};
  std::vector<std::shared_ptr<Storage>> folded(program.buffers.size());
  const Locate locate = [&](const View& view) {
    const Buffer& buffer = program.buffers[view.buffer];
    std::shared_ptr<Storage>& memory = folded[view.buffer];
    if (buffer.kind == Buffer::Kind::kFolded && memory == nullptr)
      memory = AllocateStorage(buffer.bytes, buffer.device);
    const Storage* storage = memory ? memory.get() : constants[view.buffer];
    // Of any other tensor only the layout matters, but it must not be null.
    return view.At(storage != nullptr ? RangeOf(*storage).begin : kAlignment,
                   storage);
  };
  for (const Node& node : program.setup)
    Invoke(Handle(), Config(), *node.op, NodeArguments(node, locate).get());
  // Launches on any stream may read them from now on.
  if (IsGpu(program.device)) Synchronize(Handle());

  const std::vector<Usage> usage = UsageOf(program);
  for (BufferId id = 0; id < folded.size(); ++id) {
    if (usage[id].first > usage[id].last) folded[id].reset();
  }
  return folded;
}

}  // namespace infini::ops::graph
