#include "graph/shapes/shape_rules.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "eager/core/row_loops.h"
#include "graph/ir/traits.h"
#include "graph/shapes/probe.h"
#include "graph/shapes/view_rules.h"
#include "infini/ops/world.h"

namespace infini::ops::graph {
namespace {

using Integers = std::vector<std::int64_t>;

// One result of a call. A rule returns its shape, or none if it cannot tell.
struct Site {
  bool Has(std::string_view name) const {
    return FindAccess(call.node, name) != nullptr;
  }
  Extents operator[](std::string_view name) const {
    return call.shapes[FindAccess(call.node, name) - call.node.accesses.data()];
  }
  template <typename T>
  T Get(std::string_view name, const T& otherwise = {}) const {
    const T* value = FindAttribute<T>(call.node, name);
    return value != nullptr ? *value : otherwise;
  }
  // `fixed`, unless the argument (or this item of it) is symbolic.
  SymbolicScalar Number(std::string_view name, SymbolicScalar fixed,
                        std::size_t item = 0) const {
    for (const SymbolicArgument& number : call.numbers) {
      if (call.node.op->parameters[number.parameter].name == name &&
          number.item == item)
        return number.value;
    }
    return fixed;
  }
  Extent Integer(std::string_view name) const {
    return *Number(name, Extent(Get<std::int64_t>(name))).integer();
  }
  bool HasList(std::string_view name) const {
    return !Get<Integers>(name).empty();
  }
  // Of a list that has a number for each axis, or one for all.
  Extent Along(std::string_view name, std::size_t axis,
               std::int64_t otherwise = 0) const {
    const auto values = Get<Integers>(name, {otherwise});
    const std::size_t item = values.size() > 1 ? axis : 0;
    return *Number(name, Extent(values[item]), item).integer();
  }
  std::size_t Dim(const Extents& shape) const {
    return ResolveDim(Get<std::int64_t>("dim"), shape.size());
  }

