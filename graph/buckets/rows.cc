// The graph is resized, on paper, to a batch of a large prime number of rows.
// An axis then runs along the rows exactly if its size is a multiple of that.
#include "graph/buckets/rows.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "eager/foreign.h"
#include "eager/refuse.h"
#include "eager/shapes.h"
#include "graph/shapes/resizer.h"
#include "graph/traits.h"

namespace infini::ops::graph {
namespace {

constexpr std::size_t kRows = 1000003;

// Index i of `axis` belongs to row i / repeats % kRows.
struct RowAxis {
  std::size_t axis;
  std::size_t size;
  std::size_t repeats;
};

// The axis whose size follows the batch. One that only repeats does not count.
std::optional<std::size_t> FindLongAxis(const Tensor& layout) {
  std::optional<std::size_t> found;
  for (std::size_t axis = 0; layout.numel() > 0 && axis < layout.ndim();
       ++axis) {
    if (layout.shape()[axis] % kRows != 0 || layout.strides()[axis] == 0)
      continue;
    if (found) Refuse("pairs each row with every other");
    found = axis;
  }
  return found;
}

// The axis that follows the batch, but holds the same for every row.
std::optional<std::size_t> FindRepeatingAxis(const Tensor& layout) {
  for (std::size_t axis = 0; layout.numel() > 0 && axis < layout.ndim();
       ++axis) {
    if (layout.shape()[axis] % kRows == 0 && layout.strides()[axis] == 0)
      return axis;
  }
  return std::nullopt;
}

// In a buffer with rows, byte b belongs to row b / row_bytes % kRows.
RowAxis RowAxisOf(const View& view, std::size_t row_bytes) {
  const Tensor& layout = view.layout;
  const std::optional<std::size_t> along = FindLongAxis(layout);
  if (!along) Refuse("takes some rows of the batch apart from the rest");
  const std::size_t period = row_bytes * kRows;
  const std::ptrdiff_t stride =
      ByteStride(layout, static_cast<std::ptrdiff_t>(*along));
  const std::size_t size = layout.shape()[*along];
  const std::size_t repeats = stride > 0 ? row_bytes / stride : 0;
  if (repeats == 0 || row_bytes % stride != 0 || size % (repeats * kRows) != 0)
    Refuse("reads the rows in another order");

  // The other axes must stay within one row, or step over all of them.
  auto lowest = static_cast<std::ptrdiff_t>(view.offset() % period);
  std::ptrdiff_t highest =
      lowest + static_cast<std::ptrdiff_t>(repeats - 1) * stride;
  for (std::size_t axis = 0; axis < layout.ndim(); ++axis) {
    const std::ptrdiff_t step =
        ByteStride(layout, static_cast<std::ptrdiff_t>(axis));
    if (axis == *along || std::abs(step) % period == 0) continue;
    (step < 0 ? lowest : highest) +=
        step * static_cast<std::ptrdiff_t>(layout.shape()[axis] - 1);
  }
  if (lowest < 0 || std::cmp_greater_equal(highest, row_bytes))
    Refuse("reads across the rows");
  return {*along, size, repeats};
}

bool Mixes(const Node& node, const Access& access, std::size_t axis) {
  const int mixed = ParameterOf(node, access).mixed_axes;
  const std::size_t rank = access.view.layout.ndim();
  if (mixed == Parameter::kAllAxes) return true;
  if (mixed == kAllButFirstAxis) return axis > 0;
  if (mixed != Parameter::kAxisDim) return axis + mixed >= rank;
  const Span<Parameter> parameters = node.op->parameters;
  const Parameter* dim =
      std::ranges::find(parameters, std::string_view("dim"), &Parameter::name);
  return axis == ResolveAxis(std::get<std::int64_t>(
                                 node.attributes[dim - parameters.data()]),
                             rank);
}

class RowTracker {
 public:
  RowTracker(const Shaping& shaping, const Program& program)
      : shaping_(shaping), program_(program) {
    for (const View& input : program.parameters) {
      if (const auto axis = FindLongAxis(input.layout))
        Learn(input, {*axis, kRows, 1});
    }
  }

