// Which vector instructions the CPU kernels use. Results can differ in the
// last bits between sets. A graph uses the set that was active when planned.
#ifndef INFINI_OPS_INSTRUCTION_SET_H_
#define INFINI_OPS_INSTRUCTION_SET_H_

#include <string_view>
#include <vector>

#include "infini/ops/export.h"

namespace infini::ops {

// Those of "avx512", "avx2", "neon" and "portable" that this machine has, best
// first. The best is the default.
INFINI_OPS_API std::vector<std::string_view> instruction_sets();

INFINI_OPS_API std::string_view instruction_set();
INFINI_OPS_API void set_instruction_set(std::string_view name);

}  // namespace infini::ops

#endif  // INFINI_OPS_INSTRUCTION_SET_H_
