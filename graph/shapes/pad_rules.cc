#include "graph/shapes/pad_rules.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "eager/core/shapes.h"
#include "eager/core/throw.h"
#include "eager/dispatch/foreign.h"
#include "graph/ir/traits.h"

namespace infini::ops::graph {
namespace {

constexpr std::size_t kRepeats = PaddedAxis::kRepeats;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr const char* kByIndex = "depends on a row's index along ";

// A padded axis of an input, on its way to the results.
struct Flow {
  PaddedAxis axis;
  // The result's axis, if it keeps its place and may change its size. Others
  // are found by their sizes.
  std::optional<std::size_t> place = std::nullopt;
};

// One padded axis of one input of a call.
struct Site {
  const Node& node;
  const std::vector<PaddedView>& views;
  const Access& access;
  std::size_t index;
  std::vector<Flow>& flows;
  std::vector<IndexLimit>& limits;

  const PaddedView& view() const {
    return views[&access - node.accesses.data()];
  }
  const PaddedAxis& axis() const { return view().axes[index]; }
  PadValue pad() const { return view().PadAlong(index); }
  DataType dtype() const { return access.view.layout.dtype(); }
  // 1 for the last axis.
  std::size_t from_end() const { return view().axes.size() - index; }
  std::string NameAxis() const {
    return ToText("axis ", index, " of its ", ParameterOf(node, access).name);
  }

  bool IsOf(std::string_view name) const {
    return ParameterOf(node, access).name == name;
  }
  const PaddedView* Find(std::string_view name) const {
    const Access* found = FindAccess(node, name);
    return found != nullptr ? &views[found - node.accesses.data()] : nullptr;
  }
  bool Flag(std::string_view name) const {
    const bool* flag = FindAttribute<bool>(node, name);
    return flag != nullptr && *flag;
  }

