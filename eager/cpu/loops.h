// Parallel-for steps.
#ifndef EAGER_CPU_LOOPS_H_
#define EAGER_CPU_LOOPS_H_

#include <algorithm>
#include <cstddef>

#include "eager/core/allocation.h"
#include "eager/core/kernel.h"
#include "eager/core/loop_nest.h"

namespace infini::ops::cpu {

// Appends a step that calls `body(frame, begin, end)` on ranges of `items`.
template <typename Body>
void AddLoop(Kernel& kernel, std::size_t items, std::size_t item_cost,
             const Body& body) {
  item_cost = std::max<std::size_t>(item_cost, 1);
  const std::size_t share = DivideUp(kChunkCost, item_cost);
  kernel.AddChunks(
      DivideUp(items, share),
      [items, share, body](Frame frame, std::size_t chunk) {
        body(frame, chunk * share, std::min(items, (chunk + 1) * share));
      },
      std::min(items, share) * item_cost);
}

// Appends a step that calls `body(frame, item)` for each of `items`.
template <typename Body>
void AddForEach(Kernel& kernel, std::size_t items, std::size_t item_cost,
                const Body& body) {
  AddLoop(kernel, items, item_cost,
          [body](Frame frame, std::size_t begin, std::size_t end) {
            for (std::size_t item = begin; item < end; ++item)
              body(frame, item);
          });
}

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_LOOPS_H_
