// generate FILE COUNT ID...
//
// Loads a decoder that `infiniops export` saved, and prints up to COUNT token
// ids that follow the given ones greedily, each as soon as it is there.
#include <math.h>

#include "example.h"

static const char kUsage[] = "usage: generate FILE COUNT ID...";

static int32_t Number(const char* text) {
  char* end = NULL;
  const long long number = strtoll(text, &end, 10);
  Require(*text && !*end && number >= 0 && number <= INT32_MAX, kUsage);
  return (int32_t)number;
}

int main(int argc, char** argv) {
  Require(argc > 3, kUsage);
  const size_t length = argc - 3;
  int32_t* prompt = calloc(length, sizeof(int32_t));
  Require(prompt, "out of memory");
  for (size_t i = 0; i < length; ++i) prompt[i] = Number(argv[3 + i]);
  InfiniOpsGenerationOptions options = NULL;
  Check(infiniOpsCreateGenerationOptions(&options));
  Check(infiniOpsSetGenerationOptionsMaxNewTokens(options, Number(argv[2])));

  InfiniOpsGraph graph = NULL;
  InfiniOpsEngine engine = NULL;
  InfiniOpsGeneration generation = NULL;
  Check(infiniOpsLoadGraph(argv[1], INFINI_OPS_DEVICE_TYPE_CPU, 0, &graph));
  Check(infiniOpsCreateEngine(graph, NULL, &engine));
  Check(infiniOpsGenerate(engine, prompt, length, options, &generation));

  InfiniOpsFinishReason reason = INFINI_OPS_FINISH_REASON_NONE;
  for (size_t read = 0, count = 0; !reason; read += count) {
    int32_t token = 0;
    Check(infiniOpsReadTokens(generation, read, INFINITY, &token, 1, &count,
                              &reason));
    if (count > 0) printf(read == 0 ? "%d" : " %d", token);
    fflush(stdout);
  }
  printf("\n");
  Check(infiniOpsGetGenerationError(generation));
  Require(fflush(stdout) == 0 && !ferror(stdout), "cannot write the ids");

  Check(infiniOpsDestroyGeneration(generation));
  Check(infiniOpsDestroyEngine(engine));
  Check(infiniOpsDestroyGraph(graph));
  Check(infiniOpsDestroyGenerationOptions(options));
  free(prompt);
}
