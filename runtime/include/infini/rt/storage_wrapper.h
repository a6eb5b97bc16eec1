#ifndef INFINI_RT_STORAGE_WRAPPER_H_
#define INFINI_RT_STORAGE_WRAPPER_H_

#include "infini/rt/export.h"
#include "infini/rt/storage.h"

namespace infini::rt {

// A second base for a Storage whose memory is that of one from Gpu::Allocate.
// Gpu::NoteUse then counts a use of it as a use of that one.
class INFINI_RT_API StorageWrapper {
 public:
  virtual const Storage& wrapped() const = 0;

 protected:
  ~StorageWrapper() = default;
};

}  // namespace infini::rt

#endif  // INFINI_RT_STORAGE_WRAPPER_H_
