// Scales the rows of a matrix in place through the descriptor API: one call,
// then two replays of a recording of that call.
#include <infiniop.h>

#include "example.h"

static void CheckDescriptor(infiniStatus_t status) {
  if (status == INFINI_STATUS_SUCCESS) return;
  fprintf(stderr, "infiniop status %d\n", (int)status);
  exit(EXIT_FAILURE);
}

// A 2 x 3 matrix times one row, which a stride of 0 repeats.
static infiniopMulDescriptor_t DescribeScaling(void) {
  const size_t shape[] = {2, 3};
  const ptrdiff_t repeated[] = {0, 1};
  infiniopHandle_t handle = NULL;
  infiniopTensorDescriptor_t matrix = NULL;
  infiniopTensorDescriptor_t row = NULL;
  infiniopMulDescriptor_t mul = NULL;
  CheckDescriptor(infiniopCreateHandle(&handle));
  CheckDescriptor(infiniopCreateTensorDescriptor(&matrix, 2, shape, NULL,
                                                 INFINI_DTYPE_F32));
  CheckDescriptor(infiniopCreateTensorDescriptor(&row, 2, shape, repeated,
                                                 INFINI_DTYPE_F32));
  CheckDescriptor(
      infiniopCreateMulDescriptor(handle, &mul, matrix, matrix, row));
  CheckDescriptor(infiniopDestroyTensorDescriptor(matrix));
  CheckDescriptor(infiniopDestroyTensorDescriptor(row));
  CheckDescriptor(infiniopDestroyHandle(handle));
  return mul;
}

int main(void) {
  float x[] = {1, 1, 1, 2, 2, 2};
  const float scales[] = {1, 2, 3};
  infiniopMulDescriptor_t mul = DescribeScaling();
  // On the CPU there is no workspace, and no need for a stream.
  CheckDescriptor(infiniopMul(mul, NULL, 0, x, x, scales, NULL));

  InfiniOpsStream stream = NULL;
  InfiniOpsHandle handle = NULL;
  InfiniOpsGraph graph = NULL;
  InfiniOpsGraphExec exec = NULL;
  Check(infiniOpsCreateStream(INFINI_OPS_DEVICE_TYPE_CPU, 0, &stream));
  Check(infiniOpsCreateHandle(&handle));
  Check(infiniOpsSetHandleStream(handle, stream));
  Check(infiniOpsBeginCapture(handle));
  CheckDescriptor(infiniopMul(mul, NULL, 0, x, x, scales, stream));
  Check(infiniOpsEndCapture(handle, &graph));
  CheckDescriptor(infiniopDestroyMulDescriptor(mul));
  Check(infiniOpsInstantiateGraph(graph, NULL, &exec));
  Check(infiniOpsLaunchGraph(handle, exec));
  Check(infiniOpsLaunchGraph(handle, exec));
  printf("%g %g %g\n", x[3], x[4], x[5]);

  Check(infiniOpsDestroyGraphExec(exec));
  Check(infiniOpsDestroyGraph(graph));
  Check(infiniOpsDestroyHandle(handle));
  Check(infiniOpsDestroyStream(INFINI_OPS_DEVICE_TYPE_CPU, stream));
  const bool right = x[3] == 2 && x[4] == 16 && x[5] == 54;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
