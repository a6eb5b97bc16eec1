// The container: 8 bytes of length, a JSON header, then the tensors' bytes.
#ifndef GRAPH_FILE_SAFETENSORS_H_
#define GRAPH_FILE_SAFETENSORS_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/file/disk.h"
#include "graph/file/json.h"
#include "infini/ops/types.h"

namespace infini::ops::graph {

inline constexpr std::size_t kMaxHeaderBytes = std::size_t{32} << 20;

using Metadata = std::map<std::string, std::string>;

// Where tensors will lie in a new file.
class SafetensorsLayout {
 public:
  // Each is row-major.
  explicit SafetensorsLayout(std::map<std::string, Tensor> tensors);

  // All that comes before the tensors.
  std::string Header(const Metadata& metadata) const;
  // From the end of the header.
  std::size_t OffsetOf(const std::string& name) const {
    return offsets_.at(name);
  }

 private:
  std::map<std::string, Tensor> tensors_;
  std::map<std::string, std::size_t> offsets_;
};

// The header of a file that exists.
class SafetensorsHeader {
 public:
  explicit SafetensorsHeader(const InputFile& file);

  std::optional<Field> FindMetadata(std::string_view key) const;
  // Throws unless the tensors fill the rest of the file. Gives their number.
  std::size_t CountTensors() const;
  // From the start of the file. Throws if it does not match `layout`.
  std::optional<std::size_t> Locate(const std::string& name,
                                    const Tensor& layout) const;

 private:
  SafetensorsHeader(const std::string& text, std::size_t file_size);

  Document document_;
  std::size_t data_begin_;
  std::size_t data_bytes_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_FILE_SAFETENSORS_H_
