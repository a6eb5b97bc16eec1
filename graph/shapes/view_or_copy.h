// `reshape` and `contiguous` copy only if they must, and a recording holds what
// they chose at the examples.
#ifndef GRAPH_SHAPES_VIEW_OR_COPY_H_
#define GRAPH_SHAPES_VIEW_OR_COPY_H_

#include "graph/ir/program.h"
#include "graph/shapes/specializer.h"

namespace infini::ops::graph {

// Forgets the choices, unless memory that one of them concerns is written
// later.
void DropHarmlessChoices(Recording& recording);

// Throws for sizes at which eager calls would choose otherwise, if a write
// would show the difference. `specialized` is what `specializer` made of the
// recording. Without `inputs`, they are taken to be row-major.
void RequireSameAliasing(const Recording& recording, Specializer& specializer,
                         const Program& specialized, Span<Tensor> inputs = {});

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_VIEW_OR_COPY_H_
