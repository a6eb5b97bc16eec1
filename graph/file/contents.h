// What a file says, between its JSON and the graphs in memory.
// docs/file-format.md defines the JSON.
#ifndef GRAPH_FILE_CONTENTS_H_
#define GRAPH_FILE_CONTENTS_H_

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "eager/core/throw.h"
#include "graph/file/json.h"
#include "graph/ir/program.h"
#include "infini/graph_file.h"
#include "infini/ops/quantization.h"

namespace infini::ops::graph {

struct StoredTensor {
  enum class Kind { kConstant, kPlain, kState };

  std::string name;
  Kind kind;
  // Row-major. When saving, it is the memory; when loading, only the layout.
  Tensor tensor;
  // Only a constant is quantised. The file then holds its blocks.
  WeightFormat format = WeightFormat::kPlain;
};

// A buffer of its recording is an input (kParameter), a temporary, or the whole
// of a stored tensor. The bindings mean nothing.
struct StoredGraph {
  std::string name;
  Recording recording;
  std::map<BufferId, std::size_t> tensors;  // Places in Contents::tensors.
  bool is_case = false;  // A further case of the graph before it.
};

struct Contents {
  std::vector<StoredTensor> tensors;
  std::vector<StoredGraph> graphs;
};

// Finds the memory that the graphs need, which they keep alive.
Contents Gather(Span<NamedGraph> graphs);

std::string Encode(const Contents& contents);
// Rejects whatever a recorder would have. Allocates no tensor.
Contents Decode(std::string_view json, Device device);

// Runs `work`, with the graph's name as the error context.
template <typename Work>
decltype(auto) ForGraph(std::string_view name, const Work& work) {
  return WithErrorContext(ToText("graph ", Quote(name)).c_str(), work);
}

// The keywords of the format. They never change.
template <typename Meaning, std::size_t kCount>
using Words = std::array<std::pair<Meaning, std::string_view>, kCount>;

inline constexpr Words<StoredTensor::Kind, 3> kTensorKinds = {
    {{StoredTensor::Kind::kConstant, "constant"},
     {StoredTensor::Kind::kPlain, "plain"},
     {StoredTensor::Kind::kState, "state"}}};

inline constexpr Words<ViewKind, 7> kViewKinds = {
    {{ViewKind::kReshape, "reshape"},
     {ViewKind::kTranspose, "transpose"},
     {ViewKind::kPermute, "permute"},
     {ViewKind::kSlice, "slice"},
     {ViewKind::kSelect, "select"},
     {ViewKind::kUnsqueeze, "unsqueeze"},
     {ViewKind::kBroadcast, "broadcast"}}};

inline constexpr Words<SymbolicScalar::Operation, 5> kOperations = {
    {{SymbolicScalar::Operation::kAdd, "+"},
     {SymbolicScalar::Operation::kSubtract, "-"},
     {SymbolicScalar::Operation::kMultiply, "*"},
     {SymbolicScalar::Operation::kDivide, "/"},
     {SymbolicScalar::Operation::kPower, "**"}}};

inline constexpr Words<Atom::Kind, 5> kAtoms = {{{Atom::Kind::kAxis, "size"},
                                                 {Atom::Kind::kDivide, "//"},
                                                 {Atom::Kind::kModulo, "%"},
                                                 {Atom::Kind::kMin, "min"},
                                                 {Atom::Kind::kMax, "max"}}};

inline constexpr Words<SizeGuard::Relation, 3> kRelations = {
    {{SizeGuard::Relation::kEqual, "=="},
     {SizeGuard::Relation::kNotEqual, "!="},
     {SizeGuard::Relation::kAtLeast, ">="}}};

template <typename Meaning, std::size_t kCount>
std::string_view WordFor(const Words<Meaning, kCount>& words, Meaning meaning) {
  for (const auto& [known, word] : words) {
    if (known == meaning) return word;
  }
  ThrowUnsupported("the file format has no encoding for kind ",
                   static_cast<int>(meaning), "; it has only ",
                   Quote(words.front().second), " to ",
                   Quote(words.back().second));
}

}  // namespace infini::ops::graph

#endif  // GRAPH_FILE_CONTENTS_H_
