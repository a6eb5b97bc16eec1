// Inspecting an exec: explain, draw and profile.
#include <string>

#include "capi/objects.h"
#include "infini/c_graph.h"

namespace infini::ops::capi {

void CopyOut(const std::string& text, char* buffer, size_t capacity,
             size_t* required_size) {
  if (required_size != nullptr) *required_size = text.size() + 1;
  if (buffer == nullptr) return;
  if (capacity <= text.size())
    ThrowInvalid("capacity is ", capacity, ", but the text needs ",
                 text.size() + 1);
  buffer[text.copy(buffer, text.size())] = '\0';
}

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsExplainGraph(InfiniOpsGraphExec exec,
                                                     char* buffer,
                                                     size_t capacity,
                                                     size_t* required_size) {
  return Guard([&] {
    CopyOut(INFINI_DEREF(exec).exec.Explain(), buffer, capacity, required_size);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDrawGraph(InfiniOpsGraphExec exec,
                                                  char* buffer, size_t capacity,
                                                  size_t* required_size) {
  return Guard([&] {
    CopyOut(INFINI_DEREF(exec).exec.ToDot(), buffer, capacity, required_size);
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsProfileGraph(InfiniOpsHandle handle, InfiniOpsGraphExec exec,
                      size_t runs, InfiniOpsGraphProfile* profile) {
  return GuardOn(handle, [&] {
    InfiniOpsGraphProfile& result = INFINI_DEREF(profile);
    result = new InfiniOpsGraphProfilePrivate{
        INFINI_DEREF(exec).exec.Profile(HandleOf(handle), runs)};
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphProfile(InfiniOpsGraphProfile profile) {
  return Destroy(profile);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphProfileTable(InfiniOpsGraphProfile profile, char* buffer,
                              size_t capacity, size_t* required_size) {
  return Guard([&] {
    CopyOut(INFINI_DEREF(profile).profile.ToTable(), buffer, capacity,
            required_size);
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphProfileTrace(InfiniOpsGraphProfile profile, char* buffer,
                              size_t capacity, size_t* required_size) {
  return Guard([&] {
    CopyOut(INFINI_DEREF(profile).profile.ToTrace(), buffer, capacity,
            required_size);
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
