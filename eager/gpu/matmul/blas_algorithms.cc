// Asks the library's heuristic once for each shape.
#include "eager/gpu/matmul/blas_algorithms.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/library_counts.h"
#include "eager/gpu/matmul/blas_descriptors.h"
#include "eager/gpu/tuning.h"
#include "runtime/gpu/vendor.h"

namespace infini::ops::gpu {
namespace {

// A model has about five shapes for each bucket of tokens.
constexpr std::size_t kMaxShapes = 1024;
constexpr int kMaxCandidates = 4;
constexpr std::uint64_t kMaxWorkspace = std::uint64_t{32} << 20;

// The best first.
struct Candidates {
  BlasAlgorithm algorithms[kMaxCandidates];
  int count;
  std::uint64_t last_use;
};

// Nothing if the heuristic fails, as opposed to finding no algorithm.
std::optional<Candidates> Search(INFINI_BLAS(Handle_t) handle,
                                 const BlasProblem& problem) {
  INFINI_BLAS(MatmulPreferenceOpaque_t) preference{};
  RequireBlas(INFINI_BLAS(MatmulPreferenceInit)(&preference));
  const auto prefer = [&](auto attribute, auto value) {
    SetBlasAttribute(INFINI_BLAS(MatmulPreferenceSetAttribute), &preference,
                     attribute, value);
  };
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_MAX_WORKSPACE_BYTES), kMaxWorkspace);
  // Partial sums stay float32, and are added in a fixed order.
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_REDUCTION_SCHEME_MASK),
         std::uint32_t{INFINI_BLAS_ENUM(REDUCTION_SCHEME_COMPUTE_TYPE)});
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
         problem.b.alignment);
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
         problem.a.alignment);
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
         problem.out.alignment);
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_D_BYTES),
         problem.out.alignment);
  // Of the bias pointer, the search looks only at the alignment.
  BlasDescriptors described(problem, OffsetAsData(problem.out.alignment));
  INFINI_BLAS(MatmulHeuristicResult_t) results[kMaxCandidates]{};
  int found = 0;
  const auto status = INFINI_BLAS(MatmulAlgoGetHeuristic)(
      handle, &described.operation, &described.b, &described.a, &described.out,
      &described.out, &preference, kMaxCandidates, results, &found);
  if (status == kBlasNotSupported) return Candidates{};
  if (status != kBlasSuccess) return std::nullopt;

  Candidates candidates{};
  for (int i = 0; i < found; ++i) {
    if (results[i].state != kBlasSuccess) continue;
    BlasAlgorithm& algorithm = candidates.algorithms[candidates.count++];
    algorithm = {handle, {}, results[i].workspaceSize};
    static_assert(sizeof(results[i].algo) <= sizeof(algorithm.bytes));
    std::memcpy(algorithm.bytes, &results[i].algo, sizeof(results[i].algo));
  }
  return candidates;
}

class Cache {
 public:
  // Never destroyed: other threads may still be calling as the process exits.
  static Cache& Instance() {
    static auto* const cache = new Cache;
    return *cache;
  }

  // A failure is not kept, since its cause may pass.
  std::optional<Candidates> Find(const BlasProblem& problem) {
    const Key key(rt::gpu::CurrentDevice(), problem);
    const std::lock_guard lock(mutex_);
    auto entry = entries_.find(key);
    ++(entry != entries_.end() ? algorithm_counts.hits
                               : algorithm_counts.misses);
    if (entry == entries_.end()) {
      const std::optional<Candidates> found = SearchOutsideCapture(key);
      if (!found) return std::nullopt;
      if (entries_.size() == kMaxShapes) EvictOldest();
      entry = entries_.emplace(key, *found).first;
    }
    entry->second.last_use = ++clock_;
    return entry->second;
  }

 private:
  using Key = std::pair<int, BlasProblem>;  // With the device.

  // The calling thread may be inside another library's stream capture, and a
  // `Prepare` cannot tell. A new thread never is.
  std::optional<Candidates> SearchOutsideCapture(const Key& key) {
    if (!CanSearchBlas()) {
      FallBackFromBlas("a new shape came while a blocking stream captured");
      return std::nullopt;
    }
    const auto search = [&] {
      const rt::gpu::OutsideCapture scope;
      rt::gpu::Require(INFINI_VENDOR(SetDevice)(key.first));
      INFINI_BLAS(Handle_t)& handle = handles_[key.first];
      if (handle == nullptr) RequireBlas(INFINI_BLAS(Create)(&handle));
      return Search(handle, key.second);
    };
    const auto found = std::async(std::launch::async, search).get();
    if (!found) FallBackFromBlas("its heuristic failed");
    return found;
  }

  void EvictOldest() {
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    ++algorithm_counts.evictions;
  }

  std::mutex mutex_;
  std::map<int, INFINI_BLAS(Handle_t)> handles_;
  std::map<Key, Candidates> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace

std::optional<BlasAlgorithm> FindBlasAlgorithm(const BlasProblem& problem) {
  const std::optional<Candidates> found = Cache::Instance().Find(problem);
  if (!found) return std::nullopt;
  if (found->count == 0) {
    FallBackFromBlas("it has no algorithm for the shape");
    return std::nullopt;
  }
  const BlasMatrix& a = problem.a;
  const int rank = Tuned(
      "matmul.algorithm",
      {problem.out.rows, problem.out.columns, a.transposed ? a.rows : a.columns,
       a.dtype == DataType::kFloat32 ? 4U : 2U,
       problem.out.dtype == DataType::kFloat32 ? 4U : 2U},
      {0, 1, 2, 3});
  return found->algorithms[std::min(rank, found->count - 1)];
}

}  // namespace infini::ops::gpu