  const SymbolicCall& call;
  std::string_view result;
};

Extent& FromEnd(Extents& shape, std::size_t count) {
  return shape[shape.size() - count];
}

// Whether `a` is min(b, something).
bool IsCutFrom(const Extent& a, const Extent& b) {
  const Terms terms = TermsOf(a);
  if (terms.size() != 1 || terms[0].coefficient != 1) return false;
  const Atom* min = SoleFactor(terms[0], Atom::Kind::kMin);
  return min != nullptr && (IsSame(min->a, b) || IsSame(min->b, b));
}

Extent BroadcastSizes(const Extent& a, const Extent& b, SizeConditions& needs) {
  if (IsSame(a, b) || IsSame(b, 1)) return a;
  if (IsSame(a, 1) || b.is_fixed()) return b;
  if (a.is_fixed()) return a;
  for (const auto& [part, whole] : {std::pair(a, b), std::pair(b, a)}) {
    if (IsNonNegative(1 - part)) return whole;
    if (!IsCutFrom(part, whole)) continue;
    needs.Equal(part, whole);  // As in `x + positions[:seq]`.
    return whole;
  }
  return Max(a, b);
}

Extents Broadcast(Extents a, Extents b, SizeConditions& needs) {
  if (a.size() < b.size()) a.swap(b);
  for (std::size_t i = 1; i <= b.size(); ++i)
    FromEnd(a, i) = BroadcastSizes(FromEnd(a, i), FromEnd(b, i), needs);
  return a;
}

Extents LikeFirst(const Site& site) { return site.call.shapes[0]; }

Extents Elementwise(const Site& site) {
  const Node& node = site.call.node;
  // A copy keeps a result that its source only broadcasts to.
  if (IsMove(node)) {
    const bool is_like =
        node.accesses[0].view.layout.shape() == ResultOf(node).layout.shape();
    return is_like ? LikeFirst(site) : site[site.result];
  }
  Extents shape;
  for (std::size_t i = 0; i < node.accesses.size(); ++i) {
    if (Reads(node.accesses[i].role))
      shape = Broadcast(shape, site.call.shapes[i], site.call.needs);
  }
  return shape;
}

Extents SiluAndMul(const Site& site) {
  Extents shape = site["input"];
  site.call.needs.Equal(shape.back() % 2, 0);
  shape.back() = shape.back() / 2;
  return shape;
}

Extents Multiply(Extents a, Extents b, SizeConditions& needs) {
  needs.Equal(a.back(), FromEnd(b, b.size() > 1 ? 2 : 1));
  Extents matrix;
  if (a.size() > 1) matrix.push_back(FromEnd(a, 2));
  if (b.size() > 1) matrix.push_back(b.back());
  for (Extents* side : {&a, &b})
    side->resize(side->size() - std::min<std::size_t>(side->size(), 2));
  Extents shape = Broadcast(a, b, needs);
  shape.insert(shape.end(), matrix.begin(), matrix.end());
  return shape;
}

Extents TransposedIf(bool condition, Extents shape) {
  if (condition) std::swap(FromEnd(shape, 1), FromEnd(shape, 2));
  return shape;
}

Extents Linear(const Site& site) {
  return Multiply(site["input"], TransposedIf(true, site["weight"]),
                  site.call.needs);
}

Extents Matmul(const Site& site) {
  return Multiply(site["input"], site["other"], site.call.needs);
}

Extents Gemm(const Site& site) {
  return Multiply(TransposedIf(site.Get<bool>("trans_a"), site["a"]),
                  TransposedIf(site.Get<bool>("trans_b"), site["b"]),
                  site.call.needs);
}

Extents GroupedLinear(const Site& site) {
  Extents rows = site["input"];
  site.call.needs.Equal(rows.back(), site["weight"][2]);
  rows.pop_back();
  Extents shape = site["indices"];
  const Extents both = Broadcast(rows, shape, site.call.needs);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    site.call.needs.Equal(both[axis], shape[axis]);
  shape.push_back(site["weight"][1]);
  return shape;
}

Extents Convolution(const Site& site) {
  Extents shape = site["input"];
  Extents weight = site["weight"];
  const std::size_t dims = weight.size() - 2;
  const bool is_transposed = site.Get<bool>("transposed");
  FromEnd(shape, dims + 1) =
      is_transposed ? weight[1] * site.Integer("groups") : weight[0];
  if (site.Get<std::string>("padding") == "same") return shape;
  for (std::size_t i = 0; i < dims; ++i) {
    Extent& size = FromEnd(shape, dims - i);
    const Extent stride = site.Along("stride", i);
    const Extent loss = (weight[2 + i] - 1) * site.Along("dilation", i) -
                        2 * site.Along("padding", i);
    const Extent room = is_transposed ? (size - 1) * stride + 1 + loss +
                                            site.Along("output_padding", i)
                                      : size - loss;
    site.call.needs.AtLeast(room, 1);
    size = is_transposed ? room : (room - 1) / stride + 1;
  }
  return shape;
}

template <std::size_t kDims>
Extents Pool(const Site& site) {
  Extents shape = site["input"];
  for (std::size_t i = 0; i < kDims; ++i) {
    Extent& size = FromEnd(shape, kDims - i);
    if (site.HasList("output_size")) {
      size = site.Along("output_size", i);
      continue;
    }
    const Extent taps = site.Along("kernel_size", i);
    const Extent stride =
        site.HasList("stride") ? site.Along("stride", i) : taps;
    const Extent padding = site.Along("padding", i);
    Extent gain = 2 * padding - (taps - 1) * site.Along("dilation", i, 1);
    // No window starts past the input.
    if (site.Get<bool>("ceil_mode")) gain = Min(gain + stride - 1, padding);
    site.call.needs.AtLeast(size + gain, 1);
    size = (size + gain - 1) / stride + 1;
  }
  return shape;
}

// floor(size * scale), where no rounding of the product can change that.
std::optional<Extent> Scale(const Extent& size, const SymbolicScalar& scale) {
  constexpr std::int64_t kMaxDenominator = 1 << 10;
  const double value = scale.example().ToDouble();
  if (const Extent* integer = scale.integer()) return size * *integer;
  if (!scale.is_fixed() || value > kMaxDenominator) return std::nullopt;
  for (std::int64_t below = 1; below <= kMaxDenominator; below *= 2) {
    const double above = value * static_cast<double>(below);
    if (above == std::floor(above))
      return size * static_cast<std::int64_t>(above) / below;
  }
  return std::nullopt;
}

PartialShape Resize(const Site& site) {
  constexpr const char* kScales[] = {"scale_w", "scale_h", "scale_d"};
  const Extents input = site["input"];
  PartialShape shape = ToPartial(input);
  for (std::size_t axis = 2; axis < shape.size(); ++axis) {
    const char* name = kScales[shape.size() - 1 - axis];
    if (FindAttribute<double>(site.call.node, name) == nullptr)
      name = "scale_factor";
    shape[axis] =
        site.HasList("size")
            ? site.Along("size", axis - 2)
            : Scale(input[axis],
                    site.Number(name, SymbolicScalar(site.Get<double>(name))));
  }
  return shape;
}

Extents Pad(const Site& site) {
  Extents shape = site["input"];
  for (std::size_t i = 0; i < site.Get<Integers>("pad").size(); ++i) {
    Extent& size = FromEnd(shape, i / 2 + 1);
    size = size + site.Along("pad", i);
  }
  return shape;
}

Extents Reduce(const Site& site) {
  const Extents input = site["input"];
  Integers dims = site.Get<Integers>("dim");
  if (const auto* dim = FindAttribute<std::int64_t>(site.call.node, "dim"))
    dims = {*dim};
  Extents shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    const auto names_it = [&](std::int64_t dim) {
      return ResolveDim(dim, input.size()) == axis;
    };
    if (!dims.empty() && std::ranges::none_of(dims, names_it)) {
      shape.push_back(input[axis]);
    } else if (site.Get<bool>("keepdim")) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

Extents Topk(const Site& site) {
  Extents shape = site["input"];
  if (shape.empty()) return shape;
  const Extent k = site.Integer("k");
  site.call.needs.AtLeast(std::exchange(shape[site.Dim(shape)], k), k);
  return shape;
}

Extents AsGiven(const Site& site) { return site[site.result]; }

Extents TopkSoftmax(const Site& site) {
  return {site["gating_output"][0], site["topk_weights"][1]};
}

Extents Arange(const Site& site) {
  if (site.call.numbers.empty()) return AsGiven(site);
  Extents bounds;
  for (const char* name : {"start", "end", "step"}) {
    const Scalar fixed = site.Get<Scalar>(name, 0);
    const SymbolicScalar number = site.Number(name, ToSymbolic(fixed));
    if (number.integer() == nullptr) return {};
    bounds.push_back(*number.integer());
  }
  const Extent sign = bounds[2].example() > 0 ? 1 : -1;
  const Extent stride = sign * bounds[2];
  return {Max((sign * (bounds[1] - bounds[0]) + stride - 1) / stride, 0)};
}

Extents Cat(const Site& site) {
  const Node& node = site.call.node;
  const std::size_t rank = ResultOf(node).layout.ndim();
  Extents shape;
  for (std::size_t i = 0; i < node.accesses.size(); ++i) {
    const Extents& part = site.call.shapes[i];
    if (!Reads(node.accesses[i].role) || part.size() != rank) continue;
    if (shape.empty()) {
      shape = part;
      continue;
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (axis != site.Dim(shape))
        site.call.needs.Equal(shape[axis], part[axis]);
    }
    shape[site.Dim(shape)] = shape[site.Dim(shape)] + part[site.Dim(shape)];
  }
  return shape;
}

Extents Embedding(const Site& site) {
  Extents shape = site["input"];
  shape.push_back(site["weight"][1]);
  return shape;
}

Extents IndexSelect(const Site& site) {
  Extents shape = site["input"];
  shape[site.Dim(shape)] = CountElements(site["index"]);
  return shape;
}

Extents Gather(const Site& site) { return site["index"]; }

Extents AllGather(const Site& site) {
  Extents shape = site["input"];
  shape[site.Dim(shape)] = shape[site.Dim(shape)] * GetWorld().size;
  return shape;
}

Extents WithLast(Extents shape, const Extents& other) {
  shape.back() = other.back();
  return shape;
}

Extents Attention(const Site& site) {
  return WithLast(site["query"], site["value"]);
}

Extents CachedAttention(const Site& site) {
  const Extents q = site["q"];
  if (site.result == "softmax_lse") return {q[0], q[2], q[1]};
  return WithLast(q, site["v_cache"]);
}

Extents VarlenAttention(const Site& site) {
  const Extents q = site["q"];
  if (site.result == "softmax_lse") return {q[1], q[0]};
  return site.result == "out" ? WithLast(q, site["v"]) : AsGiven(site);
}

Extents Sample(const Site& site) {
  return {site[site.Has("indices") ? "indices" : "logits"][0]};
}

}  // namespace

PartialShape ShapeOfResult(const SymbolicCall& call, const Access& result,
                           const ShapeEnv& shape_env) {
  static const std::map<std::string_view, Extents (*)(const Site&)> kRules = {
      {"adaptive_avg_pool1d", Pool<1>},
      {"adaptive_avg_pool2d", Pool<2>},
      {"adaptive_avg_pool3d", Pool<3>},
      {"adaptive_max_pool1d", Pool<1>},
      {"adaptive_max_pool2d", Pool<2>},
      {"adaptive_max_pool3d", Pool<3>},
      {"add_rms_norm", LikeFirst},
      {"all_gather", AllGather},
      {"all_reduce", LikeFirst},
      {"amax", Reduce},
      {"amin", Reduce},
      {"arange", Arange},
      {"argmax", Reduce},
      {"argsort", LikeFirst},
      {"avg_pool1d", Pool<1>},
      {"avg_pool2d", Pool<2>},
      {"avg_pool3d", Pool<3>},
      {"broadcast", LikeFirst},
      {"cat", Cat},
      {"causal_softmax", LikeFirst},
      {"conv1d", Convolution},
      {"conv2d", Convolution},
      {"conv3d", Convolution},
      {"convolution", Convolution},
      {"cumsum", LikeFirst},
      {"embedding", Embedding},
      {"flash_attn_varlen_func", VarlenAttention},
      {"flash_attn_with_kvcache", CachedAttention},
      {"gather", Gather},
      {"gemm", Gemm},
      {"group_norm", LikeFirst},
      {"grouped_linear", GroupedLinear},
      {"index_add", LikeFirst},
      {"index_copy", LikeFirst},
      {"index_select", IndexSelect},
      {"layer_norm", LikeFirst},
      {"linear", Linear},
      {"log_softmax", LikeFirst},
      {"matmul", Matmul},
      {"max_pool1d", Pool<1>},
      {"max_pool2d", Pool<2>},
      {"max_pool3d", Pool<3>},
      {"mean", Reduce},
      {"pad", Pad},
      {"rms_norm", LikeFirst},
      {"sample", Sample},
      {"scaled_dot_product_attention", Attention},
      {"scatter", LikeFirst},
      {"scatter_add", LikeFirst},
      {"scatter_reduce", LikeFirst},
      {"silu_and_mul", SiluAndMul},
      {"softmax", LikeFirst},
      {"sort", LikeFirst},
      {"sum", Reduce},
      {"top_k_top_p_sampling_from_logits", Sample},
      {"topk", Topk},
      {"topk_softmax", TopkSoftmax},
  };
  const Site site{call, ParameterOf(call.node, result).name};
  if (call.node.op->elementwise) return ToPartial(Elementwise(site));
  if (call.node.op->name == std::string_view("resize")) return Resize(site);
  const auto rule = kRules.find(call.node.op->name);
  return rule != kRules.end() ? ToPartial(rule->second(site))
                              : ProbeShapeRule(call, result, shape_env);
}

}  // namespace infini::ops::graph
