// Graphs in a file that opens on any device, with or without Python.
//
//   SaveGraph({}, runner.graph(), "model.safetensors");
//   Runner loaded(LoadGraph("model.safetensors"));
#ifndef INFINI_GRAPH_FILE_H_
#define INFINI_GRAPH_FILE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "infini/graph.h"

namespace infini::ops {

// The system could not read or write a file. Bad contents are an Error instead.
class INFINI_OPS_API FileError : public std::system_error {
 public:
  FileError(int error_number, std::string path)
      : std::system_error(error_number, std::generic_category(), path),
        path_(std::move(path)) {}

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

struct NamedGraph {
  std::string name;
  Graph graph;
};

struct SaveOptions {
  // Without their contents, the states that the graphs write are zeros when
  // they are loaded. Those that they only read always keep theirs.
  bool state_contents = false;
};

// Writes the whole file, or else leaves `path` as it was. It reads tensors
// after the work on the handle's stream. Memory that graphs share is stored
// once, and is shared again when they are loaded.
//
// A graph needs a named input, output or state. Other memory of the caller's is
// saved as it is now if the graphs only read it, and is an error if one writes
// it.
INFINI_OPS_API void SaveGraphs(const Handle& handle, Span<NamedGraph> graphs,
                               const std::string& path,
                               const SaveOptions& options = {});
// Under the name "main".
INFINI_OPS_API void SaveGraph(const Handle& handle, const Graph& graph,
                              const std::string& path,
                              const SaveOptions& options = {});

// What a file held. Each graph keeps its own tensors alive.
struct INFINI_OPS_API GraphFile {
  // The errors of both list the graphs' names.
  const Graph& Find(std::string_view name) const;
  const Graph& Only() const;

  std::vector<NamedGraph> graphs;
  std::size_t constant_bytes = 0;
  std::size_t plain_bytes = 0;  // Of the tensors that were only read.
  std::size_t state_bytes = 0;
};

// Checks the whole file, and puts every tensor of its graphs on `device`.
INFINI_OPS_API GraphFile LoadGraphs(const std::string& path,
                                    Device device = {});
// For a file with one graph.
INFINI_OPS_API Graph LoadGraph(const std::string& path, Device device = {});

}  // namespace infini::ops

#endif  // INFINI_GRAPH_FILE_H_
