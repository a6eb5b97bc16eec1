// Calls of cuDNN, for the kernels that rank it ahead of their own code.
#ifndef EAGER_GPU_DNN_DNN_H_
#define EAGER_GPU_DNN_DNN_H_

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "eager/core/accessor.h"
#include "eager/core/kernel.h"
#include "eager/gpu/dnn/problems.h"
#include "infini/rt/fallbacks.h"

namespace infini::ops::gpu {

inline void NoteDnnFallback(std::string_view reason) {
  rt::NoteFallback("cuDNN", reason);
}

// A problem with its plan and workspace fixed.
class DnnCall {
 public:
  // If not, our own kernel is the intended one, and that is no fallback.
  static bool IsWanted();

  // Nothing, and a fallback is noted, if the library is absent or declines.
  // `choice` is the rank of the engine.
  static std::optional<DnnCall> Prepare(const DnnProblem& problem, int choice,
                                        Device device, Kernel& kernel);

  // `argument` is one of the problem's Argument numbers.
  void Bind(int argument, const Accessor& tensor) {
    arguments_[argument] = tensor;
  }

  // Returns false, and notes a fallback, if an argument is misaligned.
  bool TryEnqueue(Frame frame) const;

 private:
  class Cache;
  struct Entry;

  const Entry* entry_ = nullptr;  // The kernel keeps it.
  std::array<Accessor, DnnAttention::kArguments> arguments_;
  Address workspace_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_DNN_DNN_H_
