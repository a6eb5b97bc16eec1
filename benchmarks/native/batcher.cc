// What one trivial request costs from C, from submission to its checked result.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <utility>

#include "benchmarks/native/c_tensor.h"
#include "infini/ops.h"

namespace {

constexpr std::int64_t kWidth = 16;
constexpr std::size_t kInFlight = 256;
// The batch size of a batcher with the default options.
constexpr std::size_t kBatch = 32;

template <std::int64_t kRows>
struct Matrix {
  Matrix() { tensor = NewMatrixOn(values.data(), kRows, kWidth); }
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix() { infiniOpsDestroyTensor(tensor); }

  alignas(64) std::array<float, kRows * kWidth> values{};
  InfiniOpsTensor tensor = nullptr;
};
using Row = Matrix<1>;

// A batcher for y = x + 1.
InfiniOpsBatcher NewBatcher() {
  const Matrix<2> x;
  const Matrix<2> y;
  InfiniOpsHandle handle = nullptr;
  InfiniOpsGraph graph = nullptr;
  InfiniOpsRunner runner = nullptr;
  InfiniOpsBatcher batcher = nullptr;
  infiniOpsCreateHandle(&handle);
  infiniOpsBeginCapture(handle);
  infiniOpsAddScalar(handle, nullptr, x.tensor, 1, y.tensor);
  infiniOpsEndCapture(handle, &graph);
  infiniOpsMarkGraphInput(graph, x.tensor, "x");
  infiniOpsNameGraphAxis(graph, x.tensor, 0, "batch");
  infiniOpsMarkGraphOutput(graph, y.tensor, "y");
  infiniOpsCreateRunner(graph, nullptr, &runner);
  infiniOpsCreateBatcher(runner, nullptr, &batcher);
  infiniOpsDestroyRunner(runner);
  infiniOpsDestroyGraph(graph);
  infiniOpsDestroyHandle(handle);
  return batcher;
}

// Each request holds its own number, and must get its own answer.
float ValueOf(std::size_t request) {
  return static_cast<float>(request % 65536);
}

bool IsAnswer(InfiniOpsTicket ticket, std::size_t request, const Row& result) {
  return infiniOpsReadTicketOutput(nullptr, ticket, "y", result.tensor) ==
             INFINI_OPS_STATUS_SUCCESS &&
         std::ranges::count(result.values, ValueOf(request) + 1) == kWidth;
}

// A round ends with nothing in flight, so that all of its work is timed.
constexpr std::size_t kRound = 64 * kInFlight;

void TimeTickets(benchmark::State& state) {
  InfiniOpsBatcher batcher = NewBatcher();
  Row row;
  const Row result;
  std::array<InfiniOpsTicket, kInFlight> tickets{};
  bool right = true;
  while (state.KeepRunningBatch(kRound)) {
    for (std::size_t i = 0; i < kRound + kInFlight; ++i) {
      InfiniOpsTicket& ticket = tickets[i % kInFlight];
      if (i >= kInFlight) {
        right &= IsAnswer(ticket, i - kInFlight, result);
        infiniOpsDestroyTicket(std::exchange(ticket, nullptr));
      }
      if (i >= kRound) continue;
      row.values.fill(ValueOf(i));
      infiniOpsSubmit(nullptr, batcher, nullptr, &row.tensor, 1, INFINITY,
                      &ticket);
    }
  }
  infiniOpsDestroyBatcher(batcher);
  if (!right) state.SkipWithError("a result is wrong");
}
BENCHMARK(TimeTickets)->Name("batcher/tickets")->UseRealTime();

// Checks the answers, which come in order, and makes room for more.
struct Receiver {
  static void OnEnd(InfiniOpsTicket ticket, void* context) {
    Receiver& self = *static_cast<Receiver*>(context);
    self.right &= IsAnswer(ticket, self.received++, self.result);
    if (self.received % kBatch != 0) return;
    {
      const std::lock_guard lock(self.mutex);
      self.announced = self.received;
    }
    self.changed.notify_one();
  }

  void WaitFor(std::size_t count) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return announced >= count; });
  }

  Row result;
  std::size_t received = 0;
  bool right = true;
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t announced = 0;
};

void TimeCallbacks(benchmark::State& state) {
  InfiniOpsBatcher batcher = NewBatcher();
  Row row;
  Receiver receiver;
  std::size_t sent = 0;
  bool taken = true;
  while (taken && state.KeepRunningBatch(kRound)) {
    for (std::size_t i = 0; taken && i < kRound; ++i, ++sent) {
      if (i % kBatch == 0 && sent >= kInFlight)
        receiver.WaitFor(sent + kBatch - kInFlight);
      row.values.fill(ValueOf(sent));
      taken =
          infiniOpsSubmitWithCallback(nullptr, batcher, nullptr, &row.tensor, 1,
                                      INFINITY, &Receiver::OnEnd, &receiver,
                                      nullptr) == INFINI_OPS_STATUS_SUCCESS;
    }
    if (taken) receiver.WaitFor(sent);
  }
  infiniOpsDestroyBatcher(batcher);
  if (!taken || !receiver.right) state.SkipWithError("a result is wrong");
}
BENCHMARK(TimeCallbacks)->Name("batcher/callbacks")->UseRealTime();

}  // namespace
