// Adds two arrays with one eager call.
#include "example.h"

int main(void) {
  float a[] = {1, 2, 3};
  float b[] = {10, 20, 30};
  float sum[3] = {0};
  InfiniOpsTensor input = Matrix(a, 1, 3);
  InfiniOpsTensor other = Matrix(b, 1, 3);
  InfiniOpsTensor out = Matrix(sum, 1, 3);

  // A NULL handle and a NULL config mean the defaults.
  Check(infiniOpsAdd(NULL, NULL, input, other, out));
  printf("%g %g %g\n", sum[0], sum[1], sum[2]);

  Check(infiniOpsDestroyTensor(input));
  Check(infiniOpsDestroyTensor(other));
  Check(infiniOpsDestroyTensor(out));
  const bool right = sum[0] == 11 && sum[1] == 22 && sum[2] == 33;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
