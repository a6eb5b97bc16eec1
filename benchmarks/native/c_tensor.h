#ifndef BENCHMARKS_NATIVE_C_TENSOR_H_
#define BENCHMARKS_NATIVE_C_TENSOR_H_

#include <cstdint>

#include "infini/ops.h"

// A row-major matrix of the C API, on `data`.
inline InfiniOpsTensor NewMatrixOn(float* data, std::int64_t rows,
                                   std::int64_t columns) {
  const std::int64_t shape[] = {rows, columns};
  InfiniOpsTensor tensor = nullptr;
  infiniOpsCreateTensor(&tensor);
  infiniOpsSetTensorData(tensor, data);
  infiniOpsSetTensorByteSize(tensor, rows * columns * sizeof(float));
  infiniOpsSetTensorDataType(tensor, INFINI_OPS_DATA_TYPE_FLOAT32);
  infiniOpsSetTensorDeviceType(tensor, INFINI_OPS_DEVICE_TYPE_CPU);
  infiniOpsSetTensorShape(tensor, 2, shape);
  return tensor;
}

#endif  // BENCHMARKS_NATIVE_C_TENSOR_H_
