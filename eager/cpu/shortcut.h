// The fast path for tiny elementwise calls. Checking and preparing a call takes
// far longer than adding a few vectors, so one that is plainly valid, and too
// small to parallelise, goes straight to the routine that its kernel would
// choose.
#ifndef EAGER_CPU_SHORTCUT_H_
#define EAGER_CPU_SHORTCUT_H_

#include <variant>

#include "eager/ops/functor_list.h"
#include "infini/ops/operator.h"

namespace infini::ops::cpu {

// Computes `out = functor(a, b)` and returns true, or does nothing. It never
// throws: whatever it is unsure of is left to the usual path.
bool TryShortcut(Functor functor, const Argument& a, const Argument& b,
                 const Argument& out);

template <typename T>
bool Holds(const Argument& argument, const T& value) {
  const T* held = std::get_if<T>(&argument);
  return held != nullptr && *held == value;
}

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SHORTCUT_H_
