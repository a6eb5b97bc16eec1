#include "infini/engine.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "capi/objects.h"
#include "infini/c_engine.h"

struct InfiniOpsEngineOptionsPrivate {
  infini::ops::EngineOptions options;
};

struct InfiniOpsEnginePrivate {
  infini::ops::Engine engine;
};

struct InfiniOpsGenerationOptionsPrivate {
  infini::ops::GenerationOptions options;
  std::optional<float> repetition_penalty;  // By default, the model's.
};

struct InfiniOpsGenerationPrivate {
  infini::ops::Generation generation{nullptr, nullptr};
};

namespace infini::ops::capi {
namespace {

static_assert(static_cast<int>(FinishReason::kError) ==
              INFINI_OPS_FINISH_REASON_ERROR);

// In the order of InfiniOpsEngineStatistic.
constexpr std::size_t EngineStatistics::*kStatistics[] = {
    &EngineStatistics::running,         &EngineStatistics::waiting,
    &EngineStatistics::pages_total,     &EngineStatistics::pages_used,
    &EngineStatistics::pages_cached,    &EngineStatistics::submitted,
    &EngineStatistics::refused,         &EngineStatistics::prompt_tokens,
    &EngineStatistics::cached_tokens,   &EngineStatistics::generated_tokens,
    &EngineStatistics::steps,           &EngineStatistics::preemptions,
    &EngineStatistics::prefix_hits,     &EngineStatistics::prefix_misses,
    &EngineStatistics::prefix_evictions};
static_assert(std::size(kStatistics) ==
              INFINI_OPS_ENGINE_STATISTIC_PREFIX_EVICTIONS + 1);

template <typename T>
Span<T> ListOf(const char* name, const T* values, std::size_t count) {
  if (count > 0) Deref(name, values);
  return {values, count};
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateEngineOptions(InfiniOpsEngineOptions* options) {
  return Create(options);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyEngineOptions(InfiniOpsEngineOptions options) {
  return Destroy(options);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetEngineOptionsCacheTokens(
    InfiniOpsEngineOptions options, size_t tokens) {
  return Guard([&] { INFINI_DEREF(options).options.cache_tokens = tokens; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetEngineOptionsPrefixCacheTokens(
    InfiniOpsEngineOptions options, size_t tokens) {
  return Guard(
      [&] { INFINI_DEREF(options).options.prefix_cache_tokens = tokens; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetEngineOptionsStepTokens(
    InfiniOpsEngineOptions options, size_t tokens) {
  return Guard([&] { INFINI_DEREF(options).options.step_tokens = tokens; });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateEngine(InfiniOpsGraph step, InfiniOpsEngineOptions options,
                      InfiniOpsEngine* engine) {
  return Guard([&] {
    InfiniOpsEngine& result = INFINI_DEREF(engine);
    result = new InfiniOpsEnginePrivate{
        Engine(INFINI_DEREF(step).graph,
               options != nullptr ? options->options : EngineOptions())};
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsCloseEngine(InfiniOpsEngine engine) {
  return Guard([&] { INFINI_DEREF(engine).engine.Close(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyEngine(InfiniOpsEngine engine) {
  return Guard([&] {
    // The last callbacks may still use it.
    if (engine != nullptr) engine->engine.Close();
    delete engine;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineSizes(InfiniOpsEngine engine,
                                                       size_t* vocab_size,
                                                       size_t* context_length) {
  return Guard([&] {
    const DecoderInfo& decoder = INFINI_DEREF(engine).engine.decoder();
    size_t& context = INFINI_DEREF(context_length);
    INFINI_DEREF(vocab_size) = decoder.vocab_size;
    context = decoder.context_length;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineStopTokens(
    InfiniOpsEngine engine, const int32_t** tokens, size_t* count) {
  return Guard([&] {
    const DecoderInfo& decoder = INFINI_DEREF(engine).engine.decoder();
    size_t& size = INFINI_DEREF(count);
    INFINI_DEREF(tokens) = decoder.stop_tokens.data();
    size = decoder.stop_tokens.size();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineStatistic(
    InfiniOpsEngine engine, InfiniOpsEngineStatistic which, size_t* value) {
  return Guard([&] {
    if (which >= std::size(kStatistics))
      ThrowInvalid("invalid statistic ", static_cast<int>(which));
    INFINI_DEREF(value) =
        INFINI_DEREF(engine).engine.statistics().*kStatistics[which];
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineFinishCount(
    InfiniOpsEngine engine, InfiniOpsFinishReason reason, size_t* count) {
  return Guard([&] {
    if (reason > INFINI_OPS_FINISH_REASON_ERROR)
      ThrowInvalid("invalid finish reason ", static_cast<int>(reason));
    INFINI_DEREF(count) =
        INFINI_DEREF(engine).engine.statistics().finished[reason];
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateGenerationOptions(InfiniOpsGenerationOptions* options) {
  return Create(options);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGenerationOptions(InfiniOpsGenerationOptions options) {
  return Destroy(options);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsMaxNewTokens(
    InfiniOpsGenerationOptions options, size_t count) {
  return Guard([&] { INFINI_DEREF(options).options.max_new_tokens = count; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsStopTokens(
    InfiniOpsGenerationOptions options, const int32_t* tokens, size_t count) {
  return Guard([&] {
    const Span<TokenId> list = ListOf("tokens", tokens, count);
    INFINI_DEREF(options).options.stop_tokens =
        std::vector(list.begin(), list.end());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsSampling(
    InfiniOpsGenerationOptions options, float temperature, size_t top_k,
    float top_p, float min_p, uint64_t seed) {
  return Guard([&] {
    Sampling& sampling = INFINI_DEREF(options).options.sampling;
    sampling.temperature = temperature;
    sampling.top_k = top_k;
    sampling.top_p = top_p;
    sampling.min_p = min_p;
    sampling.seed = seed;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsRepetitionPenalty(
    InfiniOpsGenerationOptions options, float penalty) {
  return Guard([&] { INFINI_DEREF(options).repetition_penalty = penalty; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsPresencePenalty(
    InfiniOpsGenerationOptions options, float penalty) {
  return Guard([&] {
    INFINI_DEREF(options).options.sampling.presence_penalty = penalty;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsFrequencyPenalty(
    InfiniOpsGenerationOptions options, float penalty) {
  return Guard([&] {
    INFINI_DEREF(options).options.sampling.frequency_penalty = penalty;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsTimeout(
    InfiniOpsGenerationOptions options, double timeout_ms) {
  return Guard([&] {
    INFINI_DEREF(options).options.timeout =
        FromMilliseconds("timeout_ms", timeout_ms);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsLogprobs(
    InfiniOpsGenerationOptions options, size_t top) {
  return Guard([&] { INFINI_DEREF(options).options.logprobs = top; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsMasked(
    InfiniOpsGenerationOptions options, bool masked) {
  return Guard([&] { INFINI_DEREF(options).options.masked = masked; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsMaxWaiting(
    InfiniOpsGenerationOptions options, size_t requests) {
  return Guard([&] { INFINI_DEREF(options).options.max_waiting = requests; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsCallback(
    InfiniOpsGenerationOptions options, InfiniOpsTokenCallback callback,
    void* context) {
  return Guard([&] {
    auto& on_update = INFINI_DEREF(options).options.on_update;
    on_update = nullptr;
    if (callback == nullptr) return;
    on_update = [callback, context](const Generation& generation,
                                    Span<TokenId> tokens, FinishReason reason) {
      InfiniOpsGenerationPrivate lent{generation};
      callback(&lent, tokens.data(), tokens.size(),
               static_cast<InfiniOpsFinishReason>(reason), context);
    };
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGenerate(
    InfiniOpsEngine engine, const int32_t* prompt, size_t count,
    InfiniOpsGenerationOptions options, InfiniOpsGeneration* generation) {
  return Guard([&] {
    auto [chosen, penalty] =
        options != nullptr ? *options : InfiniOpsGenerationOptionsPrivate();
    chosen.sampling.repetition_penalty = penalty.value_or(
        INFINI_DEREF(engine).engine.decoder().repetition_penalty);
    if (!chosen.on_update) INFINI_DEREF(generation);
    // Made first, since nothing may fail once there is a request.
    auto made = std::make_unique<InfiniOpsGenerationPrivate>();
    made->generation = engine->engine.Submit(ListOf("prompt", prompt, count),
                                             std::move(chosen));
    if (generation != nullptr) *generation = made.release();
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGeneration(InfiniOpsGeneration generation) {
  return Destroy(generation);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsReadTokens(InfiniOpsGeneration generation, size_t first,
                    double limit_ms, int32_t* tokens, size_t capacity,
                    size_t* count, InfiniOpsFinishReason* reason) {
  return Guard([&] {
    const Generation& request = INFINI_DEREF(generation).generation;
    size_t& copied = INFINI_DEREF(count);
    InfiniOpsFinishReason& ended = INFINI_DEREF(reason);
    ListOf("tokens", tokens, capacity);
    request.Wait(std::min(first, kAllTokens - 1) + 1,
                 FromMilliseconds("limit_ms", limit_ms));
    const Progress progress = request.progress();
    copied =
        std::ranges::copy(request.Tokens(first, capacity), tokens).out - tokens;
    ended = static_cast<InfiniOpsFinishReason>(first + copied >= progress.tokens
                                                   ? progress.finish
                                                   : FinishReason::kNone);
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGenerationError(InfiniOpsGeneration generation) {
  return Guard([&] { INFINI_DEREF(generation).generation.RequireNoError(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetGenerationCachedTokens(
    InfiniOpsGeneration generation, size_t* count) {
  return Guard([&] {
    INFINI_DEREF(count) =
        INFINI_DEREF(generation).generation.progress().cached_tokens;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTokenLogprobs(
    InfiniOpsGeneration generation, size_t index, float* logprob,
    int32_t* top_ids, float* top_logprobs, size_t top) {
  return Guard([&] {
    const Logprobs kept = INFINI_DEREF(generation).generation.LogprobsOf(index);
    if (top > kept.top.size())
      ThrowInvalid("top is ", top, ", but the request kept ", kept.top.size());
    ListOf("top_ids", top_ids, top);
    ListOf("top_logprobs", top_logprobs, top);
    INFINI_DEREF(logprob) = kept.chosen;
    for (size_t i = 0; i < top; ++i) {
      top_ids[i] = kept.top[i].first;
      top_logprobs[i] = kept.top[i].second;
    }
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsAllowTokens(
    InfiniOpsGeneration generation, const uint32_t* mask, size_t words) {
  return Guard([&] {
    INFINI_DEREF(generation).generation.Allow(ListOf("mask", mask, words));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCancelGeneration(InfiniOpsGeneration generation, bool* cancelled) {
  return Guard([&] {
    const bool did = INFINI_DEREF(generation).generation.Cancel();
    if (cancelled != nullptr) *cancelled = did;
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
