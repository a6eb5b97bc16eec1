// Graphs in a file that opens on any device, in C. Where the system cannot read
// or write the file, the status is IO_ERROR. A file that is too new, or names
// an operator that is not registered, gives NOT_SUPPORTED.
#ifndef INFINI_C_FILE_H_
#define INFINI_C_FILE_H_

#include "infini/c_graph.h"
#include "infini/c_runner.h"
#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// NOLINTBEGIN(modernize-*): this is C.
typedef struct InfiniOpsSaveOptionsPrivate* InfiniOpsSaveOptions;
typedef struct InfiniOpsGraphFilePrivate* InfiniOpsGraphFile;
// NOLINTEND(modernize-*)

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateSaveOptions(InfiniOpsSaveOptions* options);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroySaveOptions(InfiniOpsSaveOptions options);
// Without their contents, the default, the states that the graphs write are
// zeros when they are loaded. Those that they only read always keep theirs.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetSaveOptionsStateContents(
    InfiniOpsSaveOptions options, bool state_contents);

// A new graph: the runner's, with its buckets and on the states that are bound
// now. Save this one to keep those.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerGraph(InfiniOpsRunner runner,
                                                       InfiniOpsGraph* graph);

// Both write the whole file, or else leave `path` as it was. They read tensors
// after the work on the handle's stream. `options` may be NULL.
//
// A graph needs a named input, output or state. Other memory of the caller's is
// saved as it is now if the graphs only read it, and rejected if one writes it.
INFINI_OPS_API InfiniOpsStatus infiniOpsSaveGraph(InfiniOpsHandle handle,
                                                  InfiniOpsGraph graph,
                                                  const char* path,
                                                  InfiniOpsSaveOptions options);
// Memory that they share is stored once, and shared again when they are loaded.
INFINI_OPS_API InfiniOpsStatus
infiniOpsSaveGraphs(InfiniOpsHandle handle, const char* const* names,
                    const InfiniOpsGraph* graphs, size_t count,
                    const char* path, InfiniOpsSaveOptions options);

// Checks a whole file with one graph, and puts every tensor on the device. The
// graph is ready for infiniOpsCreateRunner.
INFINI_OPS_API InfiniOpsStatus
infiniOpsLoadGraph(const char* path, InfiniOpsDeviceType device_type,
                   int32_t device_index, InfiniOpsGraph* graph);

// The same, for a file with any number of graphs.
INFINI_OPS_API InfiniOpsStatus
infiniOpsLoadGraphFile(const char* path, InfiniOpsDeviceType device_type,
                       int32_t device_index, InfiniOpsGraphFile* file);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphFile(InfiniOpsGraphFile file);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphFileCount(InfiniOpsGraphFile file, size_t* count);
// The name lasts as long as `file`.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetGraphFileName(
    InfiniOpsGraphFile file, size_t index, const char** name);
// A new graph, which does not need `file` afterwards.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetGraphFileGraph(
    InfiniOpsGraphFile file, const char* name, InfiniOpsGraph* graph);
// The memory of its constants, of the plain tensors that it only reads, and of
// its states.
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphFileSizes(InfiniOpsGraphFile file, size_t* constant_bytes,
                           size_t* plain_bytes, size_t* state_bytes);

INFINI_OPS_END_C

#endif  // INFINI_C_FILE_H_
