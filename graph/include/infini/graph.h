// Recording operator calls once, and replaying them as one launch.
//
//   Capture capture;
//   functional::Add(capture.handle(), {}, a, b, out);  // Recorded, not run.
//   GraphExec exec(capture.End());
//   exec.Launch({});
#ifndef INFINI_GRAPH_H_
#define INFINI_GRAPH_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "infini/extent.h"
#include "infini/graph_profile.h"
#include "infini/ops/error.h"
#include "infini/ops/memory.h"
#include "infini/ops/operator.h"
#include "infini/ops/scalar.h"
#include "infini/ops/types.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace graph {

class ExecImpl;
class Recorder;
struct Recording;

}  // namespace graph

// A finished recording. It copied all layouts and attributes, and keeps alive
// each tensor that has a Storage; other memory is the caller's to keep.
class INFINI_OPS_API Graph {
 public:
  explicit Graph(std::shared_ptr<graph::Recording> recording);

  // The operator of each recorded call, in order.
  std::vector<std::string_view> operators() const;

  // For each call, the earlier ones that it must directly follow, because one
  // of the two writes bytes that the other touches.
  std::vector<std::vector<std::size_t>> dependencies() const;

  // Moves a recorded tensor into the arena of execs made from now on: they
  // never touch the caller's buffer. Throws if the graph may read what that
  // held before, or reaches it through a larger tensor.
  void MarkTemporary(const Tensor& tensor);

  // These name what a Runner takes and gives; a GraphExec ignores them. An
  // input or an output is row-major, and all other uses of its memory are views
  // from Capture::TakeView. An output is written before it is read.
  void MarkInput(const Tensor& tensor, std::string_view name);
  void MarkOutput(const Tensor& tensor, std::string_view name);
  void MarkState(const Tensor& tensor, std::string_view name);
  void SetFiller(std::string_view input, const Scalar& filler);
  // Lets an axis of an input vary. The shapes of outputs and temporaries follow
  // from the calls that write them whole; name their axes where none does.
  void NameAxis(const Tensor& tensor, std::int64_t axis,
                std::string_view extent);

  // Has a Runner use `other` at the sizes that the guards so far exclude. It
  // takes and gives the same tensors, and neither graph has a state.
  void AddCase(const Graph& other);

  // For the library's own use.
  const graph::Recording& recording() const { return *recording_; }

 private:
  friend class GraphExec;
  friend class Runner;

  // Execs and copies of this graph keep the recording as it was.
  graph::Recording& Edit();

  std::shared_ptr<graph::Recording> recording_;
};

// While it is open, work on its stream is recorded and nothing runs. If it is
// destroyed before End, the recording is dropped.
class INFINI_OPS_API Capture {
 public:
  // Without a stream, it captures on a private one.
  explicit Capture(void* stream = nullptr);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  // Pass this to operators.
  const Handle& handle() const { return handle_; }

  // Gives a temporary memory of its own, which each replay overwrites, and
  // returns it there. Any other tensor is returned as it is.
  OwnedTensor Keep(const Tensor& tensor);

  // Names a size that may change from run to run. The capture sees its first
  // example. Each call is also checked at the second, if there is one, so that
  // a call which fits only some sizes fails at once. Without examples, two are
  // chosen. Give them and the range before the name's first use.
  Extent NameExtent(std::string_view name, Span<std::size_t> examples = {},
                    const ExtentRange& range = {});
  std::optional<Extent> FindExtent(std::string_view name) const;
  // Has a Runner refuse the sizes at which `guard` fails.
  void Require(const SizeGuard& guard);
  // If `extent` is the same at both examples, requires it to stay so and
  // returns true. The caller may then take its example for a number.
  bool Freeze(const Extent& extent);

