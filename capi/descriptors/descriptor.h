// The shared implementation of every operator's four descriptor functions.
#ifndef CAPI_DESCRIPTORS_DESCRIPTOR_H_
#define CAPI_DESCRIPTORS_DESCRIPTOR_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "infiniop/operator_descriptor.h"

namespace infini::ops::descriptors {

// A set, with a bit for each infiniDtype_t.
using Dtypes = std::uint32_t;

constexpr Dtypes Only(infiniDtype_t dtype) {
  return static_cast<unsigned>(dtype) <= INFINI_DTYPE_BF16 ? 1U << dtype : 0;
}

struct Definition {
  enum class Variant {
    kPlain,
    kFloorQuotient,  // With the rounding mode "floor".
    kBoolResult,     // The others write the dtype of their inputs.
  };

  std::string_view op;  // The eager operator's name.
  Dtypes dtypes;        // Of the inputs.
  Variant variant = Variant::kPlain;

  bool operator==(const Definition&) const = default;
};

infiniStatus_t Create(
    const Definition& definition, infiniopHandle_t handle,
    InfiniopDescriptor** desc, infiniopTensorDescriptor_t result,
    std::initializer_list<infiniopTensorDescriptor_t> inputs) noexcept;

infiniStatus_t GetWorkspaceSize(const InfiniopDescriptor* desc,
                                std::size_t* size) noexcept;

infiniStatus_t Run(const Definition& definition, const InfiniopDescriptor* desc,
                   void* workspace, std::size_t workspace_size, void* result,
                   std::initializer_list<const void*> inputs,
                   void* stream) noexcept;

infiniStatus_t Destroy(InfiniopDescriptor* desc) noexcept;

}  // namespace infini::ops::descriptors

#endif  // CAPI_DESCRIPTORS_DESCRIPTOR_H_