  // These return true, so that a rule can end with them.
  bool Pass(const PadValue& result) const {
    flows.push_back({{axis().real, axis().padded, axis().runs, result}});
    return true;
  }
  // For an axis whose indices differ from one another afterwards.
  bool KeepOrder(const PadValue& result) const {
    const std::size_t runs = std::max<std::size_t>(axis().runs, 1);
    flows.push_back({{axis().real, axis().padded, runs, result}});
    return true;
  }
  bool KeepPlace(const PadValue& result) const {
    KeepOrder(result);
    flows.back().place = index;
    return true;
  }
};

const PaddedAxis& FromEnd(const PaddedView& view, std::size_t count) {
  return view.axes[view.axes.size() - count];
}

// Whether a call of `pad` changes an axis. 1 is the last.
bool IsPadded(const Node& node, std::size_t from_end) {
  const auto& amounts = *FindAttribute<std::vector<std::int64_t>>(node, "pad");
  const std::size_t after = 2 * from_end - 1;
  return after < amounts.size() &&
         (amounts[after - 1] != 0 || amounts[after] != 0);
}

bool Mixes(const Node& node, const Access& access, std::size_t axis) {
  const int mixed = ParameterOf(node, access).mixed_axes;
  const std::size_t rank = access.view.layout.ndim();
  if (node.op->name == std::string_view("pad"))
    return IsPadded(node, rank - axis);
  if (mixed == Parameter::kAllAxes) return true;
  if (mixed == kAllButFirstAxis) return axis > 0;
  if (mixed != Parameter::kAxisDim) return axis + mixed >= rank;
  const auto is_it = [&](std::int64_t dim) {
    return ResolveAxis(dim, rank) == axis;
  };
  if (const auto* dim = FindAttribute<std::int64_t>(node, "dim"))
    return is_it(*dim);
  const auto* dims = FindAttribute<std::vector<std::int64_t>>(node, "dim");
  return dims == nullptr || dims->empty() || std::ranges::any_of(*dims, is_it);
}

// Nothing is known of an element that is padding along two axes.
bool IsOnlyMixedAxis(const Site& site) {
  for (std::size_t i = 0; i < site.view().axes.size(); ++i) {
    if (i != site.index && site.view().axes[i].is_padded() &&
        Mixes(site.node, site.access, i))
      return false;
  }
  return true;
}

bool Equals(const PadValue& pad, const Scalar& number) {
  return pad.is_number() && pad.number == number;
}

// The rules. Each says whether padding along a mixed axis does no harm, and
// adds a flow unless the axis ends there.

bool Sum(const Site& site) { return site.pad().Is(0) && IsOnlyMixedAxis(site); }

bool Max(const Site& site) {
  return Equals(site.pad(), LowestOf(site.dtype())) && IsOnlyMixedAxis(site);
}

bool Min(const Site& site) {
  return Equals(site.pad(), HighestOf(site.dtype())) && IsOnlyMixedAxis(site);
}

bool Argmax(const Site& site) {
  const bool keeps_indices =
      site.index == 0 ||
      FindAttribute<std::int64_t>(site.node, "dim") != nullptr;
  return keeps_indices && site.axis().runs <= 1 && Max(site);
}

bool Softmax(const Site& site) {
  return site.pad().Is(-kInfinity) &&
         site.KeepPlace({PadValue::Kind::kNumber, 0.0});
}

bool LogSoftmax(const Site& site) {
  return site.pad().Is(-kInfinity) && site.KeepPlace(site.pad());
}

bool CausalSoftmax(const Site& site) {
  const PaddedAxis& rows = FromEnd(site.view(), 2);
  const PaddedAxis& columns = FromEnd(site.view(), 1);
  if (rows.padded - rows.real != columns.padded - columns.real ||
      site.axis().runs > 1)
    return false;
  if (site.from_end() == 1)
    return site.KeepPlace({PadValue::Kind::kNumber, 0.0});
  // Padded rows see the padded columns.
  const PadValue seen = site.view().PadAlong(site.index + 1);
  return site.KeepPlace(Either(site.pad(), seen).Loosened());
}

bool Cumsum(const Site& site) {
  return (site.axis().runs <= 1 || site.pad().Is(0)) &&
         site.KeepPlace(site.pad().Loosened());
}

bool Cat(const Site& site) {
  const bool is_last =
      std::ranges::none_of(site.node.accesses, [&](const Access& other) {
        return other.role == Role::kRead && other.slot > site.access.slot;
      });
  return is_last && site.axis().runs <= 1 && site.KeepPlace(site.pad());
}

bool Convolution(const Site& site) {
  const std::size_t dims = site.Find("weight")->axes.size() - 2;
  return site.IsOf("input") && site.from_end() <= dims &&
         site.axis().runs <= 1 && Sum(site) &&
         site.KeepPlace({PadValue::Kind::kFinite});
}

// Each side is a parameter, and the axis from its end that is summed over.
using Side = std::pair<std::string_view, std::size_t>;

bool Contraction(const Site& site, const Side& left, const Side& right) {
  if (site.IsOf("bias")) return site.Pass(site.pad().Loosened());
  const auto summed = [&](const Side& side) {
    const PaddedView& view = *site.Find(side.first);
    return view.axes.size() - std::min(side.second, view.axes.size());
  };
  const bool is_left = site.IsOf(left.first);
  if (site.index != summed(is_left ? left : right))
    return site.Pass(site.pad().Loosened());
  const Side& other = is_left ? right : left;
  const PaddedView& view = *site.Find(other.first);
  const PadValue pad = view.PadAlong(summed(other));
  return site.axis().LinesUpWith(view.axes[summed(other)]) &&
         site.pad().IsFinite() && pad.IsFinite() &&
         (site.pad().Is(0) || pad.Is(0));
}

bool Linear(const Site& site) {
  return Contraction(site, {"input", 1}, {"weight", 1});
}

bool Matmul(const Site& site) {
  return Contraction(site, {"input", 1}, {"other", 2});
}

bool MasksPaddedKeys(const Site& site, const PaddedAxis& keys) {
  if (site.Flag("is_causal") && keys.runs <= 1 &&
      FromEnd(*site.Find("query"), 2).real <= keys.real)
    return true;
  const PaddedView* mask = site.Find("attn_mask");
  if (mask == nullptr || mask->axes.empty()) return false;
  const PadValue pad = mask->PadAlong(mask->axes.size() - 1);
  const bool is_added =
      rt::IsFloat(FindAccess(site.node, "attn_mask")->view.layout.dtype());
  return FromEnd(*mask, 1).LinesUpWith(keys) &&
         pad.Is(is_added ? -kInfinity : 0);
}

bool Attention(const Site& site) {
  const bool is_mask = site.IsOf("attn_mask");
  if (site.from_end() == 2 && (is_mask || site.IsOf("query"))) {
    return (!site.Flag("is_causal") || site.axis().runs <= 1) &&
           site.KeepOrder(site.pad().Loosened());
  }
  if (site.from_end() != (is_mask ? 1 : 2)) return false;
  return (is_mask || site.pad().IsFinite()) &&
         site.axis().LinesUpWith(FromEnd(*site.Find("key"), 2)) &&
         site.axis().LinesUpWith(FromEnd(*site.Find("value"), 2)) &&
         MasksPaddedKeys(site, site.axis());
}

// Whether the elements of the parameter `name` can be kept below `limit`.
bool Limit(const Site& site, std::string_view name, std::size_t limit) {
  const PaddedView& indices = *site.Find(name);
  if (site.axis().runs > 1) return false;
  if (indices.value.is_number())
    return indices.value.number.ToDouble() < static_cast<double>(limit);
  if (!indices.input) return false;
  const IndexLimit needed{*indices.input, limit};
  if (std::ranges::count(site.limits, needed) == 0)
    site.limits.push_back(needed);
  return true;
}

bool Embedding(const Site& site) {
  return site.index == 0 && Limit(site, "input", site.axis().real);
}

bool Gather(const Site& site) {
  if (site.IsOf("index")) return site.Pass({PadValue::Kind::kUnknown});
  return Limit(site, "index", site.axis().real);
}

// Rows past the last sequence belong to none.
bool PackedAttention(const Site& site) {
  const std::size_t limit = site.axis().real + 1;
  if (site.index != 0) return false;
  if (site.IsOf("q")) {
    return Limit(site, "cu_seqlens_q", limit) &&
           site.KeepOrder({PadValue::Kind::kFinite});
  }
  return (site.IsOf("k") || site.IsOf("v")) &&
         site.Find("block_table") == nullptr &&
         Limit(site, "cu_seqlens_k", limit);
}

bool IsHarmless(const Site& site) {
  static const std::map<std::string_view, bool (*)(const Site&)> kRules = {
      {"amax", Max},
      {"amin", Min},
      {"argmax", Argmax},
      {"cat", Cat},
      {"causal_softmax", CausalSoftmax},
      {"conv1d", Convolution},
      {"conv2d", Convolution},
      {"conv3d", Convolution},
      {"convolution", Convolution},
      {"cumsum", Cumsum},
      {"embedding", Embedding},
      {"flash_attn_varlen_func", PackedAttention},
      {"gather", Gather},
      {"index_select", Gather},
      {"linear", Linear},
      {"log_softmax", LogSoftmax},
      {"matmul", Matmul},
      {"scaled_dot_product_attention", Attention},
      {"softmax", Softmax},
      {"sum", Sum},
  };
  const auto rule = kRules.find(site.node.op->name);
  return !IsForeign(site.node) && rule != kRules.end() &&
         site.axis().real > 0 && rule->second(site);
}

// Some operators take a fixed tensor that is longer than a padded one, and pair
// the two by index.
bool PairsByIndex(const Site& site) {
  const std::string_view name = site.node.op->name;
  if (name == "gather" || name == "scatter" || name == "scatter_add" ||
      name == "scatter_reduce") {
    return std::ranges::any_of(
        std::array{"input", "index", "src"}, [&](const char* input) {
          const PaddedView* other = site.Find(input);
          return other != nullptr &&
                 !other->axes[site.index].HasSizesOf(site.axis());
        });
  }
  if (name == "flash_attn_with_kvcache")
    return site.Find("block_table") == nullptr;
  if (name == "reshape_and_cache_flash") {
    return std::ranges::any_of(
        std::array{"key", "value", "slot_mapping"}, [&](const char* input) {
          return !site.Find(input)->axes[0].HasSizesOf(site.axis());
        });
  }
  if (name == "scaled_dot_product_attention" && site.Flag("enable_gqa") &&
      site.from_end() == 3) {
    const PaddedAxis& heads = FromEnd(*site.Find("key"), 3);
    return heads.padded > 1 && !heads.HasSizesOf(site.axis());
  }
  return false;
}

// What a call makes of a whole row of padding.
PadValue PadOfRow(const Site& site) {
  const std::string_view name = site.node.op->name;
  if (name == "cat") return site.pad();
  const bool keeps_zeros =
      name == "matmul" || (name == "linear" && site.Find("bias") == nullptr);
  if (keeps_zeros && site.pad().Is(0)) return site.pad();
  for (const char* name : {"eps", "epsilon"}) {
    const double* eps = FindAttribute<double>(site.node, name);
    if (eps != nullptr && *eps == 0) return {};
  }
  // What `pad` and the scatters write into the row.
  for (const char* name : {"value", "src", "alpha"}) {
    const Scalar* number = FindAttribute<Scalar>(site.node, name);
    if (number != nullptr && !PadValue::Of(*number, site.dtype()).IsFinite())
      return {};
  }
  if (IsForeign(site.node)) return {};
  return site.pad().Loosened();
}

void FindFlow(const Site& site, bool by_rows) {
  if (!Mixes(site.node, site.access, site.index)) {
    if (PairsByIndex(site)) ThrowInvalid(kByIndex, site.NameAxis());
    site.Pass(PadOfRow(site));
  } else if (by_rows) {
    ThrowInvalid(
        site.axis().runs == kRepeats
            ? "depends on the batch size through "
            : "is not batch-independent: it combines the batch's rows along ",
        site.NameAxis());
  } else if (!IsHarmless(site)) {
    ThrowInvalid("would let the padding along ", site.NameAxis(),
                 " change its result");
  }
}

// Rows may write to memory that they share, if padded rows are told not to.
void RequireSkippedPadding(const Node& node,
                           const std::vector<PaddedView>& views,
                           const Flow& flow) {
  const auto slots = std::ranges::find_if(
      node.accesses,
      [&](const Access& access) { return ParameterOf(node, access).skips; });
  if (slots == node.accesses.end())
    ThrowInvalid("is not batch-independent: the rows of a padded axis of size ",
                 flow.axis.real, " all write to the same result");
  const PaddedView& view = views[slots - node.accesses.begin()];
  view.axes[0].RequireLinesUpWith(flow.axis);
  const PadValue pad = view.PadAlong(0);
  if (!pad.is_number() || pad.number.ToDouble() >= 0) {
    ThrowInvalid("would store padding: its ", ParameterOf(node, *slots).name,
                 " must be an input whose pad value is -1");
  }
}

PaddedAxis Merge(PaddedAxis axis, const std::vector<Flow>& flows,
                 std::size_t place) {
  const bool is_kept = std::ranges::count(flows, place, &Flow::place) > 0;
  std::optional<PadValue> pad;
  for (const Flow& flow : flows) {
    if (is_kept ? flow.place != place
                : flow.place || !flow.axis.HasSizesOf(axis))
      continue;
    if (!is_kept) axis.RequireLinesUpWith(flow.axis);
    axis.runs = std::max(axis.runs, flow.axis.runs);
    pad = Either(pad.value_or(flow.axis.pad), flow.axis.pad);
  }
  if (!pad) ThrowInvalid(kByIndex, "axis ", place, " of its result");
  axis.pad = *pad;
  return axis;
}

void FollowFlows(const Node& node, std::vector<PaddedView>& views, bool by_rows,
                 std::vector<IndexLimit>& limits) {
  std::vector<Flow> flows;
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!Reads(node.accesses[i].role)) continue;
    for (std::size_t axis = 0; axis < views[i].axes.size(); ++axis) {
      if (views[i].axes[axis].is_padded())
        FindFlow({node, views, node.accesses[i], axis, flows, limits}, by_rows);
    }
  }
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!Writes(node.accesses[i].role)) continue;
    std::vector<PaddedAxis>& axes = views[i].axes;
    for (const Flow& flow : flows) {
      if (!flow.place && std::ranges::none_of(axes, [&](const PaddedAxis& to) {
            return to.HasSizesOf(flow.axis);
          }))
        RequireSkippedPadding(node, views, flow);
    }
    views[i].value = {PadValue::Kind::kReal};
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis].is_padded())
        axes[axis] = Merge({axes[axis].real, axes[axis].padded}, flows, axis);
    }
  }
}

