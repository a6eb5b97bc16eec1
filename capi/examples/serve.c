// serve GRAPH COUNT < ROWS > ANSWERS
//
// Loads a graph from float32 [batch, m] to [batch, n], and reads COUNT raw
// rows. Eight threads send them one at a time, and a batcher batches those that
// arrive together.
#include <math.h>
#include <pthread.h>

#include "example.h"

enum { kThreads = 8 };

static InfiniOpsBatcher batcher;
static const char* output_name;
static int64_t count, m, n;
static float *rows, *answers;

static void* Client(void* first) {
  for (int64_t i = (intptr_t)first; i < count; i += kThreads) {
    InfiniOpsTensor row = Matrix(rows + i * m, 1, m);
    InfiniOpsTensor answer = Matrix(answers + i * n, 1, n);
    InfiniOpsTicket ticket = NULL;
    Check(infiniOpsSubmit(NULL, batcher, NULL, &row, 1, INFINITY, &ticket));
    Check(infiniOpsReadTicketOutput(NULL, ticket, output_name, answer));
    Check(infiniOpsDestroyTicket(ticket));
    Check(infiniOpsDestroyTensor(answer));
    Check(infiniOpsDestroyTensor(row));
  }
  return NULL;
}

int main(int argc, char** argv) {
  count = argc == 3 ? strtoll(argv[2], NULL, 10) : 0;
  Require(count > 0, "usage: serve GRAPH COUNT < ROWS > ANSWERS");
  InfiniOpsGraph graph = NULL;
  InfiniOpsRunner runner = NULL;
  Check(infiniOpsLoadGraph(argv[1], INFINI_OPS_DEVICE_TYPE_CPU, 0, &graph));
  Check(infiniOpsCreateRunner(graph, NULL, &runner));
  Check(infiniOpsCreateBatcher(runner, NULL, &batcher));

  InfiniOpsPort input = NULL, output = NULL;
  const char* extent = NULL;
  Check(infiniOpsGetRunnerPort(runner, INFINI_OPS_PORT_KIND_INPUT, 0, &input));
  Check(
      infiniOpsGetRunnerPort(runner, INFINI_OPS_PORT_KIND_OUTPUT, 0, &output));
  Check(infiniOpsGetPortAxis(input, 1, &extent, &m));
  Check(infiniOpsGetPortAxis(output, 1, &extent, &n));
  Check(infiniOpsGetPortName(output, &output_name));
  rows = calloc(count, m * sizeof(float));
  answers = calloc(count, n * sizeof(float));
  Require(rows && answers, "out of memory");
  Require((int64_t)fread(rows, m * sizeof(float), count, stdin) == count,
          "too few rows");

  pthread_t threads[kThreads];
  for (intptr_t i = 0; i < kThreads; ++i)
    Require(!pthread_create(&threads[i], NULL, Client, (void*)i), "no thread");
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  fwrite(answers, n * sizeof(float), count, stdout);
  Require(fflush(stdout) == 0 && !ferror(stdout), "cannot write the answers");

  Check(infiniOpsDestroyBatcher(batcher));
  Check(infiniOpsDestroyRunner(runner));
  Check(infiniOpsDestroyGraph(graph));
}
