// cuDNN's backend API, which describes everything by attributes of descriptors.
#ifndef EAGER_GPU_DNN_DESCRIPTOR_H_
#define EAGER_GPU_DNN_DESCRIPTOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "vendor_dnn.h"

namespace infini::ops::gpu::dnn {

// All are null if the library is absent.
struct Functions {
  decltype(INFINI_DNN(GetVersion)) version = INFINI_DNN(GetVersion);
  decltype(INFINI_DNN(GetErrorString)) status_name = INFINI_DNN(GetErrorString);
  decltype(INFINI_DNN(Create)) create_handle = INFINI_DNN(Create);
  decltype(INFINI_DNN(SetStream)) set_stream = INFINI_DNN(SetStream);
  decltype(INFINI_DNN(BackendCreateDescriptor)) create =
      INFINI_DNN(BackendCreateDescriptor);
  decltype(INFINI_DNN(BackendDestroyDescriptor)) destroy =
      INFINI_DNN(BackendDestroyDescriptor);
  decltype(INFINI_DNN(BackendSetAttribute)) set =
      INFINI_DNN(BackendSetAttribute);
  decltype(INFINI_DNN(BackendGetAttribute)) get =
      INFINI_DNN(BackendGetAttribute);
  decltype(INFINI_DNN(BackendFinalize)) finalize = INFINI_DNN(BackendFinalize);
  decltype(INFINI_DNN(BackendExecute)) execute = INFINI_DNN(BackendExecute);
};

inline const Functions& Library() {
  static const Functions kFunctions;
  return kFunctions;
}

// Its message has no sizes, so it can be the reason of a fallback.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void Require(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw Error(std::string("cuDNN failed with ") +
                Library().status_name(status));
}

// The tag that goes with an attribute's C++ type. Another does not compile.
template <typename T>
constexpr std::nullptr_t kTypeOf = nullptr;
#define INFINI_DNN_TYPE(Type, tag) \
  template <>                      \
  inline constexpr auto kTypeOf<Type> = CUDNN_TYPE_##tag
INFINI_DNN_TYPE(bool, BOOLEAN);
INFINI_DNN_TYPE(char, CHAR);
INFINI_DNN_TYPE(std::int64_t, INT64);
INFINI_DNN_TYPE(float, FLOAT);
INFINI_DNN_TYPE(double, DOUBLE);
INFINI_DNN_TYPE(std::byte*, VOID_PTR);
INFINI_DNN_TYPE(cudnnBackendDescriptor_t, BACKEND_DESCRIPTOR);
INFINI_DNN_TYPE(cudnnHandle_t, HANDLE);
INFINI_DNN_TYPE(cudnnDataType_t, DATA_TYPE);
INFINI_DNN_TYPE(cudnnConvolutionMode_t, CONVOLUTION_MODE);
INFINI_DNN_TYPE(cudnnPointwiseMode_t, POINTWISE_MODE);
INFINI_DNN_TYPE(cudnnReduceTensorOp_t, REDUCTION_OPERATOR_TYPE);
INFINI_DNN_TYPE(cudnnBackendHeurMode_t, HEUR_MODE);
INFINI_DNN_TYPE(cudnnBackendNumericalNote_t, NUMERICAL_NOTE);
#undef INFINI_DNN_TYPE

// Copies share one descriptor. Failures throw Error.
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    Require(Library().create(type, &created));
    raw_.reset(created, Library().destroy);
  }

  cudnnBackendDescriptor_t raw() const { return raw_.get(); }

  template <typename T>
  Descriptor& SetAll(Attribute attribute, const T* values, std::size_t count) {
    Require(Library().set(raw(), attribute, kTypeOf<T>,
                          static_cast<std::int64_t>(count), values));
    return *this;
  }

  // To a value, a container of them, or a descriptor.
  template <typename T>
  Descriptor& Set(Attribute attribute, const T& value) {
    if constexpr (std::is_same_v<T, Descriptor>) {
      return Set(attribute, value.raw());
    } else if constexpr (requires { value.data(); }) {
      return SetAll(attribute, value.data(), value.size());
    } else {
      return SetAll(attribute, &value, 1);
    }
  }

  Descriptor& Finalize() {
    Require(Library().finalize(raw()));
    return *this;
  }

  // Returns how many there are, at most `capacity`. Descriptors among `values`
  // must exist, and are filled in.
  template <typename T>
  std::size_t Get(Attribute attribute, T* values, std::size_t capacity) const {
    std::int64_t count = 0;
    Require(Library().get(raw(), attribute, kTypeOf<T>,
                          static_cast<std::int64_t>(capacity), &count, values));
    return std::min(static_cast<std::size_t>(count), capacity);
  }

 private:
  std::shared_ptr<void> raw_;
};

}  // namespace infini::ops::gpu::dnn

#endif  // EAGER_GPU_DNN_DESCRIPTOR_H_
