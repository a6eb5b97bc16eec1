// The scatters. Only terms of one line along `dim` can meet, so threads share
// the lines, and each takes a line's terms in order.
#include "eager/ops/scatter.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "eager/core/accessor.h"
#include "eager/core/row_loops.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/ops/strided.h"

namespace infini::ops::cpu {
namespace {

// Of lines that lie side by side, so that threads share few cache lines.
constexpr std::size_t kMinLines = 256;

template <typename T>
class ScatterStep {
 public:
  ScatterStep(const ScatterProblem& call, const Tensor& targets)
      : loops_({&targets, call.src ? &*call.src : nullptr, &*call.out},
               call.dim),
        rule_(call),
        index_(call.index.address()),
        src_(call.src ? call.src.address() : Address()),
        out_(call.out.address()),
        index_dtype_(targets.dtype()),
        has_src_(call.src),
        include_self_(call.include_self),
        value_(Element::Of(call.value, call.out->dtype()).template As<T>()),
        identity_(rule_.Identity()) {}

  std::size_t lines() const { return loops_.rows.size(); }
  std::size_t terms() const { return loops_.row.extent; }
  // Whether `out` is nearer from one line to the next than along a line.
  bool goes_across() const {
    return lines() > 1 &&
           (terms() == 1 || std::abs(loops_.rows.inner().strides[2]) <
                                std::abs(loops_.row.strides[2]));
  }

  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    loops_.rows.ForEachRun(
        begin, end, goes_across() ? end : 1,
        [&](const auto& offsets, std::size_t count) {
          const Place first{frame[index_] + offsets[0],
                            has_src_
                                ? frame[src_] + offsets[1]
                                : reinterpret_cast<const std::byte*>(&value_),
                            frame[out_] + offsets[2]};
          if (!include_self_) {
            ForEachTerm(first, count,
                        [identity = identity_](T& to, T) { to = identity; });
          }
          if (!rule_.replaces()) {
            return ForEachTerm(first, count, [rule = rule_](T& to, T term) {
              using Wide = typename ScatterRule<T>::Wide;
              to = ConvertNumber<T>(rule.Combine(ConvertNumber<Wide>(to),
                                                 ConvertNumber<Wide>(term)));
            });
          }
          ForEachTerm(first, count, [](T& to, T term) { to = term; });
        });
  }

 private:
  struct Place {
    const std::byte* index;
    const std::byte* src;
    std::byte* out;  // In the first slice.
  };

  template <typename Visitor>
  void ForEachTerm(Place first, std::size_t lines, const Visitor& visit) const {
    const auto along = loops_.row.strides;
    const auto across = loops_.rows.inner().strides;
    const DataType index_dtype = index_dtype_;
    // As in index_copy and index_add, whose loop then vectorises.
    const bool is_dense =
        across[0] == 0 && across[1] == sizeof(T) && across[2] == sizeof(T);
    const auto target = [&](std::ptrdiff_t line) {
      const std::int64_t slice =
          LoadIndex(first.index + line * across[0], index_dtype);
      return reinterpret_cast<T*>(first.out + line * across[2] +
                                  slice * along[2]);
    };
    const auto term = [&](std::ptrdiff_t line) {
      return reinterpret_cast<const T*>(first.src + line * across[1]);
    };
    for (std::size_t left = terms(); left > 0; --left) {
      if (is_dense) {
        T* to = target(0);
        const T* from = term(0);
        for (std::size_t i = 0; i < lines; ++i) visit(to[i], from[i]);
      } else {
        for (std::ptrdiff_t i = 0; i < Signed(lines); ++i)
          visit(*target(i), *term(i));
      }
      first.index += along[0];
      first.src += along[1];
    }
  }

  RowLoops<3> loops_;  // Over the index, `src` and `out`.
  ScatterRule<T> rule_;
  Address index_;
  Address src_;
  Address out_;
  DataType index_dtype_;
  bool has_src_;
  bool include_self_;
  T value_;
  T identity_;
};

}  // namespace

void Prepare(const ScatterProblem& call, Kernel& kernel) {
  PrepareIndexCheck(call.index, call.slices(), kernel);
  if (!call.IsInPlace()) PrepareCopy(call.input, call.out, kernel);
  const Tensor targets = call.Targets();
  if (targets.numel() == 0) return;
  VisitScatteredType(call.out->dtype(), [&]<typename T>(T) {
    const ScatterStep<T> step(call, targets);
    const std::size_t share = std::max(DivideUp(kChunkCost, 2 * step.terms()),
                                       step.goes_across() ? kMinLines : 1);
    kernel.AddChunks(
        DivideUp(step.lines(), share),
        [step, share](Frame frame, std::size_t chunk) {
          step(frame, chunk * share,
               std::min(step.lines(), (chunk + 1) * share));
        },
        2 * step.terms() * std::min(share, step.lines()));
  });
}

}  // namespace infini::ops::cpu
