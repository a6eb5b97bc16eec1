// What a runner says about itself and its ports.
#include <optional>
#include <vector>

#include "capi/by_name.h"
#include "infini/c_runner.h"

namespace infini::ops::capi {
namespace {

// An InfiniOpsPort is the address of a Port in its runner.
const Port& PortOf(InfiniOpsPort port) {
  return Deref("port", reinterpret_cast<const Port*>(port));
}

const Port::Axis& AxisOf(InfiniOpsPort port, int32_t axis) {
  const std::vector<Port::Axis>& axes = PortOf(port).axes;
  if (axis < 0 || axis >= std::ssize(axes))
    ThrowInvalid("axis is ", axis, ", but the rank is ", axes.size());
  return axes[axis];
}

const std::vector<Port>& PortsOf(InfiniOpsRunner runner,
                                 InfiniOpsPortKind kind) {
  const Runner& own = INFINI_DEREF(runner).runner;
  if (kind == INFINI_OPS_PORT_KIND_INPUT) return own.inputs();
  if (kind == INFINI_OPS_PORT_KIND_OUTPUT) return own.outputs();
  if (kind == INFINI_OPS_PORT_KIND_STATE) return own.states();
  ThrowInvalid("kind is ", static_cast<int>(kind),
               ", which is not a valid kind of port");
}

std::size_t Pick(const RunnerCounts& counts, InfiniOpsRunnerCount which) {
  switch (which) {
    case INFINI_OPS_RUNNER_COUNT_HITS:
      return counts.hits;
    case INFINI_OPS_RUNNER_COUNT_MISSES:
      return counts.misses;
    case INFINI_OPS_RUNNER_COUNT_EVICTIONS:
      return counts.evictions;
    case INFINI_OPS_RUNNER_COUNT_EXECS:
      return counts.execs;
    case INFINI_OPS_RUNNER_COUNT_ARENA_BYTES:
      return counts.arena_bytes;
    case INFINI_OPS_RUNNER_COUNT_ROWS:
      return counts.rows;
    case INFINI_OPS_RUNNER_COUNT_FILLER_ROWS:
      return counts.filler_rows;
  }
  ThrowInvalid("invalid counter ", static_cast<int>(which));
}

void GiveDevice(Device device, InfiniOpsDeviceType* device_type,
                int32_t* device_index) {
  int32_t& index = INFINI_DEREF(device_index);
  INFINI_DEREF(device_type) = FromDeviceType(device.type());
  index = device.index();
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerCount(
    InfiniOpsRunner runner, InfiniOpsRunnerCount which, size_t* count) {
  return Guard([&] {
    INFINI_DEREF(count) = Pick(INFINI_DEREF(runner).runner.counts(), which);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerDevice(
    InfiniOpsRunner runner, InfiniOpsDeviceType* device_type,
    int32_t* device_index) {
  return Guard([&] {
    GiveDevice(INFINI_DEREF(runner).runner.device(), device_type, device_index);
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetRunnerBatchExtent(InfiniOpsRunner runner, const char** extent) {
  return Guard([&] {
    INFINI_DEREF(extent) = INFINI_DEREF(runner).runner.batch_extent().c_str();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerObstacleToBatching(
    InfiniOpsRunner runner, const char** reason) {
  return Guard([&] {
    INFINI_DEREF(reason) =
        INFINI_DEREF(runner).runner.obstacle_to_batching().c_str();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsIsRunnerPure(InfiniOpsRunner runner,
                                                     bool* pure) {
  return Guard(
      [&] { INFINI_DEREF(pure) = INFINI_DEREF(runner).runner.is_pure(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsIsRunnerExtentPadded(
    InfiniOpsRunner runner, const char* extent, bool* padded) {
  return Guard([&] {
    INFINI_DEREF(padded) =
        INFINI_DEREF(runner).runner.IsPadded(&INFINI_DEREF(extent));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerBucket(InfiniOpsRunner runner,
                                                        const char* extent,
                                                        int64_t size,
                                                        int64_t* bucket) {
  return Guard([&] {
    INFINI_DEREF(bucket) =
        static_cast<int64_t>(INFINI_DEREF(runner).runner.BucketOf(
            &INFINI_DEREF(extent), ToSize("size", size)));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetRunnerGuardCount(InfiniOpsRunner runner, size_t* count) {
  return Guard([&] {
    INFINI_DEREF(count) = INFINI_DEREF(runner).runner.guards().size();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerGuard(InfiniOpsRunner runner,
                                                       size_t index,
                                                       const char** guard) {
  return Guard([&] {
    const std::vector<std::string>& guards =
        INFINI_DEREF(runner).runner.guards();
    if (index >= guards.size())
      ThrowInvalid("index is ", index, ", but there are ", guards.size(),
                   " guards");
    INFINI_DEREF(guard) = guards[index].c_str();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerPortCount(
    InfiniOpsRunner runner, InfiniOpsPortKind kind, size_t* count) {
  return Guard([&] { INFINI_DEREF(count) = PortsOf(runner, kind).size(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerPort(InfiniOpsRunner runner,
                                                      InfiniOpsPortKind kind,
                                                      size_t index,
                                                      InfiniOpsPort* port) {
  return Guard([&] {
    const std::vector<Port>& ports = PortsOf(runner, kind);
    if (index >= ports.size())
      ThrowInvalid("index is ", index, ", but there are ", ports.size(),
                   " ports");
    INFINI_DEREF(port) = reinterpret_cast<InfiniOpsPort>(&ports[index]);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortName(InfiniOpsPort port,
                                                    const char** name) {
  return Guard([&] { INFINI_DEREF(name) = PortOf(port).name.c_str(); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetPortDataType(InfiniOpsPort port, InfiniOpsDataType* data_type) {
  return Guard(
      [&] { INFINI_DEREF(data_type) = FromDataType(PortOf(port).dtype); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetPortDevice(InfiniOpsPort port, InfiniOpsDeviceType* device_type,
                       int32_t* device_index) {
  return Guard(
      [&] { GiveDevice(PortOf(port).device, device_type, device_index); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortRank(InfiniOpsPort port,
                                                    int32_t* rank) {
  return Guard([&] {
    INFINI_DEREF(rank) = static_cast<int32_t>(PortOf(port).axes.size());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortAxis(InfiniOpsPort port,
                                                    int32_t axis,
                                                    const char** extent,
                                                    int64_t* size) {
  return Guard([&] {
    const Port::Axis& found = AxisOf(port, axis);
    int64_t& captured = INFINI_DEREF(size);
    INFINI_DEREF(extent) = found.extent.c_str();
    captured = static_cast<int64_t>(found.size);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortAxisExpression(
    InfiniOpsPort port, int32_t axis, const char** expression) {
  return Guard([&] {
    INFINI_DEREF(expression) = AxisOf(port, axis).expression.c_str();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetPortFiller(InfiniOpsPort port,
                                                      bool* has_filler,
                                                      double* filler) {
  return Guard([&] {
    const std::optional<Scalar>& own = PortOf(port).filler;
    double& value = INFINI_DEREF(filler);
    INFINI_DEREF(has_filler) = own.has_value();
    if (own) value = own->ToDouble();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsIsPortWritten(InfiniOpsPort port,
                                                      bool* written) {
  return Guard([&] { INFINI_DEREF(written) = PortOf(port).written; });
}

}  // extern "C"
}  // namespace infini::ops::capi
