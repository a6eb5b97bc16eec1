#ifndef EAGER_OPS_COLLECTIVE_H_
#define EAGER_OPS_COLLECTIVE_H_

#include <cstdint>

#include "eager/ops/exchange.h"
#include "eager/ops/operators.h"
#include "infini/ops/world.h"

namespace infini::ops {

// all_reduce, all_gather and broadcast, as the one operation that kernels
// implement.
struct CollectiveProblem {
  // What a back end supplies.
  struct Engine {
    void (*cast)(const CastArgs& args, Kernel& kernel);
    void (*exchange)(const Exchange& exchange, Address from, Address to,
                     Kernel& kernel);
  };

  // Rejects an unknown reduction.
  explicit CollectiveProblem(const AllReduceArgs& args);
  explicit CollectiveProblem(const AllGatherArgs& args)
      : kind(Exchange::Kind::kGather),
        input(args.input),
        out(args.out),
        dim(args.dim) {}
  explicit CollectiveProblem(const BroadcastArgs& args)
      : kind(Exchange::Kind::kBroadcast),
        input(args.input),
        out(args.out),
        root(static_cast<int>(args.root)) {}

  // Engines take only row-major tensors of a few dtypes, so others go through
  // the workspace.
  void Prepare(const Engine& engine, Kernel& kernel) const;

  Exchange::Kind kind;
  Operand input;
  Operand out;
  std::int64_t dim = 0;
  int root = 0;
};

namespace cpu {
void Prepare(const CollectiveProblem& collective, Kernel& kernel);
}
namespace gpu {
void Prepare(const CollectiveProblem& collective, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_COLLECTIVE_H_
