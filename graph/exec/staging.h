// Where the tensors of one run lie while its exec works on them. Each is bound
// in place if the exec can use it so, and otherwise copied through a slot.
#ifndef GRAPH_EXEC_STAGING_H_
#define GRAPH_EXEC_STAGING_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "graph/exec/exec_impl.h"
#include "graph/exec/fit.h"
#include "graph/exec/interface.h"
#include "graph/exec/slots.h"

namespace infini::ops::graph {

struct RunTensors {
  // Writes input number `input` to `slot`, which has its shape.
  using Gather = std::function<void(std::size_t input, const Tensor& slot)>;

  // The inputs, and then the states with named extents.
  Span<const Tensor*> arguments;
  // If given, the inputs are only layouts, and this supplies their elements.
  const Gather* gather = nullptr;
  // One for each output, null if it is not wanted. Without them, each is new.
  std::optional<Span<const Tensor*>> outputs;
  // Whether a run that fails may leave those half written.
  bool outputs_are_scratch = false;
  Span<const Tensor*> fixed_states;  // Null for one with named extents.
};

// Whether a copy of the argument would miss, or hide, a write during the run.
bool ClashesWithWrites(const Interface& interface, const Case& chosen,
                       const RunTensors& tensors, std::size_t argument);

// Its lists are kept from run to run, so that a steady one allocates nothing.
class Staging {
 public:
  // An exec, and by buffer whether it has moved under a kernel that a GPU
  // cannot patch. From then on, it keeps to a slot.
  struct Target {
    std::unique_ptr<ExecImpl> exec;
    std::vector<bool> keeps_slot;
  };

  Staging(const Interface& interface, bool returns_views)
      : interface_(interface), returns_views_(returns_views) {}

  // Fills the slots. What it is given must last until Finish.
  Span<BoundBuffer> Begin(const Handle& handle, const Fit& fit, Target& target,
                          const RunTensors& tensors);
  // After the launch. Returns the outputs, unless the caller gave them.
  std::vector<OwnedTensor> Finish();
  // Lets go of new outputs, whether the run succeeded or not.
  void End() { places_.clear(); }

  Slots& slots() { return slots_; }

 private:
  // Of one of `bound_`.
  struct Place {
    std::optional<Slots::Slot> slot;
    const Tensor* given = nullptr;  // An output that is bound.
    std::shared_ptr<Storage> fresh;
  };

  const Program& program() const { return target_->exec->program(); }
  const Case& chosen() const { return interface_.cases[fit_->case_index]; }

  bool KeepsSlot(BufferId buffer, std::uintptr_t address);
  void PlaceArgument(std::size_t index);
  bool CanBindOutput(std::size_t index) const;
  void PlaceResult(std::size_t index);
  Tensor RealPartOfSlot(std::size_t index) const;
  void FillSlot(std::size_t index) const;
  void CheckIndices(const IndexLimit& limit) const;
  std::size_t Find(BufferId buffer) const;
  Tensor Locate(std::size_t output) const;

  const Interface& interface_;
  const bool returns_views_;
  Slots slots_;

  const Handle* handle_ = nullptr;
  const Fit* fit_ = nullptr;
  Target* target_ = nullptr;
  const RunTensors* tensors_ = nullptr;
  // The arguments in order, and then the results' buffers.
  std::vector<BoundBuffer> bound_;
  std::vector<Place> places_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_STAGING_H_
