#ifndef PYTHON_BINDING_GIL_H_
#define PYTHON_BINDING_GIL_H_

#include <unistd.h>

#include "python/binding/bindings.h"

namespace infini::ops::python {

// Lets other Python threads run for as long as it lives.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python ends a daemon thread at exit by unwinding it, which out of a
      // destructor would abort the process.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
};

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_GIL_H_
