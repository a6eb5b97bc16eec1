// These runtimes are not known to change an instantiated graph. See full/.
#ifndef RUNTIME_GPU_LEAN_VENDOR_PATCHER_H_
#define RUNTIME_GPU_LEAN_VENDOR_PATCHER_H_

#include <vector>

#include "runtime/gpu/vendor.h"

namespace infini::rt::gpu {

class NodePatcher {
 public:
  template <typename Issue>
  void Capture(VendorStream /*stream*/, const Issue& issue) {
    issue();
  }

  bool can_patch() const { return false; }

  template <typename Exec, typename Issue>
  bool TryPatch(Exec /*exec*/, const Issue& /*issue*/) {
    return false;
  }
};

inline bool AreInSamePlaces(const std::vector<NodePatcher>& /*old*/,
                            INFINI_VENDOR(Graph_t) /*old_graph*/,
                            const std::vector<NodePatcher>& /*patchers*/,
                            INFINI_VENDOR(Graph_t) /*graph*/) {
  return true;
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LEAN_VENDOR_PATCHER_H_
