#include "eager/cpu/simd/dispatch.h"

#include <hwy/targets.h>

#if HWY_ARCH_X86
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

#include <cstdint>
#include <string>

#include "eager/core/throw.h"
#include "infini/ops/instruction_set.h"

namespace infini::ops {
namespace {

struct Target {
  std::string_view name;
  std::int64_t highway_bits;
};

// In the order of PerTarget.
constexpr std::array<Target, 4> kTargets = {{
    {"avx512", HWY_AVX3},
    {"avx2", HWY_AVX2},
    {"neon", HWY_NEON},
    {"portable", 0},
}};

bool IsAvailable(const Target& target) {
  return target.highway_bits == 0 ||
         (hwy::SupportedTargets() & HWY_TARGETS & target.highway_bits) != 0;
}

std::size_t BestTarget() {
  std::size_t index = 0;
  while (!IsAvailable(kTargets[index])) ++index;
  return index;
}

}  // namespace

std::atomic<std::size_t> cpu::active_target = BestTarget();

#if HWY_ARCH_X86
// A hypervisor makes CPUID slow, so it is asked once.
bool cpu::HasAvxVnni() {
  static const bool kHas = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVXVNNI) != 0;
  }();
  return kHas;
}

bool cpu::HasAvx512Vnni() { return __builtin_cpu_supports("avx512vnni"); }
#elif HWY_ARCH_ARM_A64
bool cpu::HasNeonDotProduct() {
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}
#endif

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (const Target& target : kTargets) {
    if (IsAvailable(target)) names.push_back(target.name);
  }
  return names;
}

std::string_view instruction_set() { return kTargets[cpu::active_target].name; }

void set_instruction_set(std::string_view name) {
  for (std::size_t index = 0; index < kTargets.size(); ++index) {
    if (kTargets[index].name == name && IsAvailable(kTargets[index])) {
      cpu::active_target = index;
      return;
    }
  }
  ThrowUnsupported("this machine has no instruction set '", name, "'");
}

}  // namespace infini::ops
