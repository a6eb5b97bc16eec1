// Token generation for many requests at once, on a decoder's step graph.
//
//   Engine engine(LoadGraph("decoder.safetensors"));
//   Generation generation = engine.Submit(prompt);  // On any thread.
//   generation.Wait();
//   std::vector<TokenId> answer = generation.Tokens();
//
// docs/generation.md says what a step graph takes and gives.
#ifndef INFINI_ENGINE_H_
#define INFINI_ENGINE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "infini/batcher.h"
#include "infini/graph.h"

namespace infini::ops {
namespace generation {

struct Sequence;
class Service;

}  // namespace generation

using TokenId = std::int32_t;

inline constexpr std::size_t kAllTokens = SIZE_MAX;
inline constexpr std::size_t kMaxTopLogprobs = 64;

// The defaults are greedy, and change no logit.
struct Sampling {
  // Divides the logits. 0 is greedy.
  float temperature = 0;
  // If positive, only that many of the likeliest tokens can be drawn;
  std::size_t top_k = 0;
  // of those, the fewest that hold this share of the probability;
  float top_p = 1;
  // and of those, the ones with this share of the likeliest's probability.
  float min_p = 0;
  // The n-th token takes the n-th draw of this seed.
  std::uint64_t seed = 0;
  // Divides a positive logit, and multiplies a negative one, of each token that
  // is in the prompt or was generated.
  float repetition_penalty = 1;
  // Is subtracted from the logit of each token that was generated,
  float presence_penalty = 0;
  // and this once for each time that it was.
  float frequency_penalty = 0;
};

// The model's own: before penalties, masks and temperature.
struct Logprobs {
  float chosen = 0;
  std::vector<std::pair<TokenId, float>> top;  // The best first.
};

// A request ends exactly once, for one of the last five.
enum class FinishReason { kNone, kStop, kLength, kCancelled, kTimeout, kError };

struct Progress {
  std::size_t tokens = 0;         // New ones.
  std::size_t cached_tokens = 0;  // Of the prompt, found in the prefix cache.
  FinishReason finish = FinishReason::kNone;
};

// One request. Copies are the same request, and may outlive the engine.
// Dropping them all does not cancel it. Thread-safe.
class INFINI_OPS_API Generation {
 public:
  Generation(std::shared_ptr<generation::Service> service,
             std::shared_ptr<generation::Sequence> sequence)
      : service_(std::move(service)), sequence_(std::move(sequence)) {}

  Progress progress() const;
  // Whether it has that many new tokens, or has ended, by the time that `limit`
  // is up. The caller runs the engine's steps meanwhile, unless another thread
  // does, and so may return up to one step late.
  bool Wait(std::size_t tokens = kAllTokens, Duration limit = kForever) const;

  // Up to `count` of the new tokens so far, from number `first` on. A stop
  // token is the last of them.
  std::vector<TokenId> Tokens(std::size_t first = 0,
                              std::size_t count = kAllTokens) const;
  // Of new token number `index`. The request must have asked for them.
  Logprobs LogprobsOf(std::size_t index) const;
  // Throws what ended it, if that was an error.
  void RequireNoError() const;

  // For a masked request: the ids that its next token may have. Bit `id % 32`
  // of word `id / 32` allows one. Does nothing once the request has ended.
  void Allow(Span<std::uint32_t> mask) const;
  // Ends it, unless it has ended, and says whether this call did.
  bool Cancel() const;

 private:
  std::shared_ptr<generation::Service> service_;
  std::shared_ptr<generation::Sequence> sequence_;
};

struct GenerationOptions {
  // By default, as many as fit the context and the cache.
  std::optional<std::size_t> max_new_tokens;
  // By default, the model's.
  std::optional<std::vector<TokenId>> stop_tokens;
  Sampling sampling;
  // From submission to its last token.
  Duration timeout = kForever;
  // If given, each token gets its log-probability and that many of the best.
  std::optional<std::size_t> logprobs;
  // It waits for Generation::Allow before each token, and stalls no other.
  bool masked = false;
  // Whether a thread of the engine runs steps for it. If not, it advances only
  // while some thread waits, which spares a waiting caller two hand-offs.
  bool background = true;
  // Gets each new token once, in order. Its last call, and only that, has a
  // reason. It runs between two steps, on the thread that ran them, and implies
  // `background`. It may submit, allow, cancel and close, but not wait. What it
  // throws is dropped.
  std::function<void(const Generation&, Span<TokenId> tokens, FinishReason)>
      on_update;
  // It is refused with a RequestError if this many requests are waiting.
  std::size_t max_waiting = SIZE_MAX;
};

struct EngineOptions {
  // The most that the KV cache grows to, rounded up to whole pages. By default,
  // the context or 8,192, whichever is more.
  std::optional<std::size_t> cache_tokens;
  // The cache takes new memory, in place of pages that only the prefix cache
  // holds, until those have this many tokens. 0 turns prefix caching off.
  std::size_t prefix_cache_tokens = 8192;
  // How many tokens a step is filled up to with chunks of prompts. By default,
  // 128 on a CPU and 2,048 on a GPU.
  std::optional<std::size_t> step_tokens;
};

// What a step graph says of its decoder.
struct DecoderInfo {
  std::size_t vocab_size = 0;
  std::size_t context_length = 0;
  std::size_t page_size = 0;
  std::size_t max_batch = 0;
  std::vector<TokenId> stop_tokens;
  float repetition_penalty = 1;
};

struct EngineStatistics {
  // As of now.
  std::size_t running = 0;
  std::size_t waiting = 0;
  std::size_t pages_total = 0;   // The most that the cache may grow to.
  std::size_t pages_used = 0;    // By running requests.
  std::size_t pages_cached = 0;  // By the prefix cache alone.

  // Requests. All but the refused ones, which met a full queue, are submitted.
  std::size_t submitted = 0;
  std::size_t refused = 0;
  std::array<std::size_t, 6> finished{};  // By FinishReason.

  std::size_t prompt_tokens = 0;  // Of the requests that started.
  std::size_t cached_tokens = 0;  // Those of them that the prefix cache held.
  std::size_t generated_tokens = 0;
  std::size_t steps = 0;
  std::size_t preemptions = 0;

  // In pages.
  std::size_t prefix_hits = 0;
  std::size_t prefix_misses = 0;
  std::size_t prefix_evictions = 0;
};

// Continuous batching over a paged KV cache of its own. Thread-safe. A forked
// child can use it: each inherited request rests there until it is asked about.
class INFINI_OPS_API Engine {
 public:
  // Throws if the graph is no step graph, and says why.
  explicit Engine(const Graph& step, const EngineOptions& options = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  // Closes it.
  ~Engine();

  const DecoderInfo& decoder() const;

  // If this throws there is no request, and no callback. Without options, the
  // request is greedy and has the model's repetition penalty.
  Generation Submit(Span<TokenId> prompt, GenerationOptions options);
  Generation Submit(Span<TokenId> prompt);

  // Rejects new requests, cancels the others, and waits for their last
  // callbacks. In a callback, it does not wait.
  void Close();

  EngineStatistics statistics() const;

 private:
  std::shared_ptr<generation::Service> service_;
};

}  // namespace infini::ops

#endif  // INFINI_ENGINE_H_
