// Generates the source text of a fused elementwise kernel.
#ifndef EAGER_GPU_FUSION_CODEGEN_H_
#define EAGER_GPU_FUSION_CODEGEN_H_

#include <cstddef>
#include <string>

#include "eager/gpu/fusion/part.h"
#include "eager/ops/fused_elementwise.h"

namespace infini::ops::gpu {

// The longest runs, among the divisors of `length`, along which every variable
// has a constant stride. `length` divides `elementwise.size`.
std::size_t RunLength(const FusedElementwise& elementwise, std::size_t length);

// Writes the statements for the pack at `place`, a Place in runs of `length`.
// The first variables take their values from `given`, expressions of float.
void WriteElementwise(const FusedElementwise& elementwise, std::size_t length,
                      Span<std::string> given, Part& part);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_CODEGEN_H_
