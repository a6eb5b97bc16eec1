// The public classes: they check their arguments, and call the service.
#include "infini/engine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/throw.h"
#include "graph/generation/logits.h"
#include "graph/generation/service.h"

namespace infini::ops {
namespace {

using generation::Sequence;
using generation::Stepper;

void Require(bool holds, const char* name, float value, const char* wanted) {
  if (!holds || !std::isfinite(value))
    ThrowInvalid(name, " is ", value, ", but must be ", wanted);
}

void Validate(const Sampling& given) {
  Require(given.temperature >= 0, "temperature", given.temperature,
          "finite and at least 0");
  Require(given.top_p > 0 && given.top_p <= 1, "top_p", given.top_p,
          "above 0 and at most 1");
  Require(given.min_p >= 0 && given.min_p <= 1, "min_p", given.min_p,
          "from 0 to 1");
  Require(given.repetition_penalty > 0, "repetition_penalty",
          given.repetition_penalty, "finite and above 0");
  Require(true, "presence_penalty", given.presence_penalty, "finite");
  Require(true, "frequency_penalty", given.frequency_penalty, "finite");
}

void RequireInVocabulary(Span<TokenId> tokens, std::size_t vocab_size) {
  for (const TokenId token : tokens) {
    if (static_cast<std::size_t>(token) >= vocab_size)
      ThrowInvalid("the token id ", token, " is outside the vocabulary of ",
                   vocab_size);
  }
}

std::size_t MaxNewTokens(const Stepper& stepper, std::size_t prompt,
                         std::optional<std::size_t> wanted) {
  const std::size_t limit = stepper.max_length();
  if (prompt <= limit && wanted.value_or(1) <= limit - prompt)
    return wanted.value_or(limit - prompt);
  const bool is_context = limit == stepper.contract().decoder.context_length;
  ThrowInvalid("the prompt's ", prompt, " tokens and ", wanted.value_or(1),
               " new ones exceed ",
               is_context ? "the model's context of " : "the whole cache of ",
               limit, is_context ? "" : "; raise cache_tokens");
}

// Fills in the defaults, and checks the rest.
void Complete(const Stepper& stepper, Span<TokenId> prompt,
              GenerationOptions& options) {
  const DecoderInfo& decoder = stepper.contract().decoder;
  if (prompt.empty()) ThrowInvalid("the prompt is empty");
  options.max_new_tokens =
      MaxNewTokens(stepper, prompt.size(), options.max_new_tokens);
  RequireInVocabulary(prompt, decoder.vocab_size);
  if (!options.stop_tokens) options.stop_tokens = decoder.stop_tokens;
  RequireInVocabulary(*options.stop_tokens, decoder.vocab_size);
  Validate(options.sampling);
  options.sampling.top_k = std::min(options.sampling.top_k, decoder.vocab_size);
  if (options.logprobs > kMaxTopLogprobs)
    ThrowInvalid("logprobs is ", options.logprobs.value_or(0),
                 ", but must be at most ", kMaxTopLogprobs);
  if (options.timeout < Duration::zero())
    ThrowInvalid("timeout must not be negative, but is ",
                 options.timeout.count(), " ns");
  options.background |= options.on_update != nullptr;
  if (!stepper.contract().has_collectives) return;

  if (options.on_update || options.masked || options.timeout != kForever)
    ThrowUnsupported(
        "a parallel model's request cannot have a callback, a mask or a "
        "time-out, since every rank must take the same steps");
  options.background = false;
}

}  // namespace

Progress Generation::progress() const {
  const auto lock = service_->LockFor(sequence_);
  return {sequence_->new_count(), sequence_->found_in_cache, sequence_->finish};
}

bool Generation::Wait(std::size_t tokens, Duration limit) const {
  const Generation self = *this;  // A callback may destroy this one.
  return self.service_->Wait(self.sequence_, tokens, limit);
}

std::vector<TokenId> Generation::Tokens(std::size_t first,
                                        std::size_t count) const {
  const auto lock = service_->LockFor(sequence_);
  first = std::min(first, sequence_->new_count());
  const TokenId* begin =
      sequence_->tokens.data() + sequence_->prompt_length + first;
  return {begin, begin + std::min(count, sequence_->new_count() - first)};
}

Logprobs Generation::LogprobsOf(std::size_t index) const {
  if (!sequence_->options.logprobs)
    ThrowInvalid("the request did not ask for log-probabilities");
  const auto lock = service_->LockFor(sequence_);
  if (index >= sequence_->new_count())
    Throw(Error::Code::kOutOfRange, "the request has no token number ", index,
          ": it has ", sequence_->new_count(), " so far");
  return sequence_->logprobs[index];
}

void Generation::RequireNoError() const {
  const auto lock = service_->LockFor(sequence_);
  if (sequence_->finish == FinishReason::kError)
    std::rethrow_exception(sequence_->error);
}

void Generation::Allow(Span<std::uint32_t> mask) const {
  if (!sequence_->options.masked)
    ThrowInvalid("the request takes no mask; submit it as masked");
  const std::size_t vocab = service_->stepper().contract().decoder.vocab_size;
  const std::size_t words = DivideUp(vocab, generation::kMaskWordBits);
  if (mask.size() != words)
    ThrowInvalid("the mask has ", mask.size(), " words, but a vocabulary of ",
                 vocab, " needs ", words);
  service_->Allow(sequence_, mask);
}

bool Generation::Cancel() const {
  const Generation self = *this;  // Its callback may destroy this one.
  return self.service_->Cancel(*self.sequence_);
}

Engine::Engine(const Graph& step, const EngineOptions& options)
    : service_(std::make_shared<generation::Service>(step, options)) {}

Engine::~Engine() { Close(); }

const DecoderInfo& Engine::decoder() const {
  return service_->stepper().contract().decoder;
}

Generation Engine::Submit(Span<TokenId> prompt, GenerationOptions options) {
  Complete(service_->stepper(), prompt, options);
  auto sequence = std::make_shared<Sequence>(prompt, std::move(options));
  sequence->deadline =
      generation::After(generation::Clock::now(), sequence->options.timeout);
  // Its callback may destroy this engine at any time from here on.
  std::shared_ptr<generation::Service> service = service_;
  service->Submit(sequence);
  return {std::move(service), std::move(sequence)};
}

Generation Engine::Submit(Span<TokenId> prompt) {
  GenerationOptions options;
  options.sampling.repetition_penalty = decoder().repetition_penalty;
  return Submit(prompt, std::move(options));
}

void Engine::Close() {
  // A callback may destroy this engine meanwhile.
  const std::shared_ptr<generation::Service> service = service_;
  service->Close();
}

EngineStatistics Engine::statistics() const { return service_->statistics(); }

}  // namespace infini::ops
