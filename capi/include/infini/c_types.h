// The types of the C interface. Enums only ever grow at the end.
#ifndef INFINI_C_TYPES_H_
#define INFINI_C_TYPES_H_

// NOLINTBEGIN(modernize-*): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "infini/ops/export.h"

#ifdef __cplusplus
#define INFINI_OPS_BEGIN_C extern "C" {
#define INFINI_OPS_END_C }
// As in C, an enum may then hold any value, so a bad one can be rejected.
#define INFINI_OPS_ENUM_BASE : unsigned
#else
#define INFINI_OPS_ENUM_BASE
#define INFINI_OPS_BEGIN_C
#define INFINI_OPS_END_C
#endif

typedef enum InfiniOpsStatus INFINI_OPS_ENUM_BASE {
  INFINI_OPS_STATUS_SUCCESS = 0,
  INFINI_OPS_STATUS_INVALID_ARGUMENT = 1,
  INFINI_OPS_STATUS_NOT_SUPPORTED = 2,
  INFINI_OPS_STATUS_OUT_OF_MEMORY = 3,
  INFINI_OPS_STATUS_INTERNAL_ERROR = 4,
  // Why a batcher did not run a request.
  INFINI_OPS_STATUS_QUEUE_FULL = 5,
  INFINI_OPS_STATUS_TIMED_OUT = 6,
  INFINI_OPS_STATUS_CANCELLED = 7,
  // The system could not read or write a file.
  INFINI_OPS_STATUS_IO_ERROR = 8,
} InfiniOpsStatus;

typedef enum InfiniOpsDataType INFINI_OPS_ENUM_BASE {
  INFINI_OPS_DATA_TYPE_INVALID = 0,
  INFINI_OPS_DATA_TYPE_INT8 = 1,
  INFINI_OPS_DATA_TYPE_INT16 = 2,
  INFINI_OPS_DATA_TYPE_INT32 = 3,
  INFINI_OPS_DATA_TYPE_INT64 = 4,
  INFINI_OPS_DATA_TYPE_UINT8 = 5,
  INFINI_OPS_DATA_TYPE_UINT16 = 6,
  INFINI_OPS_DATA_TYPE_UINT32 = 7,
  INFINI_OPS_DATA_TYPE_UINT64 = 8,
  INFINI_OPS_DATA_TYPE_FLOAT16 = 9,
  INFINI_OPS_DATA_TYPE_BFLOAT16 = 10,
  INFINI_OPS_DATA_TYPE_FLOAT32 = 11,
  INFINI_OPS_DATA_TYPE_FLOAT64 = 12,
  INFINI_OPS_DATA_TYPE_BOOL = 13,
} InfiniOpsDataType;

typedef enum InfiniOpsDeviceType INFINI_OPS_ENUM_BASE {
  INFINI_OPS_DEVICE_TYPE_INVALID = 0,
  INFINI_OPS_DEVICE_TYPE_CPU = 1,
  INFINI_OPS_DEVICE_TYPE_NVIDIA = 2,
  INFINI_OPS_DEVICE_TYPE_CAMBRICON = 3,
  INFINI_OPS_DEVICE_TYPE_ASCEND = 4,
  INFINI_OPS_DEVICE_TYPE_METAX = 5,
  INFINI_OPS_DEVICE_TYPE_MOORE = 6,
  INFINI_OPS_DEVICE_TYPE_ILUVATAR = 7,
} InfiniOpsDeviceType;

typedef struct InfiniOpsTensorPrivate* InfiniOpsTensor;
typedef struct InfiniOpsHandlePrivate* InfiniOpsHandle;
typedef struct InfiniOpsConfigPrivate* InfiniOpsConfig;
// The vendor's own stream, or one from infiniOpsCreateStream.
typedef struct InfiniOpsStreamPrivate* InfiniOpsStream;
typedef struct InfiniOpsGraphPrivate* InfiniOpsGraph;
typedef struct InfiniOpsGraphOptionsPrivate* InfiniOpsGraphOptions;
typedef struct InfiniOpsGraphExecPrivate* InfiniOpsGraphExec;
typedef struct InfiniOpsGraphProfilePrivate* InfiniOpsGraphProfile;
// NOLINTEND(modernize-*)

#endif  // INFINI_C_TYPES_H_
