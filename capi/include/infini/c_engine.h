// Token generation in C: requests from many threads share the steps of one
// decoder. Times are in milliseconds, and INFINITY is no limit.
#ifndef INFINI_C_ENGINE_H_
#define INFINI_C_ENGINE_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// NOLINTBEGIN(modernize-*): this is C.
typedef struct InfiniOpsEnginePrivate* InfiniOpsEngine;
typedef struct InfiniOpsEngineOptionsPrivate* InfiniOpsEngineOptions;
typedef struct InfiniOpsGenerationPrivate* InfiniOpsGeneration;
typedef struct InfiniOpsGenerationOptionsPrivate* InfiniOpsGenerationOptions;

// A request ends exactly once, for one of the last five.
typedef enum InfiniOpsFinishReason INFINI_OPS_ENUM_BASE {
  INFINI_OPS_FINISH_REASON_NONE = 0,
  INFINI_OPS_FINISH_REASON_STOP = 1,
  INFINI_OPS_FINISH_REASON_LENGTH = 2,
  INFINI_OPS_FINISH_REASON_CANCELLED = 3,
  INFINI_OPS_FINISH_REASON_TIMEOUT = 4,
  INFINI_OPS_FINISH_REASON_ERROR = 5,
} InfiniOpsFinishReason;

typedef enum InfiniOpsEngineStatistic INFINI_OPS_ENUM_BASE {
  // As of now.
  INFINI_OPS_ENGINE_STATISTIC_RUNNING = 0,
  INFINI_OPS_ENGINE_STATISTIC_WAITING = 1,
  // The most that the cache may grow to, those of running requests, and those
  // that only the prefix cache holds.
  INFINI_OPS_ENGINE_STATISTIC_PAGES_TOTAL = 2,
  INFINI_OPS_ENGINE_STATISTIC_PAGES_USED = 3,
  INFINI_OPS_ENGINE_STATISTIC_PAGES_CACHED = 4,
  // Requests. All but the refused ones, which met a full queue, are submitted.
  INFINI_OPS_ENGINE_STATISTIC_SUBMITTED = 5,
  INFINI_OPS_ENGINE_STATISTIC_REFUSED = 6,
  // Of the requests that started, and those that the prefix cache held.
  INFINI_OPS_ENGINE_STATISTIC_PROMPT_TOKENS = 7,
  INFINI_OPS_ENGINE_STATISTIC_CACHED_TOKENS = 8,
  INFINI_OPS_ENGINE_STATISTIC_GENERATED_TOKENS = 9,
  INFINI_OPS_ENGINE_STATISTIC_STEPS = 10,
  INFINI_OPS_ENGINE_STATISTIC_PREEMPTIONS = 11,
  // In pages.
  INFINI_OPS_ENGINE_STATISTIC_PREFIX_HITS = 12,
  INFINI_OPS_ENGINE_STATISTIC_PREFIX_MISSES = 13,
  INFINI_OPS_ENGINE_STATISTIC_PREFIX_EVICTIONS = 14,
} InfiniOpsEngineStatistic;

// Gets each new token once, in order. Its last call, and only that, has a
// reason. It runs between two steps, on the thread that ran them. `generation`
// and `tokens` last until it returns, and must not be destroyed. It may submit,
// allow, cancel, and close or destroy the engine, but not wait.
typedef void (*InfiniOpsTokenCallback)(InfiniOpsGeneration generation,
                                       const int32_t* tokens, size_t count,
                                       InfiniOpsFinishReason reason,
                                       void* context);
// NOLINTEND(modernize-*)

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateEngineOptions(InfiniOpsEngineOptions* options);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyEngineOptions(InfiniOpsEngineOptions options);
// The most that the KV cache grows to. By default, the context or 8192,
// whichever is more.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetEngineOptionsCacheTokens(
    InfiniOpsEngineOptions options, size_t tokens);
// How many tokens of finished requests the cache may grow for, 8192 by default.
// 0 turns prefix caching off.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetEngineOptionsPrefixCacheTokens(
    InfiniOpsEngineOptions options, size_t tokens);
// How many tokens a step is filled up to with chunks of prompts. By default,
// 128 on a CPU and 2048 on a GPU.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetEngineOptionsStepTokens(
    InfiniOpsEngineOptions options, size_t tokens);

// Rejects a graph that is no step graph, and says why. `options` may be NULL,
// and `step` may be destroyed afterwards. An engine is thread-safe.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateEngine(InfiniOpsGraph step, InfiniOpsEngineOptions options,
                      InfiniOpsEngine* engine);
