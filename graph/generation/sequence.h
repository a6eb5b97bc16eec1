// The state of one request, and its part in one step.
#ifndef GRAPH_GENERATION_SEQUENCE_H_
#define GRAPH_GENERATION_SEQUENCE_H_

#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/batching/policy.h"
#include "infini/engine.h"

namespace infini::ops::generation {

using batching::After;
using batching::Clock;
using batching::kNever;
using batching::Time;

using Page = std::int32_t;
using Sequences = std::list<std::shared_ptr<Sequence>>;

inline bool HasPenalties(const Sampling& sampling) {
  return sampling.repetition_penalty != 1 || sampling.presence_penalty != 0 ||
         sampling.frequency_penalty != 0;
}

// The engine's lock guards it. A step reads it without, so while `in_step`
// nothing that a step reads may change.
struct Sequence {
  // `options` has its length and its stop tokens.
  Sequence(Span<TokenId> prompt, GenerationOptions options)
      : options(std::move(options)),
        prompt_length(prompt.size()),
        tokens(prompt.begin(), prompt.end()) {
    if (!HasPenalties(this->options.sampling)) return;
    for (const TokenId token : prompt) times_generated[token];
  }

  std::size_t new_count() const { return tokens.size() - prompt_length; }
  std::size_t max_length() const {
    return prompt_length + options.max_new_tokens.value_or(0);
  }
  std::size_t uncached() const { return tokens.size() - cached; }
  bool awaits_mask() const { return options.masked && mask.empty(); }
  bool has_ended() const { return finish != FinishReason::kNone; }

  GenerationOptions options;
  std::size_t prompt_length;
  Time deadline = kNever;

  std::vector<TokenId> tokens;  // The prompt, and then each new one.
  std::vector<Logprobs> logprobs;
  // With penalties, for each of the tokens.
  std::unordered_map<TokenId, std::uint32_t> times_generated;
  std::vector<std::uint32_t> mask;  // For the next token.
  Time last_token_at;
  std::size_t reported = 0;  // How many new tokens `on_update` has had.

  std::vector<Page> pages;
  std::size_t cached = 0;  // How many of the tokens are in those.
  bool has_started = false;
  std::size_t found_in_cache = 0;  // Of the prompt, when it started.

  FinishReason finish = FinishReason::kNone;
  std::exception_ptr error;

  // Which of the scheduler's lists has it, if any, and where.
  Sequences* list = nullptr;
  Sequences::iterator place;
  bool in_step = false;
};

struct StepEntry {
  Sequence* sequence;
  std::size_t count;  // How many of its uncached tokens it feeds in.
  bool chooses;       // Whether those are all, so that it gets a new one.

  // What the step made of it.
  TokenId token = 0;
  Logprobs logprobs;
  std::exception_ptr error;
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_SEQUENCE_H_
