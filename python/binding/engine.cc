// The generation engine. `infini.models` builds its requests on it.
#include "infini/engine.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "infini/rt/fork.h"
#include "python/binding/gil.h"

namespace infini::ops::python {
namespace {

using py::literals::operator""_a;

constexpr const char* kFinishReasons[] = {nullptr,     "stop",    "length",
                                          "cancelled", "timeout", "error"};

// The keys of requests with news wait here for a Python thread, so that steps
// never wait for the interpreter lock.
class Updates {
 public:
  // Never destroyed: its reader is a daemon thread.
  static Updates& Instance() {
    static auto* const updates = new Updates;
    return *updates;
  }

  void Post(std::size_t key) {
    {
      const std::lock_guard lock(mutex_);
      keys_.push_back(key);
      if (has_keys_.exchange(1) == 1) return;
    }
    has_keys_.notify_one();
  }

  // Waits for at least one.
  std::vector<std::size_t> Take() {
    has_keys_.wait(0);
    const std::lock_guard lock(mutex_);
    has_keys_ = 0;
    return std::exchange(keys_, {});
  }

 private:
  rt::ForkSafeMutex mutex_;
  std::vector<std::size_t> keys_;
  std::atomic<int> has_keys_ = 0;
};

// Closing waits for a step, whose custom operators need the interpreter lock.
struct DeleteUnlocked {
  void operator()(Engine* engine) const {
    const GilRelease unlocked;
    delete engine;
  }
};
using EngineOwner = std::unique_ptr<Engine, DeleteUnlocked>;

class PyGeneration {
 public:
  PyGeneration(Generation generation, bool has_logprobs,
               std::optional<std::size_t> key)
      : generation_(std::move(generation)),
        has_logprobs_(has_logprobs),
        key_(key) {}
  PyGeneration(const PyGeneration&) = delete;
  PyGeneration& operator=(const PyGeneration&) = delete;
  ~PyGeneration() { generation_.Cancel(); }

  const Generation& get() const { return generation_; }

  // The fields of each token, and the reason if there will be no more.
  py::tuple Read(std::size_t first, std::size_t limit) const {
    const Progress progress = generation_.progress();
    py::list tokens;
    std::size_t next = first;
    for (const TokenId id : generation_.Tokens(first, limit))
      tokens.append(FieldsOf(id, next++));
    const FinishReason reason =
        next >= progress.tokens ? progress.finish : FinishReason::kNone;
    return py::make_tuple(tokens, kFinishReasons[static_cast<int>(reason)]);
  }

  void RequireNoError() const {
    try {
      generation_.RequireNoError();
    } catch (const py::error_already_set& error) {
      // A custom operator's. pybind11 aborts if it raises one of these twice.
      py::set_error(error.type(), error.value());
      throw py::error_already_set();
    }
  }

  void NotifyAgain() const {
    if (key_) Updates::Instance().Post(*key_);
  }

 private:
  py::tuple FieldsOf(TokenId id, std::size_t index) const {
    if (!has_logprobs_) return py::make_tuple(id);
    const Logprobs logprobs = generation_.LogprobsOf(index);
    return py::make_tuple(id, logprobs.chosen,
                          py::tuple(py::cast(logprobs.top)));
  }

