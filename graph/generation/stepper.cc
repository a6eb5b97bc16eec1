#include "graph/generation/stepper.h"

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <string>

#include "eager/core/allocation.h"
#include "eager/core/throw.h"
#include "infini/functional_ops.h"

namespace infini::ops::generation {
namespace {

using Shape = Tensor::Shape;

constexpr std::size_t kMinDefaultCacheTokens = 8192;
constexpr std::size_t kMaxCacheTokens = std::size_t{1} << 30;
// Enough for full matmul throughput. More would delay the decodes.
constexpr std::size_t kCpuStepTokens = 128;
constexpr std::size_t kGpuStepTokens = 2048;
constexpr std::size_t kMaxStepTokens = std::size_t{1} << 16;
// What the cache starts with. A CPU commits memory only as it is written.
constexpr std::size_t kCpuFirstTokens = 16384;
constexpr std::size_t kGpuFirstTokens = 256;
constexpr std::size_t kMinWidth = 16;
constexpr std::size_t kMaxTableEntries = std::size_t{1} << 28;
constexpr std::size_t kMaxExecs = 128;

// Each size is an exec, but a padding row costs as much as a real one.
std::size_t BucketOf(std::size_t rows) {
  const std::size_t step = rows <= 8      ? 1
                           : rows <= 16   ? 2
                           : rows <= 48   ? 4
                           : rows <= 256  ? 8
                           : rows <= 1024 ? 128
                                          : 256;
  return AlignUp(rows, step);
}

// The engine pads by itself, as the contract allows.
std::shared_ptr<graph::Recording> WithoutBuckets(const Graph& graph) {
  auto recording = std::make_shared<graph::Recording>(graph.recording());
  for (graph::NamedExtent& extent : recording->shape_env.extents)
    extent.buckets.reset();
  return recording;
}

std::size_t Checked(const char* name, std::size_t value, std::size_t most) {
  if (value < 1 || value > most)
    ThrowInvalid(name, " is ", value, ", but must be from 1 to ", most);
  return value;
}

Scheduler::Options LimitsOf(const Contract& contract,
                            const EngineOptions& options) {
  const DecoderInfo& decoder = contract.decoder;
  const std::size_t step_tokens = options.step_tokens.value_or(
      IsGpu(contract.device) ? kGpuStepTokens : kCpuStepTokens);
  const std::size_t cache_tokens = options.cache_tokens.value_or(
      std::max(decoder.context_length, kMinDefaultCacheTokens));
  const auto pages_for = [&](std::size_t tokens) {
    return DivideUp(std::min(tokens, kMaxCacheTokens), decoder.page_size);
  };
  return {
      decoder.max_batch,
      Checked("step_tokens", step_tokens, kMaxStepTokens),
      {decoder.page_size,
       pages_for(Checked("cache_tokens", cache_tokens, SIZE_MAX)),
       contract.reads_variables ? 0 : pages_for(options.prefix_cache_tokens)}};
}

std::size_t TableEntries(std::size_t max_batch, std::size_t max_width) {
  if (max_batch * max_width > kMaxTableEntries)
    ThrowInvalid("the block table would have ", max_batch * max_width,
                 " entries, but the limit is ", kMaxTableEntries,
                 "; lower max_batch or cache_tokens");
  return max_batch * max_width;
}

Tensor FirstRows(const Tensor& tensor, std::size_t rows) {
  return Slice(tensor, 0, 0, static_cast<std::int64_t>(rows));
}

}  // namespace

Stepper::Stepper(const Graph& step, const EngineOptions& options)
    : runner_(WithoutBuckets(step), {.max_execs = kMaxExecs}),
      contract_(runner_),
      limits_(LimitsOf(contract_, options)),
      stream_(contract_.device),
      sampler_(contract_),
      max_width_(DivideUp(max_length(), limits_.pages.page_size)),
      tokens_(BucketOf(limits_.max_batch + limits_.step_tokens)),
      positions_(tokens_.size()),
      slots_(tokens_.size()),
      block_table_(TableEntries(limits_.max_batch, max_width_)),
      query_starts_(limits_.max_batch + 1),
      key_starts_(query_starts_.size()),
      last_rows_(BucketOf(limits_.max_batch)),
      logits_(Empty(stream_.handle(),
                    {last_rows_.size(), contract_.decoder.vocab_size},
                    DataType::kFloat32, contract_.device)) {}

std::size_t Stepper::max_length() const {
  return std::min(contract_.decoder.context_length,
                  limits_.pages.max_pages * limits_.pages.page_size);
}

std::size_t Stepper::Grow(std::size_t pages) {
  const std::size_t first =
      DivideUp(IsGpu(contract_.device) ? kGpuFirstTokens : kCpuFirstTokens,
               limits_.pages.page_size);
  try {
    // At least doubled, since each size of the cache needs its own execs.
    Reallocate(std::min(std::max({pages, first, 2 * capacity_}),
                        limits_.pages.max_pages));
  } catch (const std::bad_alloc&) {
    // Other ranks may have had the memory, and would take other steps.
    if (contract_.has_collectives) throw;
  }
  return capacity_;
}

void Stepper::Reallocate(std::size_t pages) {
  const Handle& handle = stream_.handle();
  std::vector<OwnedTensor> larger;
  larger.reserve(contract_.caches.size());
  for (const Port* cache : contract_.caches) {
    Shape shape;
    for (const Port::Axis& axis : cache->axes) shape.push_back(axis.size);
    shape[0] = pages;
    larger.push_back(Empty(handle, shape, cache->dtype, cache->device));
  }
  // One by one, so that a CPU never commits much more than one cache's memory.
  for (std::size_t i = 0; i < larger.size(); ++i) {
    const std::string& name = contract_.caches[i]->name;
    const bool on_gpu = IsGpu(larger[i].device());
    if (on_gpu) functional::Fill(handle, {}, larger[i], Scalar(0), larger[i]);
    if (capacity_ > 0) {
      functional::Copy(handle, {}, FirstRows(runner_.State(name), capacity_),
                       false, FirstRows(larger[i], capacity_));
    }
    runner_.BindState(name, larger[i]);
  }
  capacity_ = pages;
}

void Stepper::Run(std::span<StepEntry> entries) noexcept {
  try {
    RunOnce(entries);
  } catch (...) {
    stream_.DiscardFaults();
    if (entries.size() == 1 || contract_.has_collectives) {
      for (StepEntry& entry : entries) entry.error = std::current_exception();
      return;
    }
    // The error does not say whose it is, so bisect. A step can run twice.
    Run(entries.first(entries.size() / 2));
    Run(entries.subspan(entries.size() / 2));
  }
}

Stepper::Sizes Stepper::FillInputs(std::span<const StepEntry> entries) {
  const std::size_t page_size = limits_.pages.page_size;
  Sizes sizes{.width = kMinWidth};
  for (const StepEntry& entry : entries) {
    while (sizes.width < entry.sequence->pages.size()) sizes.width *= 4;
  }
  sizes.width = std::min(sizes.width, max_width_);

  std::size_t keys = 0;
  for (std::size_t row = 0; row < entries.size(); ++row) {
    const Sequence& sequence = *entries[row].sequence;
    const std::size_t end = sequence.cached + entries[row].count;
    for (std::size_t at = sequence.cached; at < end; ++at, ++sizes.tokens) {
      tokens_[sizes.tokens] = sequence.tokens[at];
      positions_[sizes.tokens] = static_cast<std::int64_t>(at);
      slots_[sizes.tokens] = static_cast<std::int64_t>(
          sequence.pages[at / page_size] * page_size + at % page_size);
    }
    std::ranges::copy(sequence.pages, &block_table_[row * sizes.width]);
    keys += end;
    query_starts_[row + 1] = static_cast<std::int32_t>(sizes.tokens);
    key_starts_[row + 1] = static_cast<std::int32_t>(keys);
    if (entries[row].chooses)
      last_rows_[sizes.choices++] = query_starts_[row + 1] - 1;
  }

  const auto pad = [](auto& values, std::size_t from, std::size_t to,
                      auto value) {
    std::fill(values.data() + from, values.data() + to, value);
  };
  // The absent sequences have no tokens.
  for (auto* starts : {&query_starts_, &key_starts_})
    pad(*starts, entries.size(), starts->size(), (*starts)[entries.size()]);
  pad(tokens_, sizes.tokens, BucketOf(sizes.tokens), 0);
  pad(positions_, sizes.tokens, BucketOf(sizes.tokens), 0);
  pad(slots_, sizes.tokens, BucketOf(sizes.tokens), -1);
  pad(last_rows_, sizes.choices, last_rows_.size(), 0);
  return sizes;
}

void Stepper::RunOnce(std::span<StepEntry> entries) {
  const Sizes sizes = FillInputs(entries);
  const Shape tokens{BucketOf(sizes.tokens)};
  // The LM head has a row even in the middle of a prompt.
  const Shape choices{BucketOf(std::max<std::size_t>(sizes.choices, 1))};
  const Shape starts{query_starts_.size()};
  const std::array<Tensor, kStepInputCount> inputs{
      Tensor(tokens_.data(), tokens, DataType::kInt64),
      Tensor(positions_.data(), tokens, DataType::kInt64),
      Tensor(slots_.data(), tokens, DataType::kInt64),
      Tensor(block_table_.data(), Shape{limits_.max_batch, sizes.width},
             DataType::kInt32),
      Tensor(query_starts_.data(), starts, DataType::kInt32),
      Tensor(key_starts_.data(), starts, DataType::kInt32),
      Tensor(last_rows_.data(), choices, DataType::kInt64)};
  std::array<const Tensor*, kStepInputCount> arguments{};
  for (std::size_t i = 0; i < inputs.size(); ++i)
    arguments[contract_.places[i]] = &inputs[i];
  const Tensor logits = FirstRows(logits_, choices[0]);
  const Tensor* const output = &logits;

  const Handle& handle = stream_.handle();
  runner_.Run(handle, {.arguments = {arguments.data(), arguments.size()},
                       .outputs = Span<const Tensor*>(&output, 1),
                       .outputs_are_scratch = true});
  if (sizes.choices > 0) {
    sampler_.Choose(handle, FirstRows(logits_, sizes.choices), entries);
  } else if (IsGpu(contract_.device)) {
    Synchronize(handle);  // A fault must be this step's.
  }
}

}  // namespace infini::ops::generation
