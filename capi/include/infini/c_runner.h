// One captured graph, run at any size of its named extents, in C.
//
// Tensors are passed as a list of names, a list of tensors and a count. With
// NULL for the names, they are all of the graph's, in its order. Sizes are
// passed as a list of extents, a list of sizes and a count. Text that is given
// back by pointer lasts as long as the runner.
#ifndef INFINI_C_RUNNER_H_
#define INFINI_C_RUNNER_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// NOLINTBEGIN(modernize-*): this is C.
typedef struct InfiniOpsRunnerPrivate* InfiniOpsRunner;
// An input, an output or a state. It belongs to its runner.
typedef const struct InfiniOpsPortPrivate* InfiniOpsPort;

typedef enum InfiniOpsPortKind INFINI_OPS_ENUM_BASE {
  INFINI_OPS_PORT_KIND_INPUT = 0,
  INFINI_OPS_PORT_KIND_OUTPUT = 1,
  INFINI_OPS_PORT_KIND_STATE = 2,
} InfiniOpsPortKind;

typedef enum InfiniOpsRunnerCount INFINI_OPS_ENUM_BASE {
  INFINI_OPS_RUNNER_COUNT_HITS = 0,
  INFINI_OPS_RUNNER_COUNT_MISSES = 1,
  INFINI_OPS_RUNNER_COUNT_EVICTIONS = 2,
  INFINI_OPS_RUNNER_COUNT_EXECS = 3,
  INFINI_OPS_RUNNER_COUNT_ARENA_BYTES = 4,
  // Along the batch axis, over all runs.
  INFINI_OPS_RUNNER_COUNT_ROWS = 5,
  INFINI_OPS_RUNNER_COUNT_FILLER_ROWS = 6,
} InfiniOpsRunnerCount;
// NOLINTEND(modernize-*)

// These name recorded tensors for runners made from now on. An input or an
// output is row-major, and all other uses of its memory are views that were
// taken on the capturing handle. A runner never touches that memory. An output
// is written before it is read. A state keeps its contents between runs.
INFINI_OPS_API InfiniOpsStatus infiniOpsMarkGraphInput(InfiniOpsGraph graph,
                                                       InfiniOpsTensor tensor,
                                                       const char* name);
INFINI_OPS_API InfiniOpsStatus infiniOpsMarkGraphOutput(InfiniOpsGraph graph,
                                                        InfiniOpsTensor tensor,
                                                        const char* name);
INFINI_OPS_API InfiniOpsStatus infiniOpsMarkGraphState(InfiniOpsGraph graph,
                                                       InfiniOpsTensor tensor,
                                                       const char* name);

// Lets an axis of an input vary. The shapes of outputs and temporaries follow
// from the calls that write them whole; name their axes where none does.
INFINI_OPS_API InfiniOpsStatus infiniOpsNameGraphAxis(InfiniOpsGraph graph,
                                                      InfiniOpsTensor tensor,
                                                      int64_t axis,
                                                      const char* extent);

// Sets an input's pad value. Without one only the batch axis can be padded, by
// repeating the last row.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGraphInputFiller(
    InfiniOpsGraph graph, const char* input, double filler);

// Pads `extent` up to one of `sizes`. With none, or past the last, they are 1,
// 2, 3, 4, 6, 8, 12, 16, 24 and so on. The batch extent is padded without this.
// Any other needs a pad value on each input that has it, and a graph that masks
// the padding out.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGraphOptionsBuckets(
    InfiniOpsGraphOptions options, const char* extent, const int64_t* sizes,
    size_t count);
// Past this many execs, 64 by default, a runner drops the least recently used.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGraphOptionsMaxExecs(
    InfiniOpsGraphOptions options, size_t max_execs);

// `options` may be NULL. The runner does not need the graph afterwards. It is
// thread-safe: runs are serialised.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateRunner(InfiniOpsGraph graph, InfiniOpsGraphOptions options,
                      InfiniOpsRunner* runner);
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyRunner(InfiniOpsRunner runner);

// Takes all inputs, of any strides, on their devices; one that a GPU only reads
// may be on the host. Fills the outputs that are given, which must have the
// shapes that follow from the inputs.
INFINI_OPS_API InfiniOpsStatus
infiniOpsRun(InfiniOpsHandle handle, InfiniOpsRunner runner,
             const char* const* input_names, const InfiniOpsTensor* inputs,
             size_t input_count, const char* const* output_names,
             const InfiniOpsTensor* outputs, size_t output_count);

