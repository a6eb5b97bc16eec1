#ifndef EAGER_CPU_FUSION_INTERPRETER_H_
#define EAGER_CPU_FUSION_INTERPRETER_H_

#include <cstddef>

#include "eager/core/allocation.h"
#include "eager/cpu/fusion/bytecode.h"

namespace infini::ops::cpu {

// Runs a formula's code. It lives on the stack of the thread that uses it.
class FormulaMachine {
 public:
  // No call of Run may cover more than `most_indices`.
  FormulaMachine(const FormulaCode& code, Frame frame,
                 std::size_t most_indices);

  // `given` has an array for each given variable, which may be overwritten.
  void Run(std::size_t begin, std::size_t end, float* const* given = nullptr);

 private:
  // A statement names four variables; a few more registers hold conversions.
  static constexpr std::size_t kMostPlaces = 4 * Formula::kMostStatements + 8;

  const FormulaCode& code_;
  Frame frame_;
  std::byte* places_[kMostPlaces];
  alignas(kAlignment) std::byte registers_[FormulaCode::kRegisterBytes];
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_FUSION_INTERPRETER_H_
