#ifndef EAGER_CPU_FUSION_INTERPRETER_H_
#define EAGER_CPU_FUSION_INTERPRETER_H_

#include <cstddef>

#include "eager/core/allocation.h"
#include "eager/cpu/fusion/bytecode.h"

namespace infini::ops::cpu {

// Runs Bytecode. It lives on the stack of the thread that uses it.
class Interpreter {
 public:
  // No call of Run may cover more than `max_indices`.
  Interpreter(const Bytecode& code, Frame frame, std::size_t max_indices);

  // `given` has an array for each given variable, which may be overwritten.
  void Run(std::size_t begin, std::size_t end, float* const* given = nullptr);

 private:
  // A statement names four variables; a few more registers hold conversions.
  static constexpr std::size_t kMaxPlaces =
      4 * FusedElementwise::kMaxStatements + 8;

  const Bytecode& code_;
  Frame frame_;
  std::byte* places_[kMaxPlaces];
  alignas(kAlignment) std::byte registers_[Bytecode::kRegisterBytes];
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_FUSION_INTERPRETER_H_
