// Records one function of a [batch, seq, 2] tensor, and runs it at other sizes.
#include "example.h"

// A tensor of [batch, seq, 2] on `data`.
static InfiniOpsTensor Pairs(float* data, int64_t batch, int64_t seq) {
  const int64_t shape[] = {batch, seq, 2};
  InfiniOpsTensor tensor = Matrix(data, batch * seq, 2);
  Check(infiniOpsSetTensorShape(tensor, 3, shape));
  return tensor;
}

// y = reshape(rows @ rule, [batch, seq, 2]) / seq
static InfiniOpsGraph Record(InfiniOpsTensor x, InfiniOpsTensor rule,
                             InfiniOpsTensor y) {
  InfiniOpsHandle handle = NULL;
  InfiniOpsConfig config = NULL;
  InfiniOpsTensor rows = NULL;
  InfiniOpsTensor product = NULL;
  InfiniOpsTensor sums = NULL;
  InfiniOpsGraph graph = NULL;
  Check(infiniOpsCreateHandle(&handle));
  Check(infiniOpsCreateConfig(&config));

  Check(infiniOpsBeginCapture(handle));
  Check(infiniOpsDeclareExtent(handle, "batch", 2, 0, INT64_MAX, 1));
  Check(infiniOpsDeclareExtent(handle, "seq", 3, 1, 512, 1));
  Check(infiniOpsReshapeSymbolic(handle, x, "batch * seq, 2", &rows));
  Check(infiniOpsCreateTemporarySymbolic(
      handle, "batch * seq, 2", INFINI_OPS_DATA_TYPE_FLOAT32,
      INFINI_OPS_DEVICE_TYPE_CPU, 0, &product));
  Check(infiniOpsMatmul(handle, NULL, rows, rule, product));
  Check(infiniOpsReshapeSymbolic(handle, product, "batch, seq, 2", &sums));

  // Calls with this config take the text in the place of their `other`.
  Check(infiniOpsSetConfigSymbolicArgument(config, "other", "seq"));
  Check(infiniOpsDivScalar(handle, config, sums, 1, y));
  Check(infiniOpsEndCapture(handle, &graph));

  Check(infiniOpsMarkGraphInput(graph, x, "x"));
  Check(infiniOpsNameGraphAxis(graph, x, 0, "batch"));
  Check(infiniOpsNameGraphAxis(graph, x, 1, "seq"));
  Check(infiniOpsMarkGraphOutput(graph, y, "y"));

  Check(infiniOpsDestroyTensor(rows));
  Check(infiniOpsDestroyTensor(product));
  Check(infiniOpsDestroyTensor(sums));
  Check(infiniOpsDestroyConfig(config));
  Check(infiniOpsDestroyHandle(handle));
  return graph;
}

int main(void) {
  float example_data[2][12] = {{0}};
  float rule_data[] = {1, 1, 0, 1};  // (a, b) becomes (a, a + b).
  float data[] = {2, 4, 6, 8};
  InfiniOpsTensor x = Pairs(example_data[0], 2, 3);
  InfiniOpsTensor y = Pairs(example_data[1], 2, 3);
  InfiniOpsTensor rule = Matrix(rule_data, 2, 2);
  InfiniOpsTensor two_pairs = Pairs(data, 1, 2);

  InfiniOpsGraph graph = Record(x, rule, y);
  InfiniOpsRunner runner = NULL;
  Check(infiniOpsCreateRunner(graph, NULL, &runner));
  Check(infiniOpsRun(NULL, runner, NULL, &two_pairs, 1, NULL, &two_pairs, 1));
  printf("%g %g %g %g\n", data[0], data[1], data[2], data[3]);

  Check(infiniOpsDestroyRunner(runner));
  Check(infiniOpsDestroyGraph(graph));
  Check(infiniOpsDestroyTensor(x));
  Check(infiniOpsDestroyTensor(y));
  Check(infiniOpsDestroyTensor(rule));
  Check(infiniOpsDestroyTensor(two_pairs));
  const bool right =
      data[0] == 1 && data[1] == 3 && data[2] == 3 && data[3] == 7;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
