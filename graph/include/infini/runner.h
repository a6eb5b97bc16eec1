// One recording, run at any size of its named extents.
//
//   Graph graph = capture.End();
//   graph.MarkInput(x, "x");
//   graph.NameAxis(x, 0, "batch");
//   graph.MarkOutput(y, "y");
//   Runner runner(graph);
//   OwnedTensor result = runner.Run({}, {&other_x, 1})[0];
#ifndef INFINI_RUNNER_H_
#define INFINI_RUNNER_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "infini/graph.h"
#include "infini/ops/scalar.h"

namespace infini::ops {
namespace graph {

class RunnerImpl;

}  // namespace graph
namespace batching {

class Signature;

}  // namespace batching

// An input, an output or a state of a graph.
struct Port {
  struct Axis {
    // Empty if the size is fixed, and "?" if it is not just one named extent.
    std::string extent;
    std::size_t size;  // As captured.
    // Such as "4", "seq" or "seq - 1". A "?" in it is a size with no formula.
    std::string expression;
  };

  std::string name;
  DataType dtype;
  Device device;
  std::vector<Axis> axes;
  // Of an input: its pad value. Without one, only the batch axis can be padded,
  // and it repeats the last row.
  std::optional<Scalar> filler;
  bool written = false;  // Of an input: the graph updates it in place.
  // Of an input or a state: those of Runner::guards that name its extents.
  std::vector<std::string> guards;
};

// A size for each named extent.
using Sizes = std::map<std::string, std::size_t, std::less<>>;

struct RunnerOptions {
  GraphOptions graph;
  // For each extent that is padded, the sizes that it is padded up to. An empty
  // list, or a size past the last, takes 1, 2, 3, 4, 6, 8, 12, 16, 24 and so
  // on. The batch extent needs no entry. Any other needs a filler on each input
  // that has it. A size at which padding could change a result runs unpadded.
  std::map<std::string, std::vector<std::size_t>, std::less<>> buckets;
  // Past this many execs, the least recently used one is dropped.
  std::size_t max_execs = 64;
  // An output that views an input or other memory of the caller's is returned
  // as that view, as a plain function would return it, and not copied.
  bool returns_views = false;
};

struct RunnerCounts {
  std::size_t hits = 0;
  std::size_t misses = 0;
  std::size_t evictions = 0;
  std::size_t execs = 0;
  std::size_t arena_bytes = 0;  // The one that they share.
  // Along the batch axis, over all runs.
  std::size_t rows = 0;
  std::size_t filler_rows = 0;
};

// A bounded set of execs that share their constants and one arena. Copies of a
// Runner are the same runner. Thread-safe: runs are serialised.
class INFINI_OPS_API Runner {
 public:
  // Throws if the batch extent has buckets but the graph is not
  // batch-independent.
  explicit Runner(const Graph& graph, const RunnerOptions& options = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::vector<Port>& states() const;
  Device device() const;

  // What the graph needs of its sizes, such as "seq <= 512". A call may still
  // refuse a size that meets them all.
  const std::vector<std::string>& guards() const;

  // Takes a tensor of any strides for each input, in order, on its device. One
  // that a GPU only reads may also be on the host. Returns a new tensor for
  // each output. If `handle` is capturing, this records the graph's calls
  // there.
  std::vector<OwnedTensor> Run(const Handle& handle, Span<Tensor> inputs) const;
  std::vector<OwnedTensor> Run(const Handle& handle,
                               Span<const Tensor*> inputs) const;
  // As Run, but fills the caller's `outputs`, and passes over those that are
  // null. They are checked before anything runs. Each is on its output's
  // device, or row-major on the host.
  void RunInto(const Handle& handle, Span<const Tensor*> inputs,
               Span<const Tensor*> outputs) const;

  // The extent on the first axis of every input, or else the one named "batch".
  // Empty if there is neither.
  const std::string& batch_extent() const;
  // Why rows of the batch cannot be padded or joined, with the name of the
  // operator that is not batch-independent. Empty if they can. If not, each
  // size of the batch gets an exec of its own.
  const std::string& obstacle_to_batching() const;
  bool IsPadded(std::string_view extent) const;
  // The size that `size` is padded to, wherever padding changes no result.
  std::size_t BucketOf(std::string_view extent, std::size_t size) const;

  // Builds the exec for `sizes` ahead of its first run.
  void Prepare(const Sizes& sizes) const;
  // These two allocate no tensor and build no exec.
  std::size_t ArenaBytesFor(const Sizes& sizes) const;
  std::vector<Tensor::Shape> OutputShapesFor(const Sizes& sizes) const;

  // As for a GraphExec. An extent that is left out has its captured size.
  std::string Explain(const Sizes& sizes) const;
  std::string ToDot(const Sizes& sizes) const;
  // The inputs are padded as for Run.
  GraphProfile Profile(const Handle& handle, Span<Tensor> inputs,
                       std::size_t runs = 1) const;

  // A state keeps its contents between runs.
  OwnedTensor State(std::string_view name) const;
  // Has later runs use `tensor`, of the same layout. Along the state's named
  // axes it may have any size, which sets those extents.
  void BindState(std::string_view name, const Tensor& tensor) const;
  // Gives every state its initial value, or zeros.
  void ResetStates(const Handle& handle) const;

  // Whether a run only makes new tensors: it writes nothing else, and returns
  // no view of anything else.
  bool is_pure() const;

  // Whether a run can fail on its inputs' contents, such as a bad index.
  bool may_fail() const;

  RunnerCounts counts() const;

  // Its graph, with its buckets and on the states that are bound now.
  Graph graph() const;

 private:
  friend class batching::Signature;

  std::shared_ptr<graph::RunnerImpl> impl_;
};

}  // namespace infini::ops

#endif  // INFINI_RUNNER_H_
