// The thread pool that CPU kernels run on.
#ifndef INFINI_RT_THREADS_H_
#define INFINI_RT_THREADS_H_

#include <cstddef>

#include "infini/rt/export.h"

namespace infini::rt {

inline constexpr int kMaxThreads = 1024;

// How many threads, the caller among them, may work on one call. The default
// follows the process's affinity and CPU quota. Results never depend on it.
// Throws std::invalid_argument outside 1 to kMaxThreads.
INFINI_RT_API void set_num_threads(int count);
INFINI_RT_API int num_threads();

using ChunkFunction = void (*)(const void* context, std::size_t chunk) noexcept;

// Runs each chunk once, in any order, and returns when all are done. The caller
// works too, so it finishes even if no worker ever arrives.
INFINI_RT_API void RunChunks(std::size_t count, ChunkFunction run,
                             const void* context);

template <typename Body>
void ForEachChunk(std::size_t count, const Body& body) {
  RunChunks(
      count,
      [](const void* context, std::size_t chunk) noexcept {
        (*static_cast<const Body*>(context))(chunk);
      },
      &body);
}

}  // namespace infini::rt

#endif  // INFINI_RT_THREADS_H_
