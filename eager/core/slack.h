#ifndef EAGER_CORE_SLACK_H_
#define EAGER_CORE_SLACK_H_

#include <cstddef>

#include "infini/ops/types.h"

namespace infini::ops {

// The room that a piece of an arena or a workspace takes. Ascend's kernels may
// touch 32 bytes beyond a tensor's last whole 32.
inline std::size_t WithSlack(std::size_t bytes, Device device) {
  if (device.type() != Device::Type::kAscend || bytes == 0) return bytes;
  return (bytes + 31) / 32 * 32 + 32;
}

}  // namespace infini::ops

#endif  // EAGER_CORE_SLACK_H_
