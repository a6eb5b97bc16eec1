// Objects of the C interface that destroy themselves.
#ifndef TESTS_CPP_C_OWNERS_H_
#define TESTS_CPP_C_OWNERS_H_

#include <cstddef>
#include <utility>

#include "infini/ops.h"
#include "infini/rt/data_type.h"

namespace infini::test {

inline constexpr auto kCpu = INFINI_OPS_DEVICE_TYPE_CPU;

inline std::size_t SizeOf(InfiniOpsDataType dtype) {
  // The C enum has one more value in front.
  return rt::kDataTypeToSize.at(static_cast<rt::DataType>(dtype - 1));
}

// Owns a C object, and converts to it.
template <typename Object, InfiniOpsStatus (*kDestroy)(Object)>
class Owner {
 public:
  Owner() = default;
  Owner(Owner&& other) noexcept : object_(std::exchange(other.object_, {})) {}
  ~Owner() { Reset(); }

  operator Object() const { return object_; }  // NOLINT(*-explicit-*)

  // Where a function may put a new object.
  Object* Receive() {
    Reset();
    return &object_;
  }

  // Spares an empty owner the call, which would clear the last error.
  void Reset() {
    if (object_ != nullptr) kDestroy(std::exchange(object_, {}));
  }

 private:
  Object object_ = nullptr;
};

using CBatcher = Owner<InfiniOpsBatcher, infiniOpsDestroyBatcher>;
using CConfig = Owner<InfiniOpsConfig, infiniOpsDestroyConfig>;
using CExec = Owner<InfiniOpsGraphExec, infiniOpsDestroyGraphExec>;
using CGraph = Owner<InfiniOpsGraph, infiniOpsDestroyGraph>;
using CHandle = Owner<InfiniOpsHandle, infiniOpsDestroyHandle>;
using CRunner = Owner<InfiniOpsRunner, infiniOpsDestroyRunner>;
using CTensor = Owner<InfiniOpsTensor, infiniOpsDestroyTensor>;
using CTicket = Owner<InfiniOpsTicket, infiniOpsDestroyTicket>;

}  // namespace infini::test

#endif  // TESTS_CPP_C_OWNERS_H_
