// An input is a sequence of calls to the C interface.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "infiniop.h"
#include "tests/fuzz/client.h"

namespace infini::fuzz {
namespace {

using Action = std::function<void(Client&)>;

template <typename... Functions>
std::vector<Action> CallsOf(Functions... functions) {
  return {[functions](Client& client) { client.Call(functions); }...};
}

const std::vector<Action>& Operators() {
  static const auto calls = CallsOf(
#include "tests/operator_functions.inc"
  );
  return calls;
}

const std::vector<Action>& TensorCalls() {
  static const auto calls =
      CallsOf(infiniOpsCreateTensor, infiniOpsSetTensorDataType,
              infiniOpsSetTensorDeviceType, infiniOpsSetTensorDeviceIndex,
              infiniOpsSetTensorShape, infiniOpsSetTensorStride,
              infiniOpsClearTensorStride, infiniOpsCreateConstant,
              infiniOpsCreateTemporary, infiniOpsReshape, infiniOpsTranspose,
              infiniOpsSlice, infiniOpsBroadcastTo, infiniOpsQuantize);
  return calls;
}

const std::vector<Action>& GraphCalls() {
  static const auto calls = CallsOf(
      infiniOpsCreateHandle, infiniOpsBeginCapture, infiniOpsEndCapture,
      infiniOpsAbortCapture, infiniOpsSynchronize, infiniOpsMarkGraphTemporary,
      infiniOpsCreateGraphOptions, infiniOpsSetGraphOptionsOptimize,
      infiniOpsDisableGraphPass, infiniOpsInstantiateGraph,
      infiniOpsRebindGraphTensor, infiniOpsLaunchGraph, infiniOpsExplainGraph,
      infiniOpsDrawGraph, infiniOpsMarkGraphInput, infiniOpsMarkGraphOutput,
      infiniOpsMarkGraphState, infiniOpsNameGraphAxis,
      infiniOpsSetGraphInputFiller, infiniOpsSetGraphOptionsBuckets,
      infiniOpsSetGraphOptionsMaxExecs, infiniOpsCreateRunner, infiniOpsRun,
      infiniOpsPrepareRunner, infiniOpsGetRunnerArenaSize,
      infiniOpsGetRunnerOutputShape, infiniOpsGetRunnerState,
      infiniOpsBindRunnerState, infiniOpsResetRunnerStates,
      infiniOpsGetRunnerCount, infiniOpsGetRunnerBucket,
      infiniOpsGetRunnerPortCount, infiniOpsExplainRunner,
      infiniOpsGetRunnerGraph, infiniOpsCreateBatcherOptions,
      infiniOpsSetBatcherOptionsMaxBatch, infiniOpsSetBatcherOptionsMaxQueue,
      infiniOpsSetBatcherOptionsLengths, infiniOpsCreateBatcher,
      infiniOpsStopBatcher, infiniOpsSubmit, infiniOpsCancelTicket,
      infiniOpsReadTicketOutput, infiniOpsGetTicketOutput,
      infiniOpsGetBatcherStatistic, infiniOpsDeclareExtent,
      infiniOpsRequireSizes, infiniOpsCreateTemporarySymbolic,
      infiniOpsReshapeSymbolic, infiniOpsBroadcastToSymbolic,
      infiniOpsSliceSymbolic, infiniOpsAddGraphCase,
      infiniOpsGetRunnerGuardCount);
  return calls;
}

void CallOneOf(const std::vector<Action>& calls, Client& client) {
  calls[client.Choose(calls.size())](client);
}

// The steps that would take the fuzzer long to find in their order.
void RecordAndUse(Client& client) {
  InfiniOpsHandle* handle = client.Draw<InfiniOpsHandle*>();
  infiniOpsCreateHandle(handle);
  infiniOpsBeginCapture(*handle);
  if (client.Choose(4) == 1)
    infiniOpsDeclareExtent(*handle, "batch",
                           1 + static_cast<std::int64_t>(client.Choose(4)), 0,
                           INT64_MAX, 1);
  for (std::size_t left = 1 + client.Choose(4); left > 0; --left)
    CallOneOf(client.Choose(4) == 1 ? TensorCalls() : Operators(), client);
  InfiniOpsGraph* graph = client.Draw<InfiniOpsGraph*>();
  if (!Succeeds(infiniOpsEndCapture(*handle, graph))) return;
  if (client.Choose(2) == 0) {
    InfiniOpsGraphExec* exec = client.Draw<InfiniOpsGraphExec*>();
    Succeeds(infiniOpsInstantiateGraph(*graph, nullptr, exec));
    Succeeds(infiniOpsLaunchGraph(*handle, *exec));
    return;
  }
  const auto input = client.Draw<InfiniOpsTensor>();
  Succeeds(infiniOpsMarkGraphInput(*graph, input, "x"));
  Succeeds(infiniOpsNameGraphAxis(*graph, input, 0, "batch"));
  Succeeds(
      infiniOpsMarkGraphOutput(*graph, client.Draw<InfiniOpsTensor>(), "y"));
  InfiniOpsRunner* runner = client.Draw<InfiniOpsRunner*>();
  Succeeds(infiniOpsCreateRunner(*graph, nullptr, runner));
  const auto other = client.Draw<InfiniOpsTensor>();
  Succeeds(
      infiniOpsRun(*handle, *runner, nullptr, &other, 1, nullptr, nullptr, 0));
}

// A descriptor is told no size of memory, so it can only be made, and not run.
void Describe(Client& client) {
  infiniopHandle_t handle = nullptr;
  infiniopCreateHandle(&handle);
  infiniopTensorDescriptor_t tensors[3] = {};
  for (infiniopTensorDescriptor_t& tensor : tensors) {
    const auto rank = client.Draw<std::size_t>();
    const auto* shape = client.Draw<const std::int64_t*>();
    const auto* strides = client.Draw<const std::int64_t*>();
    infiniopCreateTensorDescriptor(&tensor, rank,
                                   reinterpret_cast<const std::size_t*>(shape),
                                   strides, client.Draw<infiniDtype_t>());
  }
  infiniopAddDescriptor_t add = nullptr;
  const auto* other = &tensors[client.Choose(3)];
  infiniopCreateAddDescriptor(handle, &add, tensors[0], *other,
                              tensors[client.Choose(3)]);
  infiniopDestroyAddDescriptor(add);
  for (infiniopTensorDescriptor_t tensor : tensors)
    infiniopDestroyTensorDescriptor(tensor);
  infiniopDestroyHandle(handle);
}

const std::vector<Action>& Destructions() {
  static const std::vector<Action> actions = {
      &Client::Destroy<InfiniOpsTensor>, &Client::Destroy<InfiniOpsHandle>,
      &Client::Destroy<InfiniOpsGraph>,  &Client::Destroy<InfiniOpsGraphExec>,
      &Client::Destroy<InfiniOpsRunner>, &Client::Destroy<InfiniOpsBatcher>,
      &Client::Destroy<InfiniOpsTicket>};
  return actions;
}

void Act(Client& client) {
  switch (client.Choose(12)) {
    case 0:
      return CallOneOf(Destructions(), client);
    case 1:
      return Describe(client);
    case 2:
      return RecordAndUse(client);
    case 3:
      return CallOneOf(TensorCalls(), client);
    case 4:
    case 5:
      return CallOneOf(GraphCalls(), client);
    case 6:
    case 7:
    case 8:
      return CallOneOf(Operators(), client);
    default:
      return client.AddTensor();
  }
}

}  // namespace
}  // namespace infini::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                      std::size_t size) {
  infiniOpsSetNumThreads(1);
  infini::fuzz::Client client({data, size});
  while (!client.done()) infini::fuzz::Act(client);
  return 0;
}
