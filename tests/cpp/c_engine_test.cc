// Generation from C, with many threads.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <future>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "tests/cpp/c_support.h"
#include "tests/cpp/counting_decoder.h"
#include "tests/cpp/thread_support.h"

namespace infini::test {
namespace {

using Tokens = std::vector<std::int32_t>;
using CEngine = Owner<InfiniOpsEngine, infiniOpsDestroyEngine>;
using CGeneration = Owner<InfiniOpsGeneration, infiniOpsDestroyGeneration>;
using COptions =
    Owner<InfiniOpsGenerationOptions, infiniOpsDestroyGenerationOptions>;

constexpr auto kNone = INFINI_OPS_FINISH_REASON_NONE;
constexpr auto kLength = INFINI_OPS_FINISH_REASON_LENGTH;
constexpr auto kCancelled = INFINI_OPS_FINISH_REASON_CANCELLED;
constexpr std::uint32_t kAnyToken = 0xFF;

CEngine NewEngine(std::size_t cache_tokens = 256) {
  const std::string path =
      testing::TempDir() + "decoder" + std::to_string(getpid());
  ops::SaveGraph({}, CountingDecoder(4, 64), path);
  CGraph graph;
  CEngine engine;
  Owner<InfiniOpsEngineOptions, infiniOpsDestroyEngineOptions> options;
  EXPECT_OK(infiniOpsLoadGraph(path.c_str(), kCpu, 0, graph.Receive()));
  unlink(path.c_str());
  EXPECT_OK(infiniOpsCreateEngineOptions(options.Receive()));
  EXPECT_OK(infiniOpsSetEngineOptionsCacheTokens(options, cache_tokens));
  EXPECT_OK(infiniOpsSetEngineOptionsPrefixCacheTokens(options, 32));
  EXPECT_OK(infiniOpsSetEngineOptionsStepTokens(options, 8));
  EXPECT_OK(infiniOpsCreateEngine(graph, options, engine.Receive()));
  return engine;
}

COptions OptionsFor(std::size_t count) {
  COptions options;
  EXPECT_OK(infiniOpsCreateGenerationOptions(options.Receive()));
  EXPECT_OK(infiniOpsSetGenerationOptionsMaxNewTokens(options, count));
  return options;
}

CGeneration Generate(InfiniOpsEngine engine, const Tokens& prompt,
                     InfiniOpsGenerationOptions options) {
  CGeneration generation;
  EXPECT_OK(infiniOpsGenerate(engine, prompt.data(), prompt.size(), options,
                              generation.Receive()));
  return generation;
}

struct Result {
  Tokens tokens;
  InfiniOpsFinishReason reason = kNone;

  void ReadMore(InfiniOpsGeneration generation, double limit_ms) {
    std::int32_t buffer[3];
    std::size_t count = 0;
    ASSERT_OK(infiniOpsReadTokens(generation, tokens.size(), limit_ms, buffer,
                                  3, &count, &reason));
    tokens.insert(tokens.end(), buffer, buffer + count);
  }
};

Result ReadAll(InfiniOpsGeneration generation, double limit_ms = INFINITY) {
  Result result;
  while (result.reason == kNone && !testing::Test::HasFatalFailure())
    result.ReadMore(generation, limit_ms);
  return result;
}

std::size_t Count(InfiniOpsEngine engine, InfiniOpsEngineStatistic which) {
  std::size_t value = 0;
  EXPECT_OK(infiniOpsGetEngineStatistic(engine, which, &value));
  return value;
}

// It has no lock, so ThreadSanitizer checks that the calls are in order.
struct Receiver {
  static void OnTokens(InfiniOpsGeneration generation,
                       const std::int32_t* tokens, std::size_t count,
                       InfiniOpsFinishReason reason, void* context) {
    Receiver& self = *static_cast<Receiver*>(context);
    self.result.tokens.insert(self.result.tokens.end(), tokens, tokens + count);
    self.result.reason = reason;
    self.also(generation);
    if (reason != kNone) std::promise(std::move(self.ended)).set_value();
  }

