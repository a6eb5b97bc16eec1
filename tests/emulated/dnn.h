// The emulated cuDNN's descriptors.
#ifndef TESTS_EMULATED_DNN_H_
#define TESTS_EMULATED_DNN_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "vendor_dnn.h"

namespace emulated::dnn {

// Reading an attribute that was not set throws std::out_of_range.
struct Descriptor {
  using Name = cudnnBackendAttributeName_t;

  template <typename T = std::int64_t>
  T Get(Name name, std::size_t index = 0) const {
    const std::vector<std::byte>& bytes = values.at(name);
    static_cast<void>(bytes.at((index + 1) * sizeof(T) - 1));
    T value;
    std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
    return value;
  }

  bool Has(Name name) const {
    return values.contains(name) || children.contains(name);
  }
  const Descriptor& Child(Name name) const { return *children.at(name).at(0); }

  cudnnBackendDescriptorType_t type;
  std::map<Name, std::vector<std::byte>> values;
  std::map<Name, std::vector<std::shared_ptr<const Descriptor>>> children;
  bool is_final = false;
};

// By a tensor's id. Those that are passed by value are on the host.
using Pointers = std::map<std::int64_t, std::byte*>;

// Runs a convolution with or without a bias, or a graph from one matmul to
// another. Tensor cores round float32 operands to TF32.
void Run(const Descriptor& graph, const Pointers& pointers,
         bool uses_tensor_cores);

}  // namespace emulated::dnn

#endif  // TESTS_EMULATED_DNN_H_
