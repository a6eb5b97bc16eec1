#ifndef GRAPH_EXEC_INLINING_H_
#define GRAPH_EXEC_INLINING_H_

#include <vector>

#include "graph/capture/recorder.h"
#include "graph/exec/fit.h"
#include "graph/exec/staging.h"

namespace infini::ops::graph {

// Records a run in the capture `outer`, and returns its outputs. The graph's
// extents become the sizes of the tensors that it is given, and its guards
// become the capture's, so the capture keeps all of its own sizes.
std::vector<OwnedTensor> RecordRun(Recorder& outer, const Handle& handle,
                                   const Interface& interface, const Fit& fit,
                                   const RunTensors& tensors);

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_INLINING_H_
