#ifndef GRAPH_SHAPES_PADDING_CHECK_H_
#define GRAPH_SHAPES_PADDING_CHECK_H_

#include <cstddef>
#include <string>
#include <vector>

#include "graph/ir/program.h"
#include "graph/shapes/pad_rules.h"
#include "graph/shapes/specializer.h"

namespace infini::ops::graph {

// A recording at some sizes. Throws for sizes that it cannot take.
struct Specialized {
  Specialized(const Recording& recording, const Sizes& sizes)
      : sizes(sizes),
        specializer(recording, sizes),
        whole(specializer.SpecializeAll()) {}

  Sizes sizes;
  Specializer specializer;
  Recording whole;
  const Program& program = whole.program;
};

struct Growth {
  std::string extent;
  // Whether the extent is the batch. What is added may then be other requests'
  // rows, before the real ones as well as after them.
  bool by_rows = false;
  bool adds_padding = false;  // Rather than other requests' rows.
  // The inputs of which every element is known to be the extent's real size.
  std::vector<std::size_t> lengths;
};

struct Verdict {
  // Why the outputs at the larger size, cut to shape, may differ from those at
  // the smaller. Empty if they cannot, as long as the limits are kept.
  std::string obstacle;
  std::vector<IndexLimit> limits;
};

// Compares a recording at two sizes of one extent.
Verdict CheckPadding(const Recording& recording, const Growth& growth,
                     Specialized& real, Specialized& padded);

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_PADDING_CHECK_H_
