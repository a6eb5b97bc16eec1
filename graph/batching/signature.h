// How the tensors of a runner's requests line up.
#ifndef GRAPH_BATCHING_SIGNATURE_H_
#define GRAPH_BATCHING_SIGNATURE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/batching/policy.h"
#include "graph/exec/fit.h"
#include "graph/exec/staging.h"
#include "infini/batcher.h"

namespace infini::ops::batching {

// Numbers the named extents. The batch comes first.
inline constexpr std::size_t kBatch = 0;
// In place of an extent: an axis with a row for each request of a ragged batch.
inline constexpr std::size_t kRequests = SIZE_MAX;
// For each axis of a port, the number of its extent, if it has one.
using AxisExtents = std::vector<std::optional<std::size_t>>;
// A size for each extent, by number.
using ExtentSizes = SmallVector<std::size_t>;

class Signature {
 public:
  // Where one of the runner's inputs comes from.
  struct Source {
    enum class Kind { kRequest, kLengths, kStarts };

    AxisExtents axes;
    // Of a request's inputs; or, for lengths, of the extents.
    std::size_t index;
    Kind kind;
  };

  Signature(const Runner& runner, const Endpoint::Lengths& lengths);
  // For ragged joining.
  Signature(const Runner& runner, std::string_view starts);

  const Runner& runner() const { return runner_; }
  bool is_ragged() const { return max_sequences_ > 0; }
  std::size_t max_sequences() const { return max_sequences_; }
  const std::vector<Port>& request_ports() const { return request_ports_; }
  const std::vector<Source>& sources() const { return sources_; }
  const std::vector<AxisExtents>& output_axes() const { return output_axes_; }

  // Throws if the tensors do not match the ports, or one another.
  ExtentSizes Measure(Span<Tensor> inputs) const;
  // Throws for sizes that the graph cannot take. It leaves the batch unpadded.
  // Not for ragged requests, whose sizes are checked as they run.
  std::shared_ptr<const graph::Fit> FitOf(const ExtentSizes& sizes) const {
    return fitter_->Find(sizes);
  }
  bool CanJoin(const ExtentSizes& sizes, std::size_t rows) const {
    return is_ragged() || fitter_->CanJoin(sizes, rows);
  }
  // Whether running a request is idempotent.
  bool can_rerun() const { return can_rerun_; }
  std::size_t BucketOf(std::size_t extent, std::size_t size) const;
  // In the batch's place it names this signature. The rest are as padded.
  GroupKey GroupOf(const graph::Fit* fit) const;

  // Runs requests that were checked at these `sizes`.
  std::vector<OwnedTensor> Run(const Handle& handle,
                               const graph::RunTensors& tensors,
                               const ExtentSizes& sizes) const;

 private:
  graph::RunnerImpl& impl() const { return *runner_.impl_; }
  void RequireNoCollectives() const;
  void AddInput(const Port& port);
  void AddLengths(const std::string& input, const std::string& extent);
  void AddOutput(const Port& port);
  void AddRaggedOutput(const Port& port);
  std::optional<std::size_t> Find(const std::string& extent) const;

  Runner runner_;
  std::vector<std::string> extents_;
  std::size_t first_state_extent_ = 0;  // From here on, binding sets them.
  std::vector<Port> request_ports_;
  std::vector<Source> sources_;
  std::vector<AxisExtents> output_axes_;
  std::unique_ptr<graph::Fitter> fitter_;
  bool can_rerun_;
  std::size_t max_sequences_ = 0;
};

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_SIGNATURE_H_
