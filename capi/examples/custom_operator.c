// Registers a running sum along each row, and records it beside a built-in
// call.
#include "example.h"

enum { kInput, kOut };

static InfiniOpsStatus StateResult(const InfiniOpsArgument* arguments,
                                   void* user_data) {
  (void)user_data;
  int32_t rank = 0;
  const int64_t* shape = NULL;
  InfiniOpsDataType type = INFINI_OPS_DATA_TYPE_INVALID;
  InfiniOpsDeviceType device = INFINI_OPS_DEVICE_TYPE_INVALID;
  Check(infiniOpsGetTensorShape(arguments[kInput].tensor, &rank, &shape));
  Check(infiniOpsGetTensorDataType(arguments[kInput].tensor, &type));
  Check(infiniOpsGetTensorDeviceType(arguments[kInput].tensor, &device));
  if (rank != 2 || type != INFINI_OPS_DATA_TYPE_FLOAT32 ||
      device != INFINI_OPS_DEVICE_TYPE_CPU) {
    return infiniOpsSetLastError(INFINI_OPS_STATUS_INVALID_ARGUMENT,
                                 "input must be a float32 matrix on the CPU");
  }
  Check(infiniOpsSetTensorDataType(arguments[kOut].tensor, type));
  return infiniOpsSetTensorShape(arguments[kOut].tensor, rank, shape);
}

// Its tensors are always row-major.
static InfiniOpsStatus RunningSum(InfiniOpsHandle handle,
                                  const InfiniOpsArgument* arguments,
                                  void* user_data) {
  (void)handle;
  (void)user_data;
  int32_t rank = 0;
  const int64_t* shape = NULL;
  void* input = NULL;
  void* out = NULL;
  Check(infiniOpsGetTensorShape(arguments[kInput].tensor, &rank, &shape));
  Check(infiniOpsGetTensorData(arguments[kInput].tensor, &input));
  Check(infiniOpsGetTensorData(arguments[kOut].tensor, &out));
  float sum = 0;
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
    sum = (i % shape[1] == 0 ? 0 : sum) + ((const float*)input)[i];
    ((float*)out)[i] = sum;
  }
  return INFINI_OPS_STATUS_SUCCESS;
}

static void Register(void) {
  InfiniOpsDefinition definition = NULL;
  Check(infiniOpsCreateDefinition(&definition));
  Check(infiniOpsAddDefinitionParameter(definition, "input",
                                        INFINI_OPS_PARAMETER_INPUT_BY_ROWS));
  Check(infiniOpsAddDefinitionParameter(definition, "out",
                                        INFINI_OPS_PARAMETER_RESULT));
  Check(infiniOpsSetDefinitionCallbacks(definition, StateResult, RunningSum,
                                        NULL));
  Check(infiniOpsSetDefinitionFlags(definition, INFINI_OPS_DEFINITION_PURE));
  Check(infiniOpsRegisterOperator("example.running_sum", definition));
  Check(infiniOpsDestroyDefinition(definition));
}

int main(void) {
  Register();
  float values[] = {1, 2, 3};
  float sums[3] = {0};
  InfiniOpsTensor x = Matrix(values, 1, 3);
  InfiniOpsTensor y = Matrix(sums, 1, 3);

  InfiniOpsHandle handle = NULL;
  InfiniOpsGraph graph = NULL;
  InfiniOpsGraphExec exec = NULL;
  Check(infiniOpsCreateHandle(&handle));
  Check(infiniOpsBeginCapture(handle));
  Check(infiniOpsAdd(handle, NULL, x, x, x));
  const InfiniOpsArgument arguments[] = {{.tensor = x}, {.tensor = y}};
  Check(infiniOpsCallOperator(handle, "example.running_sum", arguments, 2));
  Check(infiniOpsEndCapture(handle, &graph));
  Check(infiniOpsInstantiateGraph(graph, NULL, &exec));
  for (int step = 0; step < 2; ++step)
    Check(infiniOpsLaunchGraph(handle, exec));
  printf("%g %g %g\n", sums[0], sums[1], sums[2]);

  Check(infiniOpsDestroyGraphExec(exec));
  Check(infiniOpsDestroyGraph(graph));
  Check(infiniOpsDestroyHandle(handle));
  Check(infiniOpsDestroyTensor(x));
  Check(infiniOpsDestroyTensor(y));
  const bool right = sums[0] == 4 && sums[1] == 12 && sums[2] == 24;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