// Builds the exec for some sizes ahead of its first run.
INFINI_OPS_API InfiniOpsStatus
infiniOpsPrepareRunner(InfiniOpsRunner runner, const char* const* extents,
                       const int64_t* sizes, size_t count);
// These two allocate no tensor and keep nothing. `shape` has room for
// `capacity` axes, and gets as many as the output's port has.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerArenaSize(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, size_t* byte_size);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerOutputShape(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, const char* output, int64_t* shape, size_t capacity);

// A new tensor on a state's memory, to be destroyed like any other.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerState(InfiniOpsRunner runner,
                                                       const char* name,
                                                       InfiniOpsTensor* tensor);
// Has later runs use `tensor`, of the same layout. Keep its memory alive. Along
// the state's named axes it may have any size, which sets those extents.
INFINI_OPS_API InfiniOpsStatus infiniOpsBindRunnerState(InfiniOpsRunner runner,
                                                        const char* name,
                                                        InfiniOpsTensor tensor);
// Gives every state its initial value, or zeros.
INFINI_OPS_API InfiniOpsStatus
infiniOpsResetRunnerStates(InfiniOpsHandle handle, InfiniOpsRunner runner);

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerCount(
    InfiniOpsRunner runner, InfiniOpsRunnerCount which, size_t* count);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerDevice(
    InfiniOpsRunner runner, InfiniOpsDeviceType* device_type,
    int32_t* device_index);
// The extent on axis 0 of every input, or else the one named "batch", or "".
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetRunnerBatchExtent(InfiniOpsRunner runner, const char** extent);
// Why rows of the batch cannot be padded or joined, or "" if they can.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerObstacleToBatching(
    InfiniOpsRunner runner, const char** reason);
// Whether a run only makes outputs: it writes nothing else, and gives no view
// of anything else.
INFINI_OPS_API InfiniOpsStatus infiniOpsIsRunnerPure(InfiniOpsRunner runner,
                                                     bool* pure);
INFINI_OPS_API InfiniOpsStatus infiniOpsIsRunnerExtentPadded(
    InfiniOpsRunner runner, const char* extent, bool* padded);
// The size that the exec for `size` has.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerBucket(InfiniOpsRunner runner,
                                                        const char* extent,
                                                        int64_t size,
                                                        int64_t* bucket);

// What the graph needs of its sizes, each as text such as "seq <= 512".
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetRunnerGuardCount(InfiniOpsRunner runner, size_t* count);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerGuard(InfiniOpsRunner runner,
                                                       size_t index,
                                                       const char** guard);

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerPortCount(
    InfiniOpsRunner runner, InfiniOpsPortKind kind, size_t* count);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerPort(InfiniOpsRunner runner,
                                                      InfiniOpsPortKind kind,
                                                      size_t index,
                                                      InfiniOpsPort* port);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortName(InfiniOpsPort port,
                                                    const char** name);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetPortDataType(InfiniOpsPort port, InfiniOpsDataType* data_type);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetPortDevice(InfiniOpsPort port, InfiniOpsDeviceType* device_type,
                       int32_t* device_index);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortRank(InfiniOpsPort port,
                                                    int32_t* rank);
// `extent` is "" for a fixed size, and "?" for one that varies but is not that
// of one named extent. `size` is as captured.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortAxis(InfiniOpsPort port,
                                                    int32_t axis,
                                                    const char** extent,
                                                    int64_t* size);
// The size as text, such as "4", "seq" or "seq - 1".
INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortAxisExpression(
    InfiniOpsPort port, int32_t axis, const char** expression);
// `filler` is left as it is where there is none.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortFiller(InfiniOpsPort port,
                                                      bool* has_filler,
                                                      double* filler);
// Whether the graph updates an input in place.
INFINI_OPS_API InfiniOpsStatus infiniOpsIsPortWritten(InfiniOpsPort port,
                                                      bool* written);

// As for an exec. An extent that is left out has its captured size.
INFINI_OPS_API InfiniOpsStatus infiniOpsExplainRunner(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, char* buffer, size_t capacity, size_t* required_size);
INFINI_OPS_API InfiniOpsStatus infiniOpsDrawRunner(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, char* buffer, size_t capacity, size_t* required_size);
INFINI_OPS_API InfiniOpsStatus infiniOpsProfileRunner(
    InfiniOpsHandle handle, InfiniOpsRunner runner, const char* const* names,
    const InfiniOpsTensor* inputs, size_t count, size_t runs,
    InfiniOpsGraphProfile* profile);

INFINI_OPS_END_C

#endif  // INFINI_C_RUNNER_H_
