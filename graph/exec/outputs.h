// Filling the tensors that a caller gives for outputs.
#ifndef GRAPH_EXEC_OUTPUTS_H_
#define GRAPH_EXEC_OUTPUTS_H_

#include <cstddef>
#include <vector>

#include "infini/runner.h"

namespace infini::ops::graph {

// Throws unless Deliver could fill `destination` with such an output.
void RequireRoomFor(const char* name, Span<std::size_t> shape, DataType dtype,
                    Device device, const Tensor& destination);
// The same for each that is not null. They must not overlap.
void RequireRoomFor(const std::vector<Port>& ports,
                    const std::vector<Tensor::Shape>& shapes,
                    Span<const Tensor*> destinations);

void Deliver(const Handle& handle, const Tensor& output,
             const Tensor& destination);

// A new row-major tensor, delivered so.
OwnedTensor CopyOf(const Handle& handle, const Tensor& tensor);

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_OUTPUTS_H_
