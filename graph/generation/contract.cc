#include "graph/generation/contract.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "eager/core/throw.h"
#include "eager/ops/sampling.h"
#include "graph/ir/names.h"
#include "graph/ir/traits.h"

namespace infini::ops::generation {
namespace {

using graph::ShapeText;

constexpr std::string_view kPagesExtent = "pages";
// Positions, slots and pages must fit 32 bits.
constexpr std::int64_t kMaxContextLength = std::int64_t{1} << 30;
constexpr std::size_t kMaxBatch = std::size_t{1} << 16;

// An axis with this name, or else of a fixed size: any from 1 up, if `size` is
// 0.
struct Axis {
  std::string_view extent;
  std::size_t size = 0;

  bool Fits(const Port::Axis& axis) const {
    return axis.extent == extent &&
           (!extent.empty() || (size == 0 ? axis.size > 0 : axis.size == size));
  }
  std::string ToString() const {
    if (!extent.empty()) return std::string(extent);
    return size == 0 ? "a fixed size" : std::to_string(size);
  }
};

void RequireForm(const Port& port, DataType dtype,
                 const std::vector<Axis>& axes) {
  if (port.dtype == dtype && std::ranges::equal(axes, port.axes, &Axis::Fits))
    return;
  std::vector<std::string> wanted;
  wanted.reserve(axes.size());
  for (const Axis& axis : axes) wanted.push_back(axis.ToString());
  ThrowInvalid("'", port.name, "' is ", port.dtype, " ", ShapeText(port),
               ", but must be ", dtype, " ", Span<std::string>(wanted));
}

const Port* Find(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found != ports.end() ? &*found : nullptr;
}

void ReadInputs(const std::vector<Port>& inputs, Contract& contract) {
  const auto read = [&](StepInput input, const char* name, DataType dtype,
                        const std::vector<Axis>& axes) -> const Port& {
    const Port* port = Find(inputs, name);
    if (port == nullptr)
      ThrowInvalid("it has no input '", name, "'; its inputs are ",
                   graph::ListNames(inputs));
    RequireForm(*port, dtype, axes);
    if (port->written) ThrowInvalid("it writes its input '", name, "'");
    contract.places[input] = port - inputs.data();
    return *port;
  };
  read(kTokens, "tokens", DataType::kInt64, {{"tokens"}});
  read(kPositions, "positions", DataType::kInt64, {{"tokens"}});
  read(kSlots, "slots", DataType::kInt64, {{"tokens"}});
  const std::size_t max_batch =
      read(kBlockTable, "block_table", DataType::kInt32, {{}, {"width"}})
          .axes[0]
          .size;
  read(kQueryStarts, "query_starts", DataType::kInt32, {{"", max_batch + 1}});
  read(kKeyStarts, "key_starts", DataType::kInt32, {{"", max_batch + 1}});
  read(kLastRows, "last_rows", DataType::kInt64, {{"choices"}});
  if (inputs.size() > kStepInputCount)
    ThrowInvalid("it has the inputs ", graph::ListNames(inputs),
                 ", but the engine fills only ",
                 static_cast<int>(kStepInputCount), " of them");
  if (max_batch > kMaxBatch)
    ThrowInvalid("it takes ", max_batch, " sequences, but the limit is ",
                 kMaxBatch);
  contract.decoder.max_batch = max_batch;
}

void ReadOutput(const std::vector<Port>& outputs, Contract& contract) {
  if (outputs.size() != 1 || outputs[0].name != "logits")
    ThrowInvalid("its outputs are ", graph::ListNames(outputs),
                 ", but must be only 'logits'");
  RequireForm(outputs[0], DataType::kFloat32, {{"choices"}, {}});
  contract.decoder.vocab_size = outputs[0].axes[1].size;
  contract.device = outputs[0].device;
  if (contract.decoder.vocab_size > std::size_t{1} << kMaxTokenBits)
    ThrowInvalid("its vocabulary of ", contract.decoder.vocab_size,
                 " is past the limit of 2^", kMaxTokenBits);
}

void ReadCaches(const std::vector<Port>& states, Contract& contract) {
  for (const Port& state : states) {
    if (state.axes.empty() || state.axes[0].extent != kPagesExtent) {
      if (state.written)
        ThrowInvalid("it writes the state '", state.name, "' of shape ",
                     ShapeText(state),
                     ", but only a cache, with 'pages' on axis 0, may change");
      continue;
    }
    std::vector<Axis> axes(std::max<std::size_t>(state.axes.size(), 2));
    axes[0].extent = kPagesExtent;
    axes[1].size = contract.decoder.page_size;
    RequireForm(state, state.dtype, axes);
    contract.decoder.page_size = state.axes[1].size;
    contract.caches.push_back(&state);
  }
  if (contract.caches.empty())
    ThrowInvalid("it has no cache: a state of shape [pages, page size, ...]");
}

// Empty if the graph has no such state.
template <typename T>
std::vector<T> ReadSetting(const graph::RunnerImpl& runner, const char* name,
                           DataType dtype, std::size_t size) {
  const Port* port = Find(runner.interface().states, name);
  if (port == nullptr) return {};
  RequireForm(*port, dtype, {{"", size}});
  const OwnedTensor values = Snapshot(Handle(), runner.State(name), Device());
  const auto* first = static_cast<const T*>(values.data());
  return {first, first + values.numel()};
}

void ReadSettings(const graph::RunnerImpl& runner, DecoderInfo& decoder) {
  const auto context =
      ReadSetting<std::int64_t>(runner, "context_length", DataType::kInt64, 1);
  if (context.empty()) ThrowInvalid("it has no state 'context_length'");
  if (context[0] < 1 || context[0] > kMaxContextLength)
    ThrowInvalid("'context_length' holds ", context[0],
                 ", but must be from 1 to ", kMaxContextLength);
  decoder.context_length = context[0];

  for (const std::int64_t token :
       ReadSetting<std::int64_t>(runner, "stop_tokens", DataType::kInt64, 0)) {
    RequireIndex("'stop_tokens'", token, decoder.vocab_size);
    decoder.stop_tokens.push_back(static_cast<TokenId>(token));
  }
  for (const float penalty : ReadSetting<float>(runner, "repetition_penalty",
                                                DataType::kFloat32, 1)) {
    if (!std::isfinite(penalty) || penalty <= 0)
      ThrowInvalid("'repetition_penalty' holds ", penalty,
                   ", but must be finite and above 0");
    decoder.repetition_penalty = penalty;
  }
}

bool ReadsVariables(const graph::Recording& recording,
                    const std::vector<const Port*>& caches) {
  const graph::Program& program = recording.program;
  std::vector<bool> varies(program.buffers.size());
  for (graph::BufferId id = 0; id < varies.size(); ++id) {
    const auto& owners = recording.bindings[id].owners;
    varies[id] =
        program.buffers[id].kind == graph::Buffer::Kind::kBorrowed &&
        (owners.empty() || std::ranges::any_of(owners, &Storage::writable));
  }
  for (const graph::NamedView& state : recording.shape_env.states) {
    varies[state.view.buffer] =
        std::ranges::count(caches, state.name, &Port::name) == 0;
  }
  return std::ranges::any_of(program.nodes, [&](const graph::Node& node) {
    return std::ranges::any_of(node.accesses, [&](const graph::Access& access) {
      return Reads(access.role) && varies[access.view.buffer];
    });
  });
}

}  // namespace

Contract::Contract(const graph::RunnerImpl& runner)
    : has_collectives(std::ranges::any_of(runner.recording().program.nodes,
                                          graph::IsCollective)) {
  WithErrorContext("the graph is no step graph", [&] {
    ReadInputs(runner.interface().inputs, *this);
    ReadOutput(runner.interface().outputs, *this);
    ReadCaches(runner.interface().states, *this);
    ReadSettings(runner, decoder);
  });
  for (const graph::Recording* each : runner.recording().Cases())
    reads_variables |= ReadsVariables(*each, caches);
}

}  // namespace infini::ops::generation
