// Objects that must outlive their owners.
#ifndef RUNTIME_GPU_LIFETIMES_H_
#define RUNTIME_GPU_LIFETIMES_H_

#include <memory>

#include "infini/rt/export.h"

namespace infini::rt::gpu {

// Destroying an exec or unloading a module is reported to invalidate any
// capture that is open, and a finaliser may run inside one. So those wait for
// the next launch of a graph, which calls DestroyRetired.
INFINI_RT_API void Retire(std::shared_ptr<const void> object);
void DestroyRetired();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LIFETIMES_H_
