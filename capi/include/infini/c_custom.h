// Operators of your own, which run eagerly and are recorded like any other.
#ifndef INFINI_C_CUSTOM_H_
#define INFINI_C_CUSTOM_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// NOLINTBEGIN(modernize-*): this is C.
typedef struct InfiniOpsDefinitionPrivate* InfiniOpsDefinition;

typedef enum InfiniOpsParameterKind INFINI_OPS_ENUM_BASE {
  INFINI_OPS_PARAMETER_INPUT = 1,  // A tensor that is only read.
  // An input of a pure operator. Row i of all that is written depends on no
  // other row of it, along axis 0, nor on i. The operator is then
  // batch-independent in this input.
  INFINI_OPS_PARAMETER_INPUT_BY_ROWS = 2,
  INFINI_OPS_PARAMETER_UPDATED = 3,  // A tensor that is read and written.
  INFINI_OPS_PARAMETER_RESULT = 4,   // A tensor that is written whole.
  INFINI_OPS_PARAMETER_INTEGER = 5,
  INFINI_OPS_PARAMETER_REAL = 6,
} InfiniOpsParameterKind;

// Without any of these, the library assumes nothing.
typedef enum InfiniOpsDefinitionFlag INFINI_OPS_ENUM_BASE {
  // It has no effect but its declared writes, which depend only on its
  // arguments. Equal calls may then be merged.
  INFINI_OPS_DEFINITION_PURE = 1,
  // It takes any strides. Otherwise all tensors are row-major, and are copied
  // where necessary.
  INFINI_OPS_DEFINITION_STRIDED = 2,
  // On a GPU it only launches kernels on the handle's stream. Nothing waits for
  // it, and it is part of a native graph: called when that is built, and not at
  // each replay.
  INFINI_OPS_DEFINITION_ENQUEUES_ONLY = 4,
  // It may take the name of an earlier custom operator. Graphs that have
  // recorded that one keep it.
  INFINI_OPS_DEFINITION_REPLACES = 8,
} InfiniOpsDefinitionFlag;

typedef union InfiniOpsArgument {
  InfiniOpsTensor tensor;
  int64_t integer;
  double real;
} InfiniOpsArgument;

// Both callbacks get an argument for each parameter, and are called on any
// thread, possibly concurrently. The tensors and the handle last until they
// return, and are not theirs to destroy. A status other than SUCCESS reaches
// the caller, with the thread's last message: see infiniOpsSetLastError.

// Sets the shape and the data type of each result. The other tensors have only
// those two and a device. It is also asked about sizes that never run.
typedef InfiniOpsStatus (*InfiniOpsShapeRule)(
    const InfiniOpsArgument* arguments, void* user_data);

// No tensor that it writes overlaps another. On a GPU, earlier work on the
// handle's stream is done, and what it leaves unfinished must be on that
// stream.
typedef InfiniOpsStatus (*InfiniOpsFunction)(InfiniOpsHandle handle,
                                             const InfiniOpsArgument* arguments,
                                             void* user_data);
// NOLINTEND(modernize-*)

// A definition is checked as a whole when it is registered.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateDefinition(InfiniOpsDefinition* definition);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyDefinition(InfiniOpsDefinition definition);

// Up to 32.
INFINI_OPS_API InfiniOpsStatus
infiniOpsAddDefinitionParameter(InfiniOpsDefinition definition,
                                const char* name, InfiniOpsParameterKind kind);

// `shape_rule` may be NULL if there are no results.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetDefinitionCallbacks(
    InfiniOpsDefinition definition, InfiniOpsShapeRule shape_rule,
    InfiniOpsFunction function, void* user_data);

// Any of InfiniOpsDefinitionFlag, joined with |.
INFINI_OPS_API InfiniOpsStatus
infiniOpsSetDefinitionFlags(InfiniOpsDefinition definition, uint32_t flags);

// Copies the definition, for as long as the process lasts. The callbacks and
// their user data must stay valid for as long as it can be called or replayed.
// A name is up to 128 ASCII letters, digits and any of `_.:-`.
INFINI_OPS_API InfiniOpsStatus
infiniOpsRegisterOperator(const char* name, InfiniOpsDefinition definition);

// Runs a registered operator, or records it if `handle` is capturing.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCallOperator(InfiniOpsHandle handle, const char* name,
                      const InfiniOpsArgument* arguments, size_t count);

// For a callback to say why it fails. Returns `status`.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetLastError(InfiniOpsStatus status,
                                                     const char* message);

INFINI_OPS_END_C

#endif  // INFINI_C_CUSTOM_H_
