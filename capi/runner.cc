// Naming a graph's tensors, and running it at any size.
#include "infini/runner.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "capi/by_name.h"
#include "infini/c_runner.h"

namespace infini::ops::capi {
namespace {

// A whole number suits integer inputs too.
Scalar ToPadValue(double number) {
  const bool is_whole = std::abs(number) <= 0x1p53 &&
                        number == std::trunc(number) &&
                        !(number == 0 && std::signbit(number));
  return is_whole ? Scalar(static_cast<std::int64_t>(number)) : Scalar(number);
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsMarkGraphInput(InfiniOpsGraph graph,
                                                       InfiniOpsTensor tensor,
                                                       const char* name) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.MarkInput(ViewOf("tensor", tensor),
                                        &INFINI_DEREF(name));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsMarkGraphOutput(InfiniOpsGraph graph,
                                                        InfiniOpsTensor tensor,
                                                        const char* name) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.MarkOutput(ViewOf("tensor", tensor),
                                         &INFINI_DEREF(name));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsMarkGraphState(InfiniOpsGraph graph,
                                                       InfiniOpsTensor tensor,
                                                       const char* name) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.MarkState(ViewOf("tensor", tensor),
                                        &INFINI_DEREF(name));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsNameGraphAxis(InfiniOpsGraph graph,
                                                      InfiniOpsTensor tensor,
                                                      int64_t axis,
                                                      const char* extent) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.NameAxis(ViewOf("tensor", tensor), axis,
                                       &INFINI_DEREF(extent));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGraphInputFiller(
    InfiniOpsGraph graph, const char* input, double filler) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.SetFiller(&INFINI_DEREF(input),
                                        ToPadValue(filler));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGraphOptionsBuckets(
    InfiniOpsGraphOptions options, const char* extent, const int64_t* sizes,
    size_t count) {
  return Guard([&] {
    RunnerOptions& own = INFINI_DEREF(options).options;
    const char* name = &INFINI_DEREF(extent);
    if (count > 0) INFINI_DEREF(sizes);
    std::vector<std::size_t> buckets(count);
    for (std::size_t i = 0; i < count; ++i)
      buckets[i] = ToSize("a bucket", sizes[i]);
    own.buckets[name] = buckets;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGraphOptionsMaxExecs(
    InfiniOpsGraphOptions options, size_t max_execs) {
  return Guard([&] {
    if (max_execs == 0) ThrowInvalid("max_execs must be at least 1");
    INFINI_DEREF(options).options.max_execs = max_execs;
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateRunner(InfiniOpsGraph graph, InfiniOpsGraphOptions options,
                      InfiniOpsRunner* runner) {
  return Guard([&] {
    InfiniOpsRunner& result = INFINI_DEREF(runner);
    result = new InfiniOpsRunnerPrivate{
        Runner(INFINI_DEREF(graph).graph,
               options != nullptr ? options->options : RunnerOptions())};
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyRunner(InfiniOpsRunner runner) {
  return Destroy(runner);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsRun(InfiniOpsHandle handle, InfiniOpsRunner runner,
             const char* const* input_names, const InfiniOpsTensor* inputs,
             size_t input_count, const char* const* output_names,
             const InfiniOpsTensor* outputs, size_t output_count) {
  return GuardOn(handle, [&] {
    const Runner& own = INFINI_DEREF(runner).runner;
    own.RunInto(
        HandleOf(handle),
        MatchPorts("input", own.inputs(), input_names, inputs, input_count),
        MatchPorts("output", own.outputs(), output_names, outputs,
                   output_count));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsPrepareRunner(InfiniOpsRunner runner, const char* const* extents,
                       const int64_t* sizes, size_t count) {
  return Guard([&] {
    INFINI_DEREF(runner).runner.Prepare(ToSizes(extents, sizes, count));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerArenaSize(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, size_t* byte_size) {
  return Guard([&] {
    INFINI_DEREF(byte_size) = INFINI_DEREF(runner).runner.ArenaBytesFor(
        ToSizes(extents, sizes, count));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerOutputShape(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, const char* output, int64_t* shape, size_t capacity) {
  return Guard([&] {
    const Runner& own = INFINI_DEREF(runner).runner;
    const std::size_t index = IndexOfPort("output", own.outputs(), output);
    const Tensor::Shape found =
        own.OutputShapesFor(ToSizes(extents, sizes, count))[index];
    if (capacity < found.size())
      ThrowInvalid("capacity is ", capacity, ", but ", output, " has rank ",
                   found.size());
    if (!found.empty()) std::ranges::copy(found, &INFINI_DEREF(shape));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerState(
    InfiniOpsRunner runner, const char* name, InfiniOpsTensor* tensor) {
  return Guard([&] {
    InfiniOpsTensor& result = INFINI_DEREF(tensor);
    const OwnedTensor state =
        INFINI_DEREF(runner).runner.State(&INFINI_DEREF(name));
    result = NewTensor(state, state.footprint().bytes());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsBindRunnerState(
    InfiniOpsRunner runner, const char* name, InfiniOpsTensor tensor) {
  return Guard([&] {
    INFINI_DEREF(runner).runner.BindState(&INFINI_DEREF(name),
                                          ViewOf("tensor", tensor));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsResetRunnerStates(InfiniOpsHandle handle, InfiniOpsRunner runner) {
  return GuardOn(handle, [&] {
    INFINI_DEREF(runner).runner.ResetStates(HandleOf(handle));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsExplainRunner(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, char* buffer, size_t capacity, size_t* required_size) {
  return Guard([&] {
    CopyOut(INFINI_DEREF(runner).runner.Explain(ToSizes(extents, sizes, count)),
            buffer, capacity, required_size);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDrawRunner(
    InfiniOpsRunner runner, const char* const* extents, const int64_t* sizes,
    size_t count, char* buffer, size_t capacity, size_t* required_size) {
  return Guard([&] {
    CopyOut(INFINI_DEREF(runner).runner.ToDot(ToSizes(extents, sizes, count)),
            buffer, capacity, required_size);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsProfileRunner(
    InfiniOpsHandle handle, InfiniOpsRunner runner, const char* const* names,
    const InfiniOpsTensor* inputs, size_t count, size_t runs,
    InfiniOpsGraphProfile* profile) {
  return GuardOn(handle, [&] {
    const Runner& own = INFINI_DEREF(runner).runner;
    InfiniOpsGraphProfile& result = INFINI_DEREF(profile);
    result = new InfiniOpsGraphProfilePrivate{own.Profile(
        HandleOf(handle), InputsFor(own.inputs(), names, inputs, count), runs)};
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
