#ifndef PYTHON_BINDING_GIL_H_
#define PYTHON_BINDING_GIL_H_

#include <unistd.h>

#include "python/binding/bindings.h"

namespace infini::ops::python {

// Calls `work`, which may take the interpreter lock. At exit, Python ends a
// daemon thread there by unwinding it, which our destructors would not survive.
template <typename Work>
auto UnlessExiting(const Work& work) noexcept {
  try {
    return work();
  } catch (...) {
    while (true) pause();
  }
}

// Lets other Python threads run for as long as it lives.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  ~GilRelease() {
    UnlessExiting([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_GIL_H_
