// A fallback is a slower path that is taken because a faster one cannot be
// used. Each is counted, so that none goes unseen.
#ifndef INFINI_RT_FALLBACKS_H_
#define INFINI_RT_FALLBACKS_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "infini/rt/export.h"

namespace infini::rt {

struct Fallback {
  std::string from;  // What was not used, such as "cuBLASLt".
  std::string reason;
  std::size_t count = 0;
};

// Leave sizes out of `reason`: past 64 different ones, they are counted as one.
INFINI_RT_API void NoteFallback(std::string_view from, std::string_view reason);

// All of this process, in the order of their first use.
INFINI_RT_API std::vector<Fallback> Fallbacks();

// While it lives, this thread's fallbacks are added to `list` too.
class INFINI_RT_API FallbackScope {
 public:
  explicit FallbackScope(std::vector<Fallback>& list);
  FallbackScope(const FallbackScope&) = delete;
  FallbackScope& operator=(const FallbackScope&) = delete;
  ~FallbackScope();

 private:
  friend void NoteFallback(std::string_view from, std::string_view reason);

  std::vector<Fallback>& list_;
  FallbackScope* outer_;
};

}  // namespace infini::rt

#endif  // INFINI_RT_FALLBACKS_H_
