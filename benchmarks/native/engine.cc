// The generation engine's own time in a step of 16 sequences. The graph does
// next to nothing, but has the 60 caches of a 30-layer model, and the whole
// step is timed: scheduling, the inputs, the runner and the draw.
#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "infini/ops.h"

namespace infini::ops {
namespace {

constexpr std::int64_t kVocab = 16;
constexpr std::int64_t kMaxBatch = 32;
constexpr std::size_t kSequences = 16;
constexpr std::size_t kPromptTokens = 8;
constexpr std::size_t kSteps = 504;
constexpr int kCaches = 60;

// Each token is followed by the next id.
Graph SuccessorGraph() {
  using Shape = std::vector<Extent>;
  std::vector<float> scores(kVocab * kVocab);
  for (std::int64_t id = 0; id < kVocab; ++id)
    scores[id * kVocab + (id + 1) % kVocab] = 1;
  const OwnedTensor table =
      Constant({}, Tensor(scores.data(), Tensor::Shape{kVocab, kVocab}));

  Capture capture;
  const Shape rows{capture.NameExtent("tokens")};
  const Extent choices = capture.NameExtent("choices");
  const OwnedTensor tokens = capture.AddInput("tokens", rows, DataType::kInt64);
  for (const char* name : {"positions", "slots"})
    capture.AddInput(name, rows, DataType::kInt64);
  capture.AddInput("block_table", Shape{kMaxBatch, capture.NameExtent("width")},
                   DataType::kInt32);
  for (const char* name : {"query_starts", "key_starts"})
    capture.AddInput(name, Shape{kMaxBatch + 1}, DataType::kInt32);
  const OwnedTensor last_rows =
      capture.AddInput("last_rows", Shape{choices}, DataType::kInt64);
  for (int i = 0; i < kCaches; ++i) {
    capture.AddState("cache" + std::to_string(i),
                     Shape{capture.NameExtent("pages"), 16, 3, 64},
                     DataType::kFloat32);
  }
  OwnedTensor context =
      capture.AddState("context_length", Shape{1}, DataType::kInt64);
  *static_cast<std::int64_t*>(context.data()) = 8192;

  const OwnedTensor last =
      capture.NewTemporary(Shape{choices}, DataType::kInt64);
  const OwnedTensor logits =
      capture.NewTemporary(Shape{choices, kVocab}, DataType::kFloat32);
  functional::IndexSelect(capture.handle(), {}, tokens, last_rows, 0, last);
  functional::Embedding(capture.handle(), {}, last, table, logits);
  capture.AddOutput(logits, "logits");
  return capture.End();
}

void TimeSteps(benchmark::State& state) {
  Engine engine(SuccessorGraph());
  std::vector<TokenId> prompt(kPromptTokens);
  std::uint32_t requests = 0;
  bool right = true;
  while (state.KeepRunningBatch(kSteps)) {
    const std::size_t steps = engine.statistics().steps;
    std::vector<Generation> generations;
    for (std::size_t i = 0; i < kSequences; ++i, ++requests) {
      // New prompts, so that pages are indexed and evicted.
      for (std::size_t at = 0; at + 1 < kPromptTokens; ++at)
        prompt[at] = static_cast<TokenId>((requests >> (4 * at)) % kVocab);
      generations.push_back(engine.Submit(
          prompt, {.max_new_tokens = kSteps, .background = false}));
    }
    for (const Generation& generation : generations) {
      generation.Wait();
      right &= generation.Tokens(kSteps - 1) ==
               std::vector{static_cast<TokenId>(kSteps % kVocab)};
    }
    right &= engine.statistics().steps == steps + kSteps;
  }
  if (!right) state.SkipWithError("a result is wrong");
}
BENCHMARK(TimeSteps)->Name("engine/step")->UseRealTime();

}  // namespace
}  // namespace infini::ops
