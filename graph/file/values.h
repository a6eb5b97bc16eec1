// Reading a graph's values: its memory, and the views of it.
#ifndef GRAPH_FILE_VALUES_H_
#define GRAPH_FILE_VALUES_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "graph/file/contents.h"
#include "graph/file/json.h"

namespace infini::ops::graph {

// Of a tensor's bytes and of each axis, at the examples. Sums of them then
// cannot overflow.
inline constexpr std::size_t kMaxSize = std::size_t{1} << 40;
// Of a graph's inputs, outputs and states, each.
inline constexpr std::size_t kMaxPorts = 4096;

const std::string& ReadName(const Field& field);
DataType ReadDataType(const Field& field);
Scalar ReadScalar(const Field& field);
// The row-major tensor that the "dtype" and "shape" of `object` describe.
Tensor ReadLayout(const Field& object, Device device);

template <typename Meaning, std::size_t kCount>
Meaning ReadWord(const Words<Meaning, kCount>& words, const Field& field) {
  for (const auto& [meaning, word] : words) {
    if (word == field.Text()) return meaning;
  }
  field.Expect("a keyword that this version knows");
}

// Adds buffers to a graph, and their shapes to its shape environment. A value
// refers only to earlier ones, so there can be no cycle, and each is checked to
// lie in its buffer.
class ValueReader {
 public:
  // Places in `tensors`, by name.
  using Places = std::map<std::string, std::size_t, std::less<>>;

  ValueReader(StoredGraph& graph, Span<StoredTensor> tensors,
              const Places& places)
      : graph_(graph),
        shape_env_(graph.recording.shape_env),
        tensors_(tensors),
        places_(places) {}

  void Add(const Field& value);

  // The value with this number.
  const View& ViewOf(const Field& index) const { return At(index).view; }
  Extent ReadSize(const Field& size, std::size_t depth = 1);
  SymbolicScalar ReadNumber(const Field& number, std::size_t depth = 1);

 private:
  struct Value {
    View view;
    std::size_t depth;  // How far a Specializer recurses to find its shape.
  };

  const Value& At(const Field& index) const;
  Extent Measure(const Field& index, const Field& axis, std::size_t depth);
  std::vector<Extent> ReadSizes(const Field& sizes);

  View Read(const Field& value);
  View NewBuffer(Buffer::Kind kind, const Tensor& layout);
  View ReadShaped(Buffer::Kind kind, const Field& value);
  View ReadInput(const Field& value);
  View ReadStored(const Field& value);
  View ReadStrided(const Field& value);
  View ReadDerived(const Field& value);

  StoredGraph& graph_;
  ShapeEnv& shape_env_;
  Span<StoredTensor> tensors_;
  const Places& places_;
  std::vector<Value> values_;
  std::map<std::size_t, View> stored_;
  std::size_t depth_ = 0;  // Of the value that is being read.
};

}  // namespace infini::ops::graph

#endif  // GRAPH_FILE_VALUES_H_
