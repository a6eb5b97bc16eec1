// Capture and replay in C.
#ifndef INFINI_C_GRAPH_H_
#define INFINI_C_GRAPH_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// Until EndCapture or AbortCapture, work on the handle's stream is recorded and
// not run. A handle without a stream captures on a private one.
INFINI_OPS_API InfiniOpsStatus infiniOpsBeginCapture(InfiniOpsHandle handle);

// If any call failed during the capture, so does this, and `*graph` is NULL.
// The capture is over either way.
//
// The graph copies all layouts, so tensors may be destroyed at once. It does
// not own the caller's memory: that must stay valid for as long as it is
// launched.
INFINI_OPS_API InfiniOpsStatus infiniOpsEndCapture(InfiniOpsHandle handle,
                                                   InfiniOpsGraph* graph);
INFINI_OPS_API InfiniOpsStatus infiniOpsAbortCapture(InfiniOpsHandle handle);
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyGraph(InfiniOpsGraph graph);

INFINI_OPS_API InfiniOpsStatus infiniOpsGetGraphNodeCount(InfiniOpsGraph graph,
                                                          size_t* count);

// Moves a recorded tensor into the arena of execs made from now on, so that
// they never touch its memory. Fails if the graph may read what that held.
INFINI_OPS_API InfiniOpsStatus
infiniOpsMarkGraphTemporary(InfiniOpsGraph graph, InfiniOpsTensor tensor);

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateGraphOptions(InfiniOpsGraphOptions* options);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphOptions(InfiniOpsGraphOptions options);
// On by default. When off, calls run strictly one by one and temporaries share
// no memory. The results are bitwise equal.
INFINI_OPS_API InfiniOpsStatus
infiniOpsSetGraphOptionsOptimize(InfiniOpsGraphOptions options, bool optimize);

// Switches off one pass, such as "fuse_products". The error for an unknown name
// lists them all.
INFINI_OPS_API InfiniOpsStatus
infiniOpsDisableGraphPass(InfiniOpsGraphOptions options, const char* name);

// `options` may be NULL. The exec does not need the graph afterwards.
INFINI_OPS_API InfiniOpsStatus
infiniOpsInstantiateGraph(InfiniOpsGraph graph, InfiniOpsGraphOptions options,
                          InfiniOpsGraphExec* exec);
// Waits for a launch that is under way.
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphExec(InfiniOpsGraphExec exec);

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphExecArenaSize(InfiniOpsGraphExec exec, size_t* byte_size);

// Has later launches use `replacement`, of the same layout, wherever the
// capture used `recorded`. Recorded tensors that overlap move together.
INFINI_OPS_API InfiniOpsStatus
infiniOpsRebindGraphTensor(InfiniOpsGraphExec exec, InfiniOpsTensor recorded,
                           InfiniOpsTensor replacement);

// Runs on the handle's stream, or is recorded if that is capturing. Launches of
// one exec are serialised.
INFINI_OPS_API InfiniOpsStatus infiniOpsLaunchGraph(InfiniOpsHandle handle,
                                                    InfiniOpsGraphExec exec);

// The rest inspect an exec. Those that give text set `*required_size`, the
// final NUL included. Pass a NULL `buffer` to learn only that.

// What was fused, batched or dropped, why other calls were not, and the arena.
INFINI_OPS_API InfiniOpsStatus infiniOpsExplainGraph(InfiniOpsGraphExec exec,
                                                     char* buffer,
                                                     size_t capacity,
                                                     size_t* required_size);
// The kernels and what passes between them, in Graphviz's language.
INFINI_OPS_API InfiniOpsStatus infiniOpsDrawGraph(InfiniOpsGraphExec exec,
                                                  char* buffer, size_t capacity,
                                                  size_t* required_size);

// Launches `runs` times, with all effects, and times each step.
INFINI_OPS_API InfiniOpsStatus
infiniOpsProfileGraph(InfiniOpsHandle handle, InfiniOpsGraphExec exec,
                      size_t runs, InfiniOpsGraphProfile* profile);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphProfile(InfiniOpsGraphProfile profile);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphProfileTable(InfiniOpsGraphProfile profile, char* buffer,
                              size_t capacity, size_t* required_size);
// JSON that Perfetto opens.
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphProfileTrace(InfiniOpsGraphProfile profile, char* buffer,
                              size_t capacity, size_t* required_size);

INFINI_OPS_END_C

#endif  // INFINI_C_GRAPH_H_
