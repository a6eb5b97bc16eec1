// Objects that must outlive their owners.
#ifndef RUNTIME_GPU_LIFETIMES_H_
#define RUNTIME_GPU_LIFETIMES_H_

#include <memory>

#include "infini/rt/export.h"

namespace infini::rt::gpu {

// Marks a capture of ours as open, for as long as it lives. A capture by
// someone else shows only on its own streams.
class OwnCapture {
 public:
  OwnCapture();
  OwnCapture(const OwnCapture&) = delete;
  OwnCapture& operator=(const OwnCapture&) = delete;
  ~OwnCapture();

  // On any thread.
  static bool IsAnyOpen();
};

// Destroying an exec or unloading a module is reported to invalidate any
// capture that is open, and a finaliser may run inside one. So those wait for
// the next launch of a graph, which calls DestroyRetired. That leaves them for
// a later launch if a capture of ours is open.
INFINI_RT_API void Retire(std::shared_ptr<const void> object);
void DestroyRetired();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LIFETIMES_H_
