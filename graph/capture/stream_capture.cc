// Puts this layer behind the runtime's StreamBeginCapture and related calls.
#include "graph/capture/stream_capture.h"

#include <utility>

#include "graph/capture/recorder.h"

namespace infini::ops::graph {
namespace {

class RuntimeExec final : public rt::Launchable {
 public:
  explicit RuntimeExec(const Graph& graph) : exec_(graph) {}

  void Launch(rt::runtime::Stream stream) override {
    Handle handle;
    handle.set_stream(stream);
    exec_.Launch(handle);
  }

 private:
  GraphExec exec_;
};

class RuntimeGraph final : public rt::Recording {
 public:
  explicit RuntimeGraph(Graph graph) : graph_(std::move(graph)) {}

  std::unique_ptr<rt::Launchable> Instantiate() const override {
    return std::make_unique<RuntimeExec>(graph_);
  }

 private:
  Graph graph_;
};

[[gnu::constructor]] void InstallRecorder() {
  rt::SetRecorderFactory([]() -> std::shared_ptr<rt::Recorder> {
    return std::make_shared<Recorder>();
  });
}

}  // namespace

std::unique_ptr<rt::Recording> AsRuntimeGraph(Graph graph) {
  return std::make_unique<RuntimeGraph>(std::move(graph));
}

}  // namespace infini::ops::graph