  void Follow(const Node& node) {
    std::optional<RowAxis> rows;
    bool repeats = false;
    for (const Access& access : node.accesses) {
      if (!Reads(access.role)) continue;
      Join(node, access, rows);
      if (const auto axis = FindRepeatingAxis(access.view.layout)) {
        if (Mixes(node, access, *axis)) Refuse(kByCount);
        repeats = true;
      }
    }
    for (const Access& access : node.accesses) {
      if (Writes(access.role)) Write(node, access, rows, repeats);
    }
  }

  void CheckOutput(const View& view) const {
    const auto known = row_bytes_.find(view.buffer);
    if (known == row_bytes_.end() || view.layout.numel() == 0) {
      if (FindLongAxis(view.layout)) Refuse(kByPlace);
    } else if (RowAxisOf(view, known->second).size != kRows) {
      Refuse("has no axis that is just the batch");
    }
  }

 private:
  static constexpr const char* kByPlace =
      "gives each row something of its own by its place in the batch";
  static constexpr const char* kByCount = "depends on the number of rows";

  void Learn(const View& view, const RowAxis& rows) {
    const std::ptrdiff_t stride =
        ByteStride(view.layout, static_cast<std::ptrdiff_t>(rows.axis));
    row_bytes_.try_emplace(view.buffer, std::abs(stride) * rows.repeats);
    const RowAxis found = RowAxisOf(view, row_bytes_.at(view.buffer));
    if (found.size != rows.size || found.repeats != rows.repeats)
      Refuse("lines rows up with other rows");
  }

  void Join(const Node& node, const Access& input,
            std::optional<RowAxis>& rows) {
    if (input.view.layout.numel() == 0) return;
    const auto known = row_bytes_.find(input.view.buffer);
    if (known == row_bytes_.end()) {
      if (FindLongAxis(input.view.layout)) Refuse(kByPlace);
      return;
    }
    const RowAxis found = RowAxisOf(input.view, known->second);
    if (Mixes(node, input, found.axis)) Refuse("mixes the rows");
    if (rows && (rows->size != found.size || rows->repeats != found.repeats))
      Refuse("lines rows up with other rows");
    rows = found;
  }

  void Write(const Node& node, const Access& result,
             const std::optional<RowAxis>& rows, bool reads_repeats) {
    if (result.view.layout.numel() == 0) return;
    const auto known = row_bytes_.find(result.view.buffer);
    const std::optional<std::size_t> axis = FindLongAxis(result.view.layout);
    if (rows && axis) {
      Learn(result.view, {*axis, rows->size, rows->repeats});
    } else if (rows) {
      RequireSkippedFiller(node);
    } else if (axis || known != row_bytes_.end()) {
      // Without rows to read, a call must make them all alike.
      if (!node.op->elementwise && !reads_repeats) Refuse(kByPlace);
      if (known != row_bytes_.end()) {
        RowAxisOf(result.view, known->second);
      } else {
        const std::size_t size = result.view.layout.shape()[*axis];
        Learn(result.view, {*axis, size, size / kRows});
      }
    } else if (reads_repeats) {
      Refuse(kByCount);
    }
  }

  // Rows may write to memory that they share, if filler rows are told not to.
  void RequireSkippedFiller(const Node& node) const {
    const auto slots = std::ranges::find_if(
        node.accesses,
        [&](const Access& access) { return ParameterOf(node, access).skips; });
    if (slots == node.accesses.end()) Refuse("mixes the rows");
    const BufferId id = slots->view.buffer;
    if (program_.buffers[id].written ||
        std::ranges::none_of(shaping_.inputs, [id](const NamedView& input) {
          return input.view.buffer == id && input.filler &&
                 input.filler->ToDouble() < 0;
        })) {
      Refuse("would store filler rows: its ", ParameterOf(node, *slots).name,
             " must be an input whose filler is -1");
    }
  }

  const Shaping& shaping_;
  const Program& program_;
  std::unordered_map<BufferId, std::size_t> row_bytes_;
};

// Compares the graph at kRows with itself at the captured batch. The tracker
// would take a size such as batch + 1 for a fixed one.
class GrowthCheck {
 public:
  GrowthCheck(const Recording& recording, const std::string& batch,
              const Sizes& others)
      : shaping_(recording.shaping),
        captured_rows_(shaping_.FindExtent(batch)->example),
        small_(recording, others),
        large_(recording, WithRows(others, batch)) {
    small_.ResizeAll();
  }

