#ifndef GRAPH_CAPTURE_STREAM_CAPTURE_H_
#define GRAPH_CAPTURE_STREAM_CAPTURE_H_

#include <memory>

#include "infini/graph.h"
#include "infini/rt/recorder.h"

namespace infini::ops::graph {

// `graph`, as runtime::StreamEndCapture hands it out.
std::unique_ptr<rt::Recording> AsRuntimeGraph(Graph graph);

}  // namespace infini::ops::graph

#endif  // GRAPH_CAPTURE_STREAM_CAPTURE_H_
