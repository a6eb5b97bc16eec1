// The graph is resized, on paper, to a batch of a large prime number of rows.
// An axis then runs along the rows exactly if its size is a multiple of that.
#include "graph/buckets/rows.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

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
    for (const Access& access : node.accesses) {
      if (Reads(access.role)) Join(node, access, rows);
    }
    for (const Access& access : node.accesses) {
      if (Writes(access.role)) Write(node, access, rows);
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
             const std::optional<RowAxis>& rows) {
    if (result.view.layout.numel() == 0) return;
    const auto known = row_bytes_.find(result.view.buffer);
    const std::optional<std::size_t> axis = FindLongAxis(result.view.layout);
    if (rows && axis) {
      Learn(result.view, {*axis, rows->size, rows->repeats});
    } else if (rows) {
      RequireSkippedFiller(node);
    } else if (axis || known != row_bytes_.end()) {
      // Without rows to read, only an elementwise call makes them all alike.
      if (!node.op->elementwise) Refuse(kByPlace);
      if (known != row_bytes_.end()) {
        RowAxisOf(result.view, known->second);
      } else {
        const std::size_t size = result.view.layout.shape()[*axis];
        Learn(result.view, {*axis, size, size / kRows});
      }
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

// Such a bound could be clamped at kRows, and so pass for a fixed one.
void RefuseMovingBounds(const Recording& recording, Resizer& resizer) {
  for (const Derivation& view : recording.shaping.derivations) {
    if (view.kind == ViewKind::kReshape || view.kind == ViewKind::kBroadcast)
      continue;
    for (const Extent& bound : view.arguments) {
      if (resizer.Evaluate(bound) != bound.example())
        Refuse("a slice or an index depends on the size of the batch");
    }
  }
}

}  // namespace

std::string FindObstacleToBatching(const Recording& recording,
                                   const std::string& batch) {
  std::string subject;
  try {
    Resizer resizer(recording, {{batch, kRows}});
    subject = "the batch cannot have any size: ";
    const Program program = resizer.ResizeAll().program;
    subject.clear();
    RefuseMovingBounds(recording, resizer);
    subject = "an input ";
    RowTracker tracker(recording.shaping, program);
    for (const Node& node : program.nodes) {
      subject = ToText(node.op->name, " (call ", node.call, ") ");
      tracker.Follow(node);
    }
    for (std::size_t i = 0; i < program.results.size(); ++i) {
      subject = ToText("the output '", recording.shaping.outputs[i].name, "' ");
      tracker.CheckOutput(program.results[i]);
    }
  } catch (const Error& error) {
    return subject + error.what();
  }
  return {};
}

}  // namespace infini::ops::graph
