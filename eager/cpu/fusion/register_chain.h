// Lowers bytecode to a chain that keeps its intermediates in vector registers.
#ifndef EAGER_CPU_FUSION_REGISTER_CHAIN_H_
#define EAGER_CPU_FUSION_REGISTER_CHAIN_H_

#include <cstddef>
#include <vector>

#include "eager/cpu/fusion/bytecode.h"

namespace infini::ops::cpu {

// The same work as links, or none unless every instruction can be one. `size`
// is the kernel's element count.
std::vector<Link> ToChain(const Bytecode& code, std::size_t size,
                          bool may_stream);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_FUSION_REGISTER_CHAIN_H_