// Rejects new requests, cancels the others, and waits for their last callbacks.
// In a callback, it does not wait.
INFINI_OPS_API InfiniOpsStatus infiniOpsCloseEngine(InfiniOpsEngine engine);
// Closes it first.
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyEngine(InfiniOpsEngine engine);

INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineSizes(InfiniOpsEngine engine,
                                                       size_t* vocab_size,
                                                       size_t* context_length);
// The model's. They last as long as the engine.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineStopTokens(
    InfiniOpsEngine engine, const int32_t** tokens, size_t* count);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineStatistic(
    InfiniOpsEngine engine, InfiniOpsEngineStatistic which, size_t* value);
// How many requests have ended for this reason.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetEngineFinishCount(
    InfiniOpsEngine engine, InfiniOpsFinishReason reason, size_t* count);

// By default a request is greedy, has the model's stop tokens and repetition
// penalty, and may be as long as fits. infiniOpsGenerate checks the values.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateGenerationOptions(InfiniOpsGenerationOptions* options);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGenerationOptions(InfiniOpsGenerationOptions options);
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsMaxNewTokens(
    InfiniOpsGenerationOptions options, size_t count);
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsStopTokens(
    InfiniOpsGenerationOptions options, const int32_t* tokens, size_t count);
// The filters apply in this order. The defaults are 0 (greedy), 0, 1, 0 and 0.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsSampling(
    InfiniOpsGenerationOptions options, float temperature, size_t top_k,
    float top_p, float min_p, uint64_t seed);
// For the tokens of the prompt and the new ones. 1 is none.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsRepetitionPenalty(
    InfiniOpsGenerationOptions options, float penalty);
// For the new tokens: once, and once for each time. 0 is none.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsPresencePenalty(
    InfiniOpsGenerationOptions options, float penalty);
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsFrequencyPenalty(
    InfiniOpsGenerationOptions options, float penalty);
// From submission to the last token.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsTimeout(
    InfiniOpsGenerationOptions options, double timeout_ms);
// Keeps each token's log-probability, and those of the `top` best, up to 64.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsLogprobs(
    InfiniOpsGenerationOptions options, size_t top);
// Has the request wait for infiniOpsAllowTokens before each token.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsMasked(
    InfiniOpsGenerationOptions options, bool masked);
// Has infiniOpsGenerate give QUEUE_FULL if this many requests are waiting.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsMaxWaiting(
    InfiniOpsGenerationOptions options, size_t requests);
// NULL is none. It may be called before infiniOpsGenerate returns, and never is
// if that fails.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetGenerationOptionsCallback(
    InfiniOpsGenerationOptions options, InfiniOpsTokenCallback callback,
    void* context);

// Copies the prompt and `options`, which may be NULL, and returns at once. With
// a callback, `generation` may be NULL.
INFINI_OPS_API InfiniOpsStatus infiniOpsGenerate(
    InfiniOpsEngine engine, const int32_t* prompt, size_t count,
    InfiniOpsGenerationOptions options, InfiniOpsGeneration* generation);
// It may outlive its engine. Destroying it does not cancel the request.
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGeneration(InfiniOpsGeneration generation);

// Waits until there is a new token number `first`, the request has ended, or
// `limit_ms` is up; 0 polls. Then it copies up to `capacity` tokens from that
// one on. `reason` is NONE unless the request has ended and has no more.
INFINI_OPS_API InfiniOpsStatus
infiniOpsReadTokens(InfiniOpsGeneration generation, size_t first,
                    double limit_ms, int32_t* tokens, size_t capacity,
                    size_t* count, InfiniOpsFinishReason* reason);
// Gives the status and the message of the error that ended it, if one did.
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGenerationError(InfiniOpsGeneration generation);
// How much of its prompt the prefix cache held. 0 until it has started.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetGenerationCachedTokens(
    InfiniOpsGeneration generation, size_t* count);
// Of new token number `index`: its own, and the `top` best with their ids. They
// are the model's, before penalties, masks and temperature.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTokenLogprobs(
    InfiniOpsGeneration generation, size_t index, float* logprob,
    int32_t* top_ids, float* top_logprobs, size_t top);
// The ids that the next token may have: bit `id % 32` of word `id / 32` allows
// one. Does nothing once the request has ended.
INFINI_OPS_API InfiniOpsStatus infiniOpsAllowTokens(
    InfiniOpsGeneration generation, const uint32_t* mask, size_t words);
// Ends it, unless it has ended. `cancelled`, if not NULL, says whether this
// call did.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCancelGeneration(InfiniOpsGeneration generation, bool* cancelled);

INFINI_OPS_END_C

#endif  // INFINI_C_ENGINE_H_
