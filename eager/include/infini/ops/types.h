// What every operator call is made of.
#ifndef INFINI_OPS_TYPES_H_
#define INFINI_OPS_TYPES_H_

#include <cstddef>

#include "infini/ops/export.h"
#include "infini/rt/tensor_view.h"

namespace infini::ops {

using rt::BFloat16;
using rt::DataType;
using rt::Device;
using rt::Float16;
using rt::SmallVector;
using rt::Span;
using rt::Storage;
using Tensor = rt::TensorView;

inline constexpr std::size_t kMaxRank = 16;

// Where calls go: a stream, and scratch memory that they may use.
class Handle {
 public:
  void* stream() const { return stream_; }
  void* workspace() const { return workspace_; }
  std::size_t workspace_size_in_bytes() const { return workspace_bytes_; }

  void set_stream(void* stream) { stream_ = stream; }
  void set_workspace(void* workspace) { workspace_ = workspace; }
  void set_workspace_size_in_bytes(std::size_t bytes) {
    workspace_bytes_ = bytes;
  }

 private:
  void* stream_ = nullptr;
  void* workspace_ = nullptr;
  std::size_t workspace_bytes_ = 0;
};

class Config {
 public:
  std::size_t implementation_index() const { return implementation_index_; }
  void set_implementation_index(std::size_t index) {
    implementation_index_ = index;
  }

 private:
  std::size_t implementation_index_ = 0;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_TYPES_H_
