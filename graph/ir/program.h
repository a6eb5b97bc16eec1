// The recorded form of a graph. A Program holds no pointers to data; only a
// Binding says where a buffer lies.
#ifndef GRAPH_IR_PROGRAM_H_
#define GRAPH_IR_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "eager/core/call.h"
#include "eager/core/overlap.h"
#include "graph/ir/shape_env.h"
#include "graph/ir/view.h"

namespace infini::ops::graph {

struct Buffer {
  enum class Kind {
    kBorrowed,   // The caller's, used in place.
    kConstant,   // Shared, and never written.
    kTemporary,  // In the arena.
    kParameter,  // The caller's, given at each call.
    kResult,     // Allocated at each call.
    // Only passes make these two.
    kFolded,     // Written once, by the program's set-up.
    kFusedAway,  // Never leaves one kernel, so it has no memory.
  };

  Kind kind;
  std::size_t bytes;
  Device device;
  std::size_t alignment = 1;  // The largest element that views it.
  bool written = false;
  // Whether it may hold something else at other sizes of the named extents.
  bool follows_extent = false;

  bool is_callers() const {
    return kind == Kind::kBorrowed || kind == Kind::kParameter;
  }
};

struct Access {
  View view;
  std::size_t slot;
  Role role;
};

struct TensorList {
  bool operator==(const TensorList&) const = default;
};

// An argument, owned. A tensor is an Access, and leaves this empty.
using Attribute =
    std::variant<std::monostate, TensorList, bool, std::int64_t, double, Scalar,
                 std::string, std::vector<std::int64_t>, DataType>;

Attribute ToAttribute(const Argument& argument);
// It borrows from the attribute.
Argument ToArgument(const Attribute& attribute);

// How a node is grouped with the one before it. Fusion and batch_siblings set
// it.
enum class Tie {
  kNone,
  kSameStep,  // It begins a kernel that is independent of the step's others.
  kSameKernel,
};

// Which of a device's FusedKernels runs a group of nodes.
enum class Fusion {
  kNone,
  kElementwise,       // Elementwise calls.
  kMatmulEpilogue,    // One or two matmuls, then an elementwise epilogue.
  kNormPrologue,      // Elementwise calls, then a norm.
  kRotaryCacheWrite,  // A rotary embedding, then the cache write of its keys.
  // Maybe a norm, then GEMVs, then maybe an epilogue or a kRotaryCacheWrite.
  kGemvGroup,
};

struct Node {
  const Operator* op;
  std::vector<Attribute> attributes;  // One for each parameter.
  std::vector<Access> accesses;
  std::size_t call = 0;  // Its place in the recording.
  Tie tie = Tie::kNone;
  Fusion fusion = Fusion::kNone;  // The same for all nodes of a kernel.
  // The attributes that depend on named extents. They hold the examples.
  std::vector<SymbolicArgument> symbolic;
};

// Gives the attribute that `argument` stands for this value.
void SetNumber(Node& node, const SymbolicArgument& argument,
               const Scalar& value);
SymbolicScalar ToSymbolic(const Scalar& number);
// Runs the operator's check on the node's layouts.
void CheckNode(const Node& node, Results results);

using Nodes = Span<Node>;

// Cuts `nodes` wherever a tie is looser than `tie`.
std::vector<Nodes> SplitAt(Nodes nodes, Tie tie);
inline std::vector<Nodes> StepsOf(Nodes nodes) {
  return SplitAt(nodes, Tie::kSameStep);
}
inline std::vector<Nodes> KernelsOf(Nodes nodes) {
  return SplitAt(nodes, Tie::kSameKernel);
}

struct Program {
  Device device;  // Where every node runs.
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;  // In an order in which they can run.
  std::vector<Node> setup;  // Run once, before the first launch.
  std::vector<View> parameters;
  std::vector<View> results;
};

// Gives the tensor that a view stands for.
using Locate = std::function<Tensor(const View&)>;

struct Binding {
  // Of the buffer's first byte. It is 0 for an opaque or an unbound buffer.
  std::uintptr_t address = 0;
  // They keep the memory alive. A constant has exactly one.
  std::vector<std::shared_ptr<const Storage>> owners;

  ByteRange RangeFor(const Buffer& buffer) const {
    return {address, address + buffer.bytes};
  }
  // The tensor that a view of this borrowed or constant buffer stands for.
  Tensor Locate(const View& view) const;
};

// What a capture leaves behind.
struct Recording {
  Program program;
  std::vector<Binding> bindings;  // One for each buffer.
  ShapeEnv shape_env;
  // Recordings of the same function, for sizes that this one's guards exclude.
  std::vector<std::shared_ptr<const Recording>> other_cases;

  // This one, and then the others.
  std::vector<const Recording*> Cases() const;

  // The borrowed buffers that lie in the range of `tensor`. Throws if none do.
  SmallVector<BufferId> BuffersOf(const Tensor& tensor) const;
};

// A node as a call again, on the tensors that `locate` gives for its views.
class NodeArguments {
 public:
  NodeArguments(const Node& node, const Locate& locate);
  NodeArguments(const NodeArguments&) = delete;
  NodeArguments& operator=(const NodeArguments&) = delete;

  Span<Argument> get() const { return arguments_; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<Argument> arguments_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_PROGRAM_H_
