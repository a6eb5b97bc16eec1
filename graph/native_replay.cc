#include "graph/native_replay.h"

#include <utility>

namespace infini::ops::graph {

NativeReplay::NativeReplay(Dependencies dependencies, Issue issue)
    : dependencies_(std::move(dependencies)),
      issue_(std::move(issue)),
      graph_(rt::Gpu::Find()->NewGraph()) {}

void NativeReplay::Build(void* stream) {
  rt::Fault* fault = rt::Gpu::Find()->FaultOf(stream);
  if (fault == fault_) return;
  graph_->Build(dependencies_, [&](std::size_t node, void* lane) {
    issue_(node, {lane, fault});
  });
  fault_ = fault;
}

void NativeReplay::Launch(void* stream) {
  Build(stream);
  graph_->Launch(stream);
}

void NativeReplay::IssueOneByOne(void* stream) const {
  const Queue queue{stream, rt::Gpu::Find()->FaultOf(stream)};
  for (std::size_t node = 0; node < dependencies_.size(); ++node)
    issue_(node, queue);
}

}  // namespace infini::ops::graph
