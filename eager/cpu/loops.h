// Sharing a loop out among the threads.
#ifndef EAGER_CPU_LOOPS_H_
#define EAGER_CPU_LOOPS_H_

#include <algorithm>
#include <cstddef>

#include "eager/allocation.h"
#include "eager/kernel.h"
#include "eager/loop_nest.h"

namespace infini::ops::cpu {

// The work in a chunk, counted in simple operations on one element: a few
// microseconds, well above what it costs to hand one to another thread.
inline constexpr std::size_t kChunkCost = std::size_t{1} << 15;

// Appends a step that calls `body(frame, begin, end)` on ranges of `items`.
template <typename Body>
void AddLoop(Kernel& kernel, std::size_t items, std::size_t item_cost,
             const Body& body) {
  const std::size_t share =
      DivideUp(kChunkCost, std::max<std::size_t>(item_cost, 1));
  kernel.AddChunks(DivideUp(items, share), [items, share, body](
                                               Frame frame, std::size_t chunk) {
    body(frame, chunk * share, std::min(items, (chunk + 1) * share));
  });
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
