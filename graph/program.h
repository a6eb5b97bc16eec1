// The recorded form of a graph. A Program holds no pointers to data; only a
// Binding says where a buffer lies.
#ifndef GRAPH_PROGRAM_H_
#define GRAPH_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "eager/call.h"
#include "eager/overlap.h"

namespace infini::ops::graph {

using BufferId = std::size_t;

struct Buffer {
  enum class Kind {
    kBorrowed,   // The caller's, used in place.
    kConstant,   // Shared, and never written.
    kTemporary,  // In the arena.
    kParameter,  // The caller's, given at each call.
    kResult,     // Allocated at each call.
  };

  Kind kind;
  std::size_t bytes;
  Device device;
  std::size_t alignment = 1;  // The largest element that views it.
  bool written = false;

  bool is_callers() const {
    return kind == Kind::kBorrowed || kind == Kind::kParameter;
  }
};

struct View {
  // `tensor`'s layout, `offset` bytes into `buffer`.
  View(BufferId buffer, std::size_t offset, const Tensor& tensor);

  std::size_t offset() const { return layout.address(); }
  ByteRange range() const { return RangeOf(layout); }

  // The tensor that this is, when the buffer begins at `base`.
  Tensor At(std::uintptr_t base, const Storage* storage = nullptr) const;

  BufferId buffer;
  Tensor layout;  // Its `data()` is the offset.
};

struct Access {
  View view;
  std::size_t slot;
  Role role;
};

struct TensorList {};

// An argument, owned. A tensor is an Access, and leaves this empty.
using Attribute =
    std::variant<std::monostate, TensorList, bool, std::int64_t, double, Scalar,
                 std::string, std::vector<std::int64_t>, DataType>;

Attribute ToAttribute(const Argument& argument);

struct Node {
  const Operator* op;
  std::vector<Attribute> attributes;  // One for each parameter.
  std::vector<Access> accesses;
};

struct Program {
  Device device;  // Where every node runs.
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;  // In the order of the calls.
  std::vector<View> parameters;
  std::vector<View> results;
};

struct Binding {
  // Of the buffer's first byte. It is 0 for an opaque or an unbound buffer.
  std::uintptr_t address = 0;
  // They keep the memory alive. A constant has exactly one.
  std::vector<std::shared_ptr<const Storage>> owners;

  ByteRange RangeFor(const Buffer& buffer) const {
    return {address, address + buffer.bytes};
  }
};

// What a capture leaves behind.
struct Recording {
  Program program;
  std::vector<Binding> bindings;  // One for each buffer.

  // The borrowed buffers that lie in the range of `tensor`. Refuses if none do.
  SmallVector<BufferId> BuffersOf(const Tensor& tensor) const;
};

// A node as a call again, on the tensors that `locate` gives for its views.
class NodeArguments {
 public:
  NodeArguments(const Node& node,
                const std::function<Tensor(const View&)>& locate);
  NodeArguments(const NodeArguments&) = delete;
  NodeArguments& operator=(const NodeArguments&) = delete;

  Span<Argument> get() const { return arguments_; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<Argument> arguments_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_PROGRAM_H_
