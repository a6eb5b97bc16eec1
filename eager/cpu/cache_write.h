#ifndef EAGER_CPU_CACHE_WRITE_H_
#define EAGER_CPU_CACHE_WRITE_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/cpu/simd/routines.h"
#include "eager/ops/operators.h"

namespace infini::ops::cpu {

// reshape_and_cache_flash. Its work is split by head, so that of two tokens for
// one slot the later always wins.
class CacheWrite {
 public:
  // Adds the step that checks the slots.
  CacheWrite(const ReshapeAndCacheFlashArgs& args, Kernel& kernel);

  std::size_t head_cost() const {
    return tokens_ * (keys_.width + values_.width);
  }

  void operator()(Frame frame, std::size_t head) const;

 private:
  // The keys' half of the write, or the values'.
  struct Half {
    Half(const Operand& rows, const Operand& cache);

    Accessor from;
    Accessor to;
    std::size_t width;
    ConvertRoutine convert;
  };

  Accessor slots_;
  std::size_t tokens_;
  std::size_t block_size_;
  Half keys_;
  Half values_;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_CACHE_WRITE_H_
