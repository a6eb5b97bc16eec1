#include "graph/generation/sampler.h"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "eager/core/backend.h"
#include "graph/exec/outputs.h"
#include "infini/functional_ops.h"

namespace infini::ops::generation {
namespace {

using Shape = Tensor::Shape;

// What the graph gives in place of a token.
constexpr std::int64_t kLogitIsNan = -1;
constexpr std::int64_t kLogitIsMinusInfinity = -2;

Graph RecordDraw(const Contract& contract) {
  using functional::MaskedFill;
  Capture capture;
  const Handle& handle = capture.handle();
  const Extent rows = capture.NameExtent("rows");
  const auto input = [&](const char* name, const std::vector<Extent>& shape,
                         DataType dtype) {
    return capture.AddInput(name, shape, dtype, contract.device);
  };
  const auto temporary = [&](const std::vector<Extent>& shape, DataType dtype) {
    return capture.NewTemporary(shape, dtype, contract.device);
  };
  const auto view = [&](const Tensor& tensor, ViewKind kind,
                        const std::vector<Extent>& arguments) {
    return capture.TakeView(tensor, kind, arguments);
  };
  const auto vocab = static_cast<std::int64_t>(contract.decoder.vocab_size);
  const OwnedTensor logits = input("logits", {rows, vocab}, DataType::kFloat32);
  const OwnedTensor temperature =
      input("temperature", {rows}, DataType::kFloat32);
  const OwnedTensor top_k = input("top_k", {rows}, DataType::kInt64);
  const OwnedTensor top_p = input("top_p", {rows}, DataType::kFloat32);
  // With the rows on axis 1, the runner finds no batch to pad, for which it
  // would copy the logits.
  const OwnedTensor states = input("states", {2, rows}, DataType::kUInt64);

  const OwnedTensor state = temporary({rows, 2}, DataType::kUInt64);
  const OwnedTensor tokens = temporary({rows}, DataType::kInt64);
  functional::Copy(handle, {}, view(states, ViewKind::kTranspose, {0, 1}),
                   false, state);
  functional::Sample(handle, {}, logits, temperature, top_k, top_p, state,
                     tokens);

  // A row with any NaN gets such a token, so only the chosen logit is read.
  const OwnedTensor column = view(tokens, ViewKind::kUnsqueeze, {1});
  const OwnedTensor chosen = temporary({rows, 1}, DataType::kFloat32);
  const OwnedTensor is_nan = temporary({rows, 1}, DataType::kBool);
  const OwnedTensor is_masked = temporary({rows, 1}, DataType::kBool);
  const OwnedTensor marked = temporary({rows, 1}, DataType::kInt64);
  const OwnedTensor result = temporary({rows, 1}, DataType::kInt64);
  functional::Gather(handle, {}, logits, column, 1, false, chosen);
  functional::Isnan(handle, {}, chosen, is_nan);
  functional::Le(handle, {}, chosen,
                 Scalar(-std::numeric_limits<double>::infinity()), is_masked);
  MaskedFill(handle, {}, column, is_nan, Scalar(kLogitIsNan), marked);
  MaskedFill(handle, {}, marked, is_masked, Scalar(kLogitIsMinusInfinity),
             result);
  // All ranks take rank 0's tokens: another seed or CPU could make them differ.
  if (contract.has_collectives)
    functional::Broadcast(handle, {}, result, 0, result);
  capture.AddOutput(result, "tokens");
  return capture.End();
}

std::exception_ptr ErrorFor(std::int64_t mark) {
  if (mark == kLogitIsNan) {
    return std::make_exception_ptr(std::overflow_error(
        "the model's logits are NaN; if its values do not fit float16, load it "
        "with dtype bfloat16 or float32"));
  }
  return std::make_exception_ptr(
      Error(Error::Code::kInvalidArgument,
            "no token can be chosen: the request's mask allows none, or only "
            "ones whose logit is -inf"));
}

bool UsesMinP(const Sampling& sampling) {
  return sampling.min_p > 0 && sampling.temperature > 0;
}

std::span<float> FloatsOf(const Tensor& row) {
  return {static_cast<float*>(const_cast<void*>(row.data())), row.numel()};
}

}  // namespace

Sampler::Sampler(const Contract& contract)
    : draw_(RecordDraw(contract), {.max_execs = contract.decoder.max_batch}),
      temperatures_(contract.decoder.max_batch),
      top_ks_(temperatures_.size()),
      top_ps_(temperatures_.size()),
      states_(2 * temperatures_.size()),
      tokens_(temperatures_.size()),
      logprobs_(Allocate({temperatures_.size(), contract.decoder.vocab_size},
                         DataType::kFloat32)),
      host_row_(Allocate({contract.decoder.vocab_size}, DataType::kFloat32)) {}

void Sampler::Choose(const Handle& handle, const Tensor& logits,
                     std::span<StepEntry> entries) {
  const std::size_t rows = logits.size(0);
  std::size_t row = 0;
  for (StepEntry& entry : entries) {
    if (!entry.chooses) continue;
    const Sampling& sampling = entry.sequence->options.sampling;
    const Cut cut = Process(handle, logits, row, entry);
    temperatures_[row] = sampling.temperature;
    top_ks_[row] = static_cast<std::int64_t>(cut.top_k);
    top_ps_[row] = cut.top_p;
    // The n-th token takes the n-th draw, whatever else was in the steps.
    states_[row] = sampling.seed;
    states_[rows + row] = entry.sequence->new_count();
    ++row;
  }
  Draw(handle, logits);

  row = 0;
  for (StepEntry& entry : entries) {
    if (!entry.chooses) continue;
    if (const std::int64_t token = tokens_[row]; token < 0) {
      entry.error = ErrorFor(token);
    } else {
      entry.token = static_cast<TokenId>(token);
      if (entry.sequence->options.logprobs)
        entry.logprobs.chosen =
            FloatsOf(logprobs_)[row * logprobs_.size(1) + token];
    }
    ++row;
  }
}

Cut Sampler::Process(const Handle& handle, const Tensor& logits,
                     std::size_t row, StepEntry& entry) {
  const Sequence& sequence = *entry.sequence;
  const GenerationOptions& options = sequence.options;
  const Cut given{options.sampling.top_k, options.sampling.top_p};
  const bool changes = options.masked || HasPenalties(options.sampling);
  if (!changes && !options.logprobs && !UsesMinP(options.sampling))
    return given;

  const Tensor own = logits[static_cast<Tensor::Index>(row)];
  const bool on_gpu = IsGpu(own.device());
  const auto copy = [&](const Tensor& from, const Tensor& to) {
    graph::Deliver(handle, from, to);
    Synchronize(handle);
  };
  if (on_gpu) copy(own, host_row_);
  const Tensor& on_host = on_gpu ? host_row_ : own;
  const std::span<float> values = FloatsOf(on_host);
  if (options.logprobs) FindLogprobs(on_host, row, entry);
  ApplyPenalties(sequence, values);
  ApplyMask(sequence.mask, values);
  if (on_gpu && changes) copy(host_row_, own);
  return UsesMinP(options.sampling) ? FoldMinP(options.sampling, values)
                                    : given;
}

void Sampler::FindLogprobs(const Tensor& logits, std::size_t row,
                           StepEntry& entry) {
  const Tensor all = logprobs_[static_cast<Tensor::Index>(row)];
  functional::LogSoftmax({}, {}, logits, 0, std::nullopt, all);
  const std::size_t count =
      std::min(entry.sequence->options.logprobs.value_or(0), logits.numel());
  entry.logprobs.top.resize(count);
  if (count == 0) return;
  float values[kMaxTopLogprobs];
  std::int64_t ids[kMaxTopLogprobs];
  // By the logits, since rounding may make their logarithms tie.
  functional::Topk({}, {}, logits, static_cast<std::int64_t>(count), 0, true,
                   true, Tensor(values, Shape{count}),
                   Tensor(ids, Shape{count}, DataType::kInt64));
  for (std::size_t i = 0; i < count; ++i)
    entry.logprobs.top[i] = {static_cast<TokenId>(ids[i]),
                             FloatsOf(all)[ids[i]]};
}

void Sampler::Draw(const Handle& handle, const Tensor& logits) {
  const std::size_t rows = logits.size(0);
  const Tensor temperatures(temperatures_.data(), Shape{rows});
  const Tensor top_ks(top_ks_.data(), Shape{rows}, DataType::kInt64);
  const Tensor top_ps(top_ps_.data(), Shape{rows});
  const Tensor states(states_.data(), Shape{2, rows}, DataType::kUInt64);
  const Tensor tokens(tokens_.data(), Shape{rows, 1}, DataType::kInt64);
  const Tensor* const inputs[] = {&logits, &temperatures, &top_ks, &top_ps,
                                  &states};
  const Tensor* const output = &tokens;
  draw_.RunInto(handle, {inputs, std::size(inputs)}, {&output, 1});
  if (IsGpu(logits.device())) Synchronize(handle);
}

}  // namespace infini::ops::generation
