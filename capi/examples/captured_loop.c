// Records one step of the Fibonacci recurrence, and replays it twenty times.
#include "example.h"

int main(void) {
  float pair_data[] = {0, 1};
  float rule_data[] = {0, 1, 1, 1};  // (a, b) becomes (b, a + b).
  float index_data[] = {0};
  InfiniOpsTensor pair = Matrix(pair_data, 1, 2);
  InfiniOpsTensor rule = Matrix(rule_data, 2, 2);
  InfiniOpsTensor index = Matrix(index_data, 1, 1);
  InfiniOpsHandle handle = NULL;
  Check(infiniOpsCreateHandle(&handle));

  // Nothing runs here. Whatever changes between steps is a tensor.
  InfiniOpsGraph graph = NULL;
  Check(infiniOpsBeginCapture(handle));
  Check(infiniOpsMatmul(handle, NULL, pair, rule, pair));
  Check(infiniOpsAddScalar(handle, NULL, index, 1, index));
  Check(infiniOpsEndCapture(handle, &graph));

  InfiniOpsGraphExec exec = NULL;
  Check(infiniOpsInstantiateGraph(graph, NULL, &exec));
  Check(infiniOpsDestroyGraph(graph));

  for (int step = 0; step < 20; ++step) {
    Check(infiniOpsLaunchGraph(handle, exec));
  }
  Check(infiniOpsSynchronize(handle));
  printf("Fibonacci number %g is %g\n", index_data[0], pair_data[0]);

  Check(infiniOpsDestroyGraphExec(exec));
  Check(infiniOpsDestroyHandle(handle));
  Check(infiniOpsDestroyTensor(pair));
  Check(infiniOpsDestroyTensor(rule));
  Check(infiniOpsDestroyTensor(index));
  const bool right = index_data[0] == 20 && pair_data[0] == 6765;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