  void Join(InfiniOpsGenerationOptions options) {
    EXPECT_OK(infiniOpsSetGenerationOptionsCallback(options, OnTokens, this));
  }
  const Result& Await() {
    has_ended.wait();
    return result;
  }

  std::function<void(InfiniOpsGeneration)> also = [](InfiniOpsGeneration) {};
  Result result;
  std::promise<void> ended;
  std::future<void> has_ended = ended.get_future();
};

TEST(CEngineTest, TokensComeByWaitingByPollingAndByCallback) {
  const CEngine engine = NewEngine();
  const Tokens prompt{3, 0, 0, 5, 1, 1, 1, 7, 2, 2, 6};
  const Tokens expected = RarestTokens(prompt, 20);
  const COptions options = OptionsFor(20);
  EXPECT_EQ(ReadAll(Generate(engine, prompt, options)).tokens, expected);
  const CGeneration polled = Generate(engine, prompt, options);
  EXPECT_EQ(ReadAll(polled, 0).tokens, expected);
  std::size_t cached = 0;
  EXPECT_OK(infiniOpsGetGenerationCachedTokens(polled, &cached));
  EXPECT_EQ(cached, 8);

  Receiver receiver;
  receiver.Join(options);
  ASSERT_OK(infiniOpsGenerate(engine, prompt.data(), prompt.size(), options,
                              nullptr));
  EXPECT_EQ(receiver.Await().tokens, expected);
  EXPECT_EQ(receiver.result.reason, kLength);
  EXPECT_EQ(ReadAll(Generate(engine, prompt, nullptr)).tokens.size(), 64 - 11);
}

TEST(CEngineTest, EachOptionOfARequestTakesEffect) {
  const CEngine engine = NewEngine();
  const auto tokens = [&](const auto& set, auto... values) {
    const COptions options = OptionsFor(4);
    EXPECT_OK(set(options, values...));
    return ReadAll(Generate(engine, {0, 0}, options)).tokens;
  };
  const std::int32_t stop = 2;
  EXPECT_EQ(tokens(infiniOpsSetGenerationOptionsStopTokens, &stop, 1),
            (Tokens{1, 2}));
  EXPECT_EQ(tokens(infiniOpsSetGenerationOptionsPresencePenalty, -0.55F),
            (Tokens{1, 1, 1, 2}));
  EXPECT_EQ(tokens(infiniOpsSetGenerationOptionsFrequencyPenalty, -1.0F),
            (Tokens{1, 1, 1, 1}));
  EXPECT_EQ(tokens(infiniOpsSetGenerationOptionsTimeout, 0.0), Tokens());
  const auto sample = [&](std::size_t top_k, float top_p, std::uint64_t seed) {
    return tokens(infiniOpsSetGenerationOptionsSampling, 9.0F, top_k, top_p,
                  0.0F, seed);
  };
  EXPECT_EQ(sample(0, 1, 1), sample(0, 1, 1));
  EXPECT_NE(sample(0, 1, 1), sample(0, 1, 2));
  EXPECT_EQ(sample(1, 1, 1), (Tokens{1, 2, 3, 4}));
  EXPECT_EQ(sample(0, 0.01F, 1), (Tokens{1, 2, 3, 4}));
}

TEST(CEngineTest, AMaskedRequestHasTheModelsOwnLogprobs) {
  const CEngine engine = NewEngine();
  const COptions options = OptionsFor(2);
  EXPECT_OK(infiniOpsSetGenerationOptionsLogprobs(options, 2));
  EXPECT_OK(infiniOpsSetGenerationOptionsMasked(options, true));
  const CGeneration generation = Generate(engine, {0}, options);
  const std::uint32_t masks[] = {1, 0};
  Result result;
  for (const std::uint32_t& mask : masks) {
    ASSERT_OK(infiniOpsAllowTokens(generation, &mask, 1));
    result.ReadMore(generation, INFINITY);
  }
  EXPECT_EQ(result.tokens, Tokens{0});
  EXPECT_EQ(result.reason, INFINI_OPS_FINISH_REASON_ERROR);
  EXPECT_REFUSED(infiniOpsGetGenerationError(generation), "mask allows none");

  float own = 0;
  float best[2];
  Tokens ids(2);
  ASSERT_OK(
      infiniOpsGetTokenLogprobs(generation, 0, &own, ids.data(), best, 2));
  const double log_total = std::log(7 + std::exp(-1));
  EXPECT_NEAR(own, -1 - log_total, 1e-6);
  EXPECT_NEAR(best[1], -log_total, 1e-6);
  EXPECT_EQ(ids, (Tokens{1, 2}));
  EXPECT_REFUSED(
      infiniOpsGetTokenLogprobs(generation, 1, &own, nullptr, nullptr, 0),
      "no token number 1");
}

TEST(CEngineTest, BadCallsAreRefusedByName) {
  const CEngine engine = NewEngine();
  const COptions options = OptionsFor(1);
  CGeneration generation;
  const auto generate = [&](std::int32_t token) {
    return infiniOpsGenerate(engine, &token, 1, options, generation.Receive());
  };
  const std::int32_t token = 0;
  std::size_t vocab = 0;
  std::size_t context = 0;
  EXPECT_OK(infiniOpsGetEngineSizes(engine, &vocab, &context));
  EXPECT_EQ(context, 64);
  EXPECT_REFUSED(generate(static_cast<std::int32_t>(vocab)), "8 is outside");
  EXPECT_REFUSED(generate(-1), "-1 is outside");
  EXPECT_REFUSED(infiniOpsGenerate(engine, &token, 1, options, nullptr),
                 "generation is NULL");
  EXPECT_REFUSED(
      infiniOpsGenerate(engine, nullptr, 1, options, generation.Receive()),
      "prompt is NULL");
  EXPECT_OK(infiniOpsSetGenerationOptionsMaxWaiting(options, 0));
  EXPECT_EQ(generate(0), INFINI_OPS_STATUS_QUEUE_FULL);
  EXPECT_OK(infiniOpsCloseEngine(engine));
  EXPECT_REFUSED(generate(0), "closed");
  EXPECT_OK(infiniOpsSetGenerationOptionsRepetitionPenalty(options, 0));
  EXPECT_REFUSED(generate(0), "repetition_penalty is 0");
}

TEST(CEngineTest, DestroyingTheEngineCancelsAndItsRequestsOutliveIt) {
  CEngine engine = NewEngine();
  const COptions options = OptionsFor(5);
  EXPECT_OK(infiniOpsSetGenerationOptionsMasked(options, true));
  Receiver receiver;
  receiver.Join(options);
  const CGeneration generation = Generate(engine, {1}, options);
  engine.Reset();
  EXPECT_EQ(receiver.result.reason, kCancelled);
  EXPECT_EQ(ReadAll(generation).reason, kCancelled);
}

TEST(CEngineTest, ACallbackMayDestroyTheEngineButNotWait) {
  CEngine engine = NewEngine();
  const COptions options = OptionsFor(5);
  Receiver receiver;
  receiver.also = [&](InfiniOpsGeneration generation) {
    if (receiver.result.reason != kNone) return;
    std::size_t count = 0;
    InfiniOpsFinishReason reason = kNone;
    EXPECT_EQ(infiniOpsReadTokens(generation, 1, INFINITY, nullptr, 0, &count,
                                  &reason),
              INFINI_OPS_STATUS_NOT_SUPPORTED);
    engine.Reset();
  };
  receiver.Join(options);
  const CGeneration generation = Generate(engine, {1}, options);
  EXPECT_EQ(receiver.Await().reason, kCancelled);
  EXPECT_EQ(receiver.result.tokens, Tokens{0});
}

// One request of a random kind, to its end.
void RunRandomRequest(InfiniOpsEngine engine, std::mt19937& random) {
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  Tokens prompt(1 + random() % 20);
  for (std::int32_t& token : prompt) token = one_in(6) ? 5 : 2;
  const std::size_t count = random() % 24;
  const COptions options = OptionsFor(count);
  const bool has_callback = one_in(2);
  const bool masked = has_callback && one_in(3);
  const bool times_out = one_in(5);
  const bool cancels = one_in(4);
  Receiver receiver;
  if (has_callback) receiver.Join(options);
  if (masked) {
    EXPECT_OK(infiniOpsSetGenerationOptionsMasked(options, true));
    receiver.also = [](InfiniOpsGeneration generation) {
      EXPECT_OK(infiniOpsAllowTokens(generation, &kAnyToken, 1));
    };
  }
  if (times_out)
    EXPECT_OK(infiniOpsSetGenerationOptionsTimeout(options, random() % 3));

  const CGeneration generation = Generate(engine, prompt, options);
  if (masked) EXPECT_OK(infiniOpsAllowTokens(generation, &kAnyToken, 1));
  bool cancelled = false;
  if (cancels) {
    if (one_in(2)) Result().ReadMore(generation, 1);
    EXPECT_OK(infiniOpsCancelGeneration(generation, &cancelled));
  }
  const Result result = has_callback ? receiver.Await() : ReadAll(generation);
  EXPECT_EQ(result.tokens, RarestTokens(prompt, result.tokens.size()));
  EXPECT_EQ(result.tokens, ReadAll(generation).tokens);
  EXPECT_EQ(result.reason == kCancelled, cancelled);
  EXPECT_EQ(result.reason == kLength, result.tokens.size() == count);
  if (!cancelled && !times_out) EXPECT_EQ(result.reason, kLength);
}

TEST(SoakTest, CancellationsAndTimeoutsInASmallCacheLoseNoRequestAndNoPage) {
  using Clock = std::chrono::steady_clock;
  const char* seconds = std::getenv("INFINI_SOAK_SECONDS");
  const Clock::time_point end =
      Clock::now() + std::chrono::seconds(seconds ? std::stoi(seconds) : 0);
  const CEngine engine = NewEngine(48);
  std::atomic<std::size_t> requests = 0;
  OnThreads(8, [&](int thread) {
    std::mt19937 random(thread);
    for (; !HasFailure() && (requests < 2000 || Clock::now() < end); ++requests)
      RunRandomRequest(engine, random);
  });
  std::cout << requests << " requests\n";
  EXPECT_OK(infiniOpsCloseEngine(engine));
  std::size_t ended = 0;
  for (const auto reason :
       {kLength, kCancelled, INFINI_OPS_FINISH_REASON_TIMEOUT}) {
    std::size_t count = 0;
    EXPECT_OK(infiniOpsGetEngineFinishCount(engine, reason, &count));
    EXPECT_GT(count, 0);
    ended += count;
  }
  EXPECT_EQ(ended, requests);
  EXPECT_EQ(Count(engine, INFINI_OPS_ENGINE_STATISTIC_SUBMITTED), ended);
  EXPECT_EQ(Count(engine, INFINI_OPS_ENGINE_STATISTIC_PAGES_USED), 0);
  EXPECT_GT(Count(engine, INFINI_OPS_ENGINE_STATISTIC_PREEMPTIONS), 0);
  EXPECT_GT(Count(engine, INFINI_OPS_ENGINE_STATISTIC_PREFIX_HITS), 0);
}

TEST(EngineTest, WaitingThreadsRunTheStepsAmongThemselves) {
  ops::Engine engine(CountingDecoder(4, 64), {.cache_tokens = 64});
  OnThreads(6, [&](int thread) {
    for (int i = 0; i < 50; ++i) {
      const Tokens prompt(1 + i % 9, thread);
      const ops::GenerationOptions options{.max_new_tokens = 12,
                                           .background = false};
      const ops::Generation dropped = engine.Submit(prompt, options);
      const ops::Generation kept = engine.Submit(prompt, options);
      kept.Wait(2);
      dropped.Cancel();
      kept.Wait();
      EXPECT_EQ(kept.Tokens(), RarestTokens(prompt, 12));
    }
  });
  EXPECT_EQ(engine.statistics().pages_used, 0);
}

}  // namespace
}  // namespace infini::test
