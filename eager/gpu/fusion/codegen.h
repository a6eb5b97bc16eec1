// Generates the source text of a fused elementwise kernel, and of a norm.
#ifndef EAGER_GPU_FUSION_CODEGEN_H_
#define EAGER_GPU_FUSION_CODEGEN_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "eager/gpu/fusion/part.h"
#include "eager/ops/fused_elementwise.h"
#include "eager/ops/norm.h"

namespace infini::ops::gpu {

// The longest runs, among the divisors of `length`, along which every variable
// has a constant stride. `length` divides `elementwise.size`.
std::size_t RunLength(const FusedElementwise& elementwise, std::size_t length);

// Writes the statements for the pack at `place`, a Place in runs of `length`.
// The first variables take their values from `given`, expressions of float.
void WriteElementwise(const FusedElementwise& elementwise, std::size_t length,
                      Span<std::string> given, Part& part);

// Writes a block's work on one row of a norm. The rest are expressions: of the
// row's number, its length, and the run that gets the result.
void WriteNorm(const NormProblem& norm, std::string_view row,
               std::string_view length, std::string_view result, Part& part);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_CODEGEN_H_
