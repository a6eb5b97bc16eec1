// What the examples share: stopping at an error, and describing an array.
#ifndef CAPI_EXAMPLES_EXAMPLE_H_
#define CAPI_EXAMPLES_EXAMPLE_H_

#include <infini/ops.h>
#include <stdio.h>
#include <stdlib.h>

static inline void Require(bool condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static inline void Check(InfiniOpsStatus status) {
  if (status == INFINI_OPS_STATUS_SUCCESS) return;
  char message[1024];
  infiniOpsGetLastError(message, sizeof(message), NULL);
  Require(false, message);
}

// A tensor on `data`, which stays the caller's.
static inline InfiniOpsTensor Matrix(float* data, int64_t rows,
                                     int64_t columns) {
  const int64_t shape[] = {rows, columns};
  InfiniOpsTensor tensor = NULL;
  Check(infiniOpsCreateTensor(&tensor));
  Check(infiniOpsSetTensorData(tensor, data));
  Check(infiniOpsSetTensorByteSize(tensor, sizeof(float) * rows * columns));
  Check(infiniOpsSetTensorDataType(tensor, INFINI_OPS_DATA_TYPE_FLOAT32));
  Check(infiniOpsSetTensorDeviceType(tensor, INFINI_OPS_DEVICE_TYPE_CPU));
  Check(infiniOpsSetTensorShape(tensor, 2, shape));
  return tensor;
}

#endif  // CAPI_EXAMPLES_EXAMPLE_H_