  Generation generation_;
  bool has_logprobs_;
  std::optional<std::size_t> key_;
};

Sampling ToSampling(py::handle given) {
  const auto number = [&](const char* name) {
    return given.attr(name).cast<float>();
  };
  return {number("temperature"),
          given.attr("top_k").cast<std::size_t>(),
          number("top_p"),
          number("min_p"),
          given.attr("seed").cast<std::uint64_t>(),
          number("repetition_penalty"),
          number("presence_penalty"),
          number("frequency_penalty")};
}

std::unique_ptr<PyGeneration> Submit(
    Engine& engine, const std::vector<TokenId>& prompt,
    std::optional<std::size_t> max_new_tokens, py::handle sampling,
    std::optional<std::vector<TokenId>> stop_tokens, double timeout_ms,
    std::optional<std::size_t> logprobs, bool masked, bool background,
    std::optional<std::size_t> key, std::optional<std::size_t> max_waiting) {
  GenerationOptions options{.max_new_tokens = max_new_tokens,
                            .stop_tokens = std::move(stop_tokens),
                            .sampling = ToSampling(sampling),
                            .timeout = FromMilliseconds("timeout", timeout_ms),
                            .logprobs = logprobs,
                            .masked = masked,
                            .background = background,
                            .max_waiting = max_waiting.value_or(SIZE_MAX)};
  if (key) {
    options.on_update = [key = *key](const auto&...) {
      Updates::Instance().Post(key);
    };
  }
  return std::make_unique<PyGeneration>(
      engine.Submit(prompt, std::move(options)), logprobs.has_value(), key);
}

py::dict ToDict(const EngineStatistics& counts) {
  py::dict finished;
  for (std::size_t i = 1; i < counts.finished.size(); ++i)
    finished[kFinishReasons[i]] = counts.finished[i];
  return py::dict(
      "running"_a = counts.running, "waiting"_a = counts.waiting,
      "pages_total"_a = counts.pages_total, "pages_used"_a = counts.pages_used,
      "pages_cached"_a = counts.pages_cached, "submitted"_a = counts.submitted,
      "refused"_a = counts.refused, "finished"_a = finished,
      "prompt_tokens"_a = counts.prompt_tokens,
      "cached_tokens"_a = counts.cached_tokens,
      "generated_tokens"_a = counts.generated_tokens, "steps"_a = counts.steps,
      "preemptions"_a = counts.preemptions,
      "prefix_hits"_a = counts.prefix_hits,
      "prefix_misses"_a = counts.prefix_misses,
      "prefix_evictions"_a = counts.prefix_evictions);
}

void BindGeneration(py::module_& module) {
  using Self = const PyGeneration&;
  using Mask = py::array_t<std::uint32_t, py::array::c_style>;
  py::class_<PyGeneration>(module, "Generation")
      .def("wait",
           [](Self self, std::size_t tokens, double limit_ms) {
             if (self.get().Wait(tokens, {})) return true;
             const GilRelease unlocked;
             return self.get().Wait(tokens, FromMilliseconds("", limit_ms));
           })
      .def("read", &PyGeneration::Read)
      .def("ids", [](Self self) { return self.get().Tokens(); })
      .def("cached_tokens",
           [](Self self) { return self.get().progress().cached_tokens; })
      .def("require_no_error", &PyGeneration::RequireNoError)
      .def("notify_again", &PyGeneration::NotifyAgain)
      .def("allow",
           [](Self self, const Mask& mask) {
             self.get().Allow(
                 {mask.data(), static_cast<std::size_t>(mask.size())});
           })
      .def("cancel", [](Self self) { self.get().Cancel(); });
}

}  // namespace

void BindEngine(py::module_& module) {
  BindGeneration(module);
  py::class_<Engine, EngineOwner>(module, "Engine")
      .def(py::init([](const Graph& step,
                       std::optional<std::size_t> cache_tokens,
                       std::size_t prefix_cache_tokens,
                       std::optional<std::size_t> step_tokens) {
        const GilRelease unlocked;
        return EngineOwner(
            new Engine(step, {cache_tokens, prefix_cache_tokens, step_tokens}));
      }))
      .def("vocab_size",
           [](const Engine& self) { return self.decoder().vocab_size; })
      .def("repetition_penalty",
           [](const Engine& self) { return self.decoder().repetition_penalty; })
      // A request keeps its engine open.
      .def("submit", &Submit, py::keep_alive<0, 1>())
      .def("close", &Engine::Close, py::call_guard<GilRelease>())
      .def("statistics",
           [](const Engine& self) { return ToDict(self.statistics()); });
  module.def("take_updates", [] {
    Updates& updates = Updates::Instance();
    const GilRelease unlocked;
    return updates.Take();
  });
}

}  // namespace infini::ops::python
