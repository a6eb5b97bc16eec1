// Tensors and sizes that C passes by name, and results that it takes.
#ifndef CAPI_BY_NAME_H_
#define CAPI_BY_NAME_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "capi/objects.h"
#include "infini/c_runner.h"
#include "infini/runner.h"

struct InfiniOpsRunnerPrivate {
  infini::ops::Runner runner;
};

namespace infini::ops::capi {

// In these, `role` is "input" or "output".
std::size_t IndexOfPort(const char* role, const std::vector<Port>& ports,
                        const char* name);

// For each port, its tensor or null.
SmallVector<const Tensor*> MatchPorts(const char* role,
                                      const std::vector<Port>& ports,
                                      const char* const* names,
                                      const InfiniOpsTensor* tensors,
                                      std::size_t count);

// A tensor for each port.
std::vector<Tensor> InputsFor(const std::vector<Port>& ports,
                              const char* const* names,
                              const InfiniOpsTensor* tensors,
                              std::size_t count);

std::size_t ToSize(const char* extent, std::int64_t size);
Sizes ToSizes(const char* const* extents, const std::int64_t* sizes,
              std::size_t count);

}  // namespace infini::ops::capi

#endif  // CAPI_BY_NAME_H_