  // These construct a graph for a Runner, with no data.
  OwnedTensor AddInput(std::string_view name, Span<Extent> shape,
                       DataType dtype, Device device = {},
                       const std::optional<Scalar>& filler = {});
  // An input of fixed shape that keeps the strides of `like`.
  OwnedTensor AddInputLike(std::string_view name, const Tensor& like);
  void AddOutput(const Tensor& tensor, std::string_view name);
  void AddState(const Tensor& tensor, std::string_view name);
  // A state of zeros. Its named extents start at their minimum, and
  // Runner::BindState sets them.
  OwnedTensor AddState(std::string_view name, Span<Extent> shape,
                       DataType dtype, Device device = {});
  // Sets a state of fixed shape to `value`, and has it reset and load as that.
  void SetInitialValue(std::string_view state, const Tensor& value);
  OwnedTensor NewTemporary(Span<Extent> shape, DataType dtype,
                           Device device = {});
  std::vector<Extent> ShapeOf(const Tensor& tensor);

  // As InvokeAllocating on `handle()`, with symbolic numbers in the place of
  // some of the numbers among `arguments`.
  std::vector<OwnedTensor> Invoke(const Config& config, const Operator& op,
                                  Span<Argument> arguments,
                                  Span<SymbolicArgument> symbolic);

  // A view that is taken again for each size, for use in this capture.
  OwnedTensor TakeView(const Tensor& tensor, ViewKind kind,
                       Span<Extent> arguments);
  // For a caller that copies `source` only if its strides demand it. `result`
  // is the reshaped or row-major tensor: a copy, or a view taken for this. A
  // size at which the other choice would give other results is then rejected.
  void NoteViewOrCopy(const Tensor& source, const Tensor& result);

  // Makes End fail, for a caller that could not issue one of its calls.
  void Invalidate(std::string_view reason);

  // Frees the stream. Throws if any call failed, since the graph would lack it.
  Graph End();

 private:
  Handle handle_;
  std::shared_ptr<graph::Recorder> recorder_;
};

// `tensor` in the memory that Capture::Keep gave it, or else as it is.
INFINI_OPS_API OwnedTensor FindKept(const Tensor& tensor);

// The names of the optimising passes, in the order in which they run.
INFINI_OPS_API std::vector<std::string_view> GraphPasses();

// On a CPU, the results are bitwise equal with any options.
struct INFINI_OPS_API GraphOptions {
  // Switches one pass off. Throws for a name that GraphPasses lacks.
  void Disable(std::string_view pass);
  bool runs(std::string_view pass) const;

  // When off, no pass runs, calls run strictly one by one, and temporaries
  // share no memory.
  bool optimize = true;
  std::vector<std::string> disabled;
};

// A graph made ready to launch. It owns its scratch memory and outlives its
// Graph. Thread-safe: launches are serialised, and destruction waits for them.
class INFINI_OPS_API GraphExec {
 public:
  explicit GraphExec(const Graph& graph, const GraphOptions& options = {});
  GraphExec(GraphExec&& other) noexcept;
  GraphExec& operator=(GraphExec&& other) noexcept;
  ~GraphExec();

  // Has later launches use `replacement`, of the same layout, wherever the
  // recording used `recorded`. Recorded tensors that overlap move together.
  void Rebind(const Tensor& recorded, const Tensor& replacement);

  // If `handle` is capturing, this records the graph's calls there.
  void Launch(const Handle& handle);

  // The memory that temporaries and kernels' workspaces share.
  std::size_t arena_bytes() const;

  // What was fused, batched or dropped, why other calls were not, and the
  // arena's size. The wording is for people, and may change.
  std::string Explain() const;

  // The kernels and what passes between them, in Graphviz's language.
  std::string ToDot() const;

  // Calls the graph `runs` times, with all its effects, and times each step. On
  // a GPU each step is waited for, so its time includes a launch's latency.
  GraphProfile Profile(const Handle& handle, std::size_t runs = 1);

  // Where its calls run.
  Device device() const;

 private:
  std::unique_ptr<graph::ExecImpl> impl_;
};

}  // namespace infini::ops

#endif  // INFINI_GRAPH_H_
