// A fused elementwise kernel: several calls as one straight-line program.
#ifndef EAGER_OPS_FUSED_ELEMENTWISE_H_
#define EAGER_OPS_FUSED_ELEMENTWISE_H_

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "eager/core/kernel.h"
#include "eager/core/loop_nest.h"
#include "eager/core/numbers.h"
#include "eager/ops/elementwise.h"
#include "eager/ops/functor_list.h"

namespace infini::ops {

// Maps a row-major linear index to the offset of a tensor's element.
using Walk = LoopNest<1>;

// For each index below `size`, the statements run in order. Indices are
// independent: a variable that is written shares no element with another.
struct FusedElementwise {
  static constexpr std::size_t kMaxStatements = 32;

  struct Variable {
    enum class Kind {
      kMemory,  // At `address`, along `walk`.
      kLocal,   // Nothing outside reads it, so it has no memory.
      kNumber,  // The same at each index.
    };

    Kind kind;
    DataType dtype;
    Address address;
    Walk walk;
    Element number;
  };

  // A Map, with the roundings of a separate call. Without a functor, `out` is a
  // cast of the first input.
  struct Statement {
    std::optional<Functor> functor;
    DataType compute;
    // Indices of variables. An input that the functor lacks repeats the first.
    std::size_t out;
    std::array<std::size_t, kMapInputs> inputs;
  };

  std::size_t size = 0;  // Never 0 in a kernel.
  std::vector<Variable> variables;
  std::vector<Statement> statements;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_FUSED_ELEMENTWISE_H_