  Program LargeProgram() { return large_.ResizeAll().program; }

  void CheckView(const View& recorded) {
    const Tensor small = small_.Resize(recorded).layout;
    const Tensor large = large_.Resize(recorded).layout;
    if (small.numel() == 0 && shaping_.extents.size() > 1)
      Refuse("has a tensor that is empty at the examples, so it is unchecked");
    int growing = 0;
    for (std::size_t axis = 0; axis < small.ndim(); ++axis) {
      if (small.shape()[axis] == large.shape()[axis]) continue;
      if (!IsInProportion(small.shape()[axis], large.shape()[axis]))
        Refuse("has an axis that grows with the batch, but not row by row");
      if (++growing > 1) Refuse("pairs each row with every other");
    }
  }

  // Such a bound could be clamped at kRows, and so pass for a fixed one.
  void RefuseMovingBounds() {
    for (const Derivation& view : shaping_.derivations) {
      if (view.kind == ViewKind::kReshape || view.kind == ViewKind::kBroadcast)
        continue;
      for (const Extent& bound : view.arguments) {
        if (small_.Evaluate(bound) != large_.Evaluate(bound))
          Refuse("a slice or an index depends on the size of the batch");
      }
    }
  }

  // Even if no call reads such a slice, its size tells of the batch's.
  void RefusePartialSlices() {
    for (const Derivation& view : shaping_.derivations) {
      if (view.kind != ViewKind::kSlice) continue;
      const std::size_t axis =
          ResolveAxis(view.arguments[0].example(), view.source.layout.ndim());
      const auto size = [axis](Resizer& resizer, const View& of) {
        return resizer.Resize(of).layout.shape()[axis];
      };
      if (size(small_, view.source) != size(large_, view.source) &&
          !IsInProportion(size(small_, view.result), size(large_, view.result)))
        Refuse("a slice takes some rows of the batch apart from the rest");
    }
  }

 private:
  static Sizes WithRows(Sizes sizes, const std::string& batch) {
    sizes[batch] = kRows;
    return sizes;
  }

  bool IsInProportion(std::size_t small, std::size_t large) const {
    return large % kRows == 0 && large / kRows * captured_rows_ == small;
  }

  const Shaping& shaping_;
  const std::size_t captured_rows_;
  Resizer small_;
  Resizer large_;
};

// `others` has sizes for the extents other than the batch.
std::string FindObstacleAt(const Recording& recording, const std::string& batch,
                           const Sizes& others) {
  std::string subject = "the batch cannot have any size: ";
  try {
    GrowthCheck growth(recording, batch, others);
    const Program program = growth.LargeProgram();
    subject.clear();
    growth.RefuseMovingBounds();
    subject = "an input ";
    RowTracker tracker(recording.shaping, program);
    for (std::size_t i = 0; i < program.nodes.size(); ++i) {
      const Node& node = program.nodes[i];
      subject = ToText(node.op->name, " (call ", node.call, ") ");
      tracker.Follow(node);
      for (const Access& access : recording.program.nodes[i].accesses)
        growth.CheckView(access.view);
    }
    for (std::size_t i = 0; i < program.results.size(); ++i) {
      const NamedView& output = recording.shaping.outputs[i];
      subject = ToText("the output '", output.name, "' ");
      tracker.CheckOutput(program.results[i]);
      growth.CheckView(output.view);
    }
    subject.clear();
    growth.RefusePartialSlices();
  } catch (const Error& error) {
    return subject + error.what();
  }
  return {};
}

}  // namespace

std::string FindObstacleToBatching(const Recording& recording,
                                   const std::string& batch) {
  Sizes second_examples;
  for (const NamedExtent& extent : recording.shaping.extents) {
    if (extent.name != batch && extent.other_example)
      second_examples[extent.name] = *extent.other_example;
  }
  std::string obstacle = FindObstacleAt(recording, batch, {});
  if (obstacle.empty() && !second_examples.empty())
    obstacle = FindObstacleAt(recording, batch, second_examples);
  return obstacle;
}

}  // namespace infini::ops::graph
