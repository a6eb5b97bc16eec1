// A stream-ordered caching allocator. The vendor's allocator takes microseconds
// and its free waits for the device, so memory is kept for reuse. Work on a
// stream runs in order; so a block that only one stream has used can go to that
// stream again at once. One that several have used is never reused, only given
// back to the vendor.
#ifndef RUNTIME_GPU_ALLOCATOR_H_
#define RUNTIME_GPU_ALLOCATOR_H_

#include <cstddef>
#include <memory>

#include "infini/rt/gpu.h"

namespace infini::rt::gpu {

// On the current device. Releasing the storage makes no call to the vendor, so
// it is safe during a capture and in the vendor's callbacks.
std::shared_ptr<Storage> Allocate(std::size_t bytes, Storage::Kind kind,
                                  runtime::Stream stream);

// Notes a use. False, and nothing happens, for storage from anywhere else.
bool NoteStream(const Storage& storage, runtime::Stream stream);

// Gives idle memory back if there is too much. That waits for the device, so
// call it only where the caller's stream is known not to be capturing.
void TrimCache();

CacheCounts AllocatorCounts();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_ALLOCATOR_H_
