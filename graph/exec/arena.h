#ifndef GRAPH_EXEC_ARENA_H_
#define GRAPH_EXEC_ARENA_H_

#include <cstddef>
#include <memory>

#include "eager/core/allocation.h"

namespace infini::ops::graph {

// The memory of temporaries, for one exec or for several whose launches are
// serialised.
class Arena {
 public:
  // May reallocate the storage: see `generation`.
  const Storage& Reserve(std::size_t bytes, Device device) {
    if (storage_ == nullptr || storage_->bytes() < bytes) {
      Release();
      storage_ = AllocateStorage(bytes, device, stream_);
    }
    return *storage_;
  }

  // Gives up the storage, which work on a GPU may still be using.
  void MoveTo(void* stream) {
    Release();
    stream_ = stream;
  }

  std::size_t generation() const { return generation_; }
  std::size_t bytes() const { return storage_ ? storage_->bytes() : 0; }

 private:
  void Release() {
    storage_.reset();
    ++generation_;
  }

  std::shared_ptr<Storage> storage_;
  void* stream_ = nullptr;
  std::size_t generation_ = 0;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_ARENA_H_