void FollowElementwise(const Node& node, std::vector<PaddedView>& views) {
  PaddedView& result =
      views[std::ranges::find(node.accesses, Role::kResult, &Access::role) -
            node.accesses.begin()];
  std::vector<PadValue> operands(views.size());
  std::vector<PaddedView> inputs(views.size(), result);
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!Reads(node.accesses[i].role)) continue;
    inputs[i] = Broadcast(views[i], result);
    operands[i] = views[i].value;
  }
  const PadValue value = MapPadValues(node, operands);
  result.value = value.is_number() ? value : PadValue{PadValue::Kind::kReal};

  for (std::size_t place = 0; place < result.axes.size(); ++place) {
    PaddedAxis& axis = result.axes[place];
    if (!axis.is_padded()) continue;
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (!Reads(node.accesses[i].role)) continue;
      axis.RequireLinesUpWith(inputs[i].axes[place]);
      axis.runs = std::max(axis.runs, inputs[i].axes[place].runs);
      operands[i] = inputs[i].PadAlong(place);
    }
    if (axis.runs != kRepeats) axis.pad = MapPadValues(node, operands);
  }
}

}  // namespace

void FollowNode(const Node& node, std::vector<PaddedView>& views, bool by_rows,
                std::vector<IndexLimit>& limits) {
  if (node.op->elementwise) return FollowElementwise(node, views);
  FollowFlows(node, views, by_rows, limits);
}

}  // namespace infini::ops::graph
