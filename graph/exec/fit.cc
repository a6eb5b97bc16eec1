#include "graph/exec/fit.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include "eager/core/throw.h"
#include "graph/shapes/guards.h"
#include "graph/shapes/padding_check.h"
#include "graph/shapes/view_or_copy.h"

namespace infini::ops::graph {
namespace {

// A cache of this many entries is cleared, and its sizes are checked again.
constexpr std::size_t kMaxCached = 4096;

// A call that refuses a size does so in its own terms, so name the guard too.
std::unique_ptr<Specialized> SpecializeOrExplain(const Case& chosen,
                                                 const Sizes& sizes) {
  try {
    return std::make_unique<Specialized>(chosen.recording, sizes);
  } catch (const Error& error) {
    const SizeGuard* failed = FindFailedGuard(chosen.needs, sizes);
    if (failed == nullptr) throw;
    Throw(error.code(), DescribeFailure({failed}, sizes), " (", error.what(),
          ")");
  }
}

// Null, with the reason in `verdict`, if `real` cannot be padded to `size`.
std::unique_ptr<Specialized> TryToPad(const Recording& recording,
                                      const Growth& growth, Specialized& real,
                                      std::size_t size, Verdict& verdict) {
  Sizes sizes = real.sizes;
  sizes[growth.extent] = size;
  std::unique_ptr<Specialized> padded;
  try {
    padded = std::make_unique<Specialized>(recording, sizes);
  } catch (const Error& error) {
    verdict.obstacle = error.what();
    return nullptr;
  }
  verdict = CheckPadding(recording, growth, real, *padded);
  return verdict.obstacle.empty() ? std::move(padded) : nullptr;
}

}  // namespace

Fitter::Fitter(const Interface& interface, Options options)
    : interface_(interface), options_(std::move(options)) {}

template <typename Value, typename Make>
Value Fitter::Remember(ByKey<Value>& known, const Key& key, const Make& make) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known.find(key); found != known.end())
      return found->second;
  }
  Value value = make();  // Other sizes need not wait for it.
  const std::lock_guard lock(mutex_);
  if (known.size() == kMaxCached) known.clear();
  known.emplace(key, value);
  return value;
}

std::shared_ptr<const Fit> Fitter::Find(const Key& sizes) {
  return Remember(fits_, sizes, [&] {
    return std::make_shared<const Fit>(MakeFit(ToSizes(sizes)));
  });
}

Recording Fitter::Specialize(const Fit& fit) {
  std::unique_lock lock(mutex_);
  auto latest = std::exchange(latest_, std::nullopt);
  lock.unlock();
  if (latest && latest->first == fit.exec_key) return std::move(latest->second);
  return Specializer(interface_.cases[fit.case_index].recording, fit.padded)
      .SpecializeAll();
}

bool Fitter::CanJoin(const Key& sizes, std::size_t rows) {
  Key key = sizes;
  key.push_back(rows);
  return Remember(joins_, key, [&] { return CheckJoin(ToSizes(sizes), rows); });
}

Sizes Fitter::ToSizes(const Key& key) const {
  Sizes sizes;
  for (std::size_t i = 0; i < options_.extents.size(); ++i)
    sizes[options_.extents[i]] = key[i];
  return sizes;
}

Fit Fitter::MakeFit(const Sizes& sizes) {
  Fit fit;
  fit.case_index = interface_.ChooseCase(sizes);
  const Recording& recording = interface_.cases[fit.case_index].recording;
  auto specialized =
      SpecializeOrExplain(interface_.cases[fit.case_index], sizes);
  RequireSameAliasing(recording, specialized->specializer,
                      specialized->program);
  fit.sizes = sizes;
  for (const View& result : specialized->program.results)
    fit.output_shapes.emplace_back(result.layout.shape());

  // One extent after the other, and the batch last, as a batcher does it.
  std::vector<std::string> order = interface_.extents;
  std::erase(order, interface_.batch_extent);
  if (!options_.for_batcher && !interface_.batch_extent.empty())
    order.push_back(interface_.batch_extent);
  for (const std::string& extent : order) {
    const std::size_t bucket = interface_.BucketOf(extent, sizes.at(extent));
    if (bucket == sizes.at(extent)) continue;
    Growth growth{extent, extent == interface_.batch_extent, true};
    if (options_.lengths.contains(extent))
      growth.lengths = options_.lengths.at(extent);
    Verdict verdict;
    auto padded = TryToPad(recording, growth, *specialized, bucket, verdict);
    // A batcher's padded sizes are given to its runner, which chooses anew.
    if (padded && interface_.ChooseCase(padded->sizes) != fit.case_index) {
      padded.reset();
      verdict.obstacle = "another case of the graph runs the padded size";
    }
    if (padded == nullptr) {
      fit.obstacles[extent] = verdict.obstacle;
    } else if (verdict.limits.empty() || !options_.for_batcher) {
      specialized = std::move(padded);
      std::ranges::copy(verdict.limits, std::back_inserter(fit.limits));
    }
  }
  fit.padded = specialized->sizes;
  for (const auto& [extent, size] : fit.padded) fit.exec_key.push_back(size);
  fit.exec_key.push_back(fit.case_index);
  if (const std::string& batch = interface_.batch_extent; !batch.empty()) {
    fit.rows = fit.sizes.at(batch);
    fit.padded_rows = fit.padded.at(batch);
  }
  if (!options_.for_batcher) {
    const std::lock_guard lock(mutex_);
    latest_.emplace(fit.exec_key, std::move(specialized->whole));
  }
  return fit;
}

bool Fitter::CheckJoin(const Sizes& sizes, std::size_t rows) const {
  const std::string& batch = interface_.batch_extent;
  if (sizes.at(batch) == rows) return true;
  const std::size_t index = interface_.ChooseCase(sizes);
  const Recording& recording = interface_.cases[index].recording;
  Specialized alone(recording, sizes);
  if (sizes.at(batch) == 0) {
    return std::ranges::all_of(alone.program.results, [](const View& result) {
      return result.layout.numel() == 0;
    });
  }
  Verdict verdict;
  const auto joined = TryToPad(recording, {batch, true}, alone, rows, verdict);
  if (joined == nullptr || interface_.ChooseCase(joined->sizes) != index)
    return false;
  for (std::size_t i = 0; i < interface_.outputs.size(); ++i) {
    const std::vector<Port::Axis>& axes = interface_.outputs[i].axes;
    for (std::size_t j = 0; j < axes.size(); ++j) {
      const bool grows = alone.program.results[i].layout.shape()[j] !=
                         joined->program.results[i].layout.shape()[j];
      if (grows != interface_.FollowsBatch(i, j)) return false;
    }
  }
  return true;
}

}  // namespace infini::ops::graph
