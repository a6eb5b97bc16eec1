// The public functions, and reading and writing the tensors.
#include "infini/graph_file.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <iomanip>
#include <memory>
#include <optional>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/packing.h"
#include "graph/file/contents.h"
#include "graph/file/safetensors.h"
#include "infini/functional_ops.h"

namespace infini::ops {
namespace graph {
namespace {

using Kind = StoredTensor::Kind;

// Version 2 only adds to version 1, so one decoder reads both.
constexpr std::string_view kVersion = "2";
constexpr const char* kVersionKey = "infiniops.version";
constexpr const char* kGraphsKey = "infiniops.graphs";
constexpr const char* kGraphsChecksumKey = "infiniops.graphs.crc32";
constexpr const char* kTensorsChecksumKey = "infiniops.tensors.crc32";

// Tensors move in pieces of about this size, which stay in the cache between
// the disk, the checksum and packing. No second copy of a whole one is made.
constexpr std::size_t kPieceBytes = std::size_t{1} << 20;

class Checksum {
 public:
  Checksum() = default;
  explicit Checksum(std::string_view text) { Add(text.data(), text.size()); }

  void Add(const void* data, std::size_t bytes) {
    value_ = crc32_z(value_, static_cast<const Bytef*>(data), bytes);
  }
  // Always 8 digits.
  std::string text() const {
    return ToText(std::hex, std::setfill('0'), std::setw(8), value_);
  }

 private:
  uLong value_ = 0;
};

// Calls `visit(first, count)` on pieces of `rows` rows of `row_bytes` each.
// All but the last have a multiple of `group` rows.
template <typename Visitor>
void ForEachPiece(std::size_t rows, std::size_t row_bytes, std::size_t group,
                  const Visitor& visit) {
  const std::size_t most = AlignUp(DivideUp(kPieceBytes, row_bytes), group);
  for (std::size_t first = 0; first < rows; first += most)
    visit(first, std::min(most, rows - first));
}

// What the file holds of a tensor.
Tensor LayoutInFile(const StoredTensor& stored) {
  return StoredLayout(stored.tensor, stored.format);
}

// Calls `visit(bytes, count)` on a tensor's bytes, piece by piece.
template <typename Visitor>
void CopyOut(const Handle& handle, const StoredTensor& stored,
             const Visitor& visit) {
  const Tensor& tensor = stored.tensor;
  if (!IsPacked(tensor)) {
    ForEachPiece(tensor.footprint().bytes(), 1, 1,
                 [&](std::size_t first, std::size_t count) {
                   const Tensor piece(OffsetAsData(tensor.address() + first),
                                      {count}, DataType::kUInt8,
                                      tensor.device());
                   visit(Snapshot(handle, piece, Device()).data(), count);
                 });
    return;
  }
  const PackedStorage& packed = PackingOf(tensor);
  const Tensor layout = LayoutInFile(stored);
  ForEachPiece(layout.size(0), layout.size(1) * layout.element_size(),
               packed.group_size(), [&](std::size_t first, std::size_t count) {
                 const OwnedTensor rows =
                     Allocate({count, layout.size(1)}, layout.dtype());
                 packed.UnpackRows(rows, first);
                 visit(rows.data(), rows.footprint().bytes());
               });
}

// Which tensors some graph writes. Only a state can be.
std::vector<bool> FindUpdatedTensors(const Contents& contents) {
  std::vector<bool> is_updated(contents.tensors.size());
  for (const StoredGraph& graph : contents.graphs) {
    for (const auto& [buffer, tensor] : graph.tensors) {
      if (graph.recording.program.buffers[buffer].written)
        is_updated[tensor] = true;
    }
  }
  return is_updated;
}

void Save(const Handle& handle, Span<NamedGraph> graphs,
          const std::string& path, const SaveOptions& options) {
  const Contents contents = Gather(graphs);
  const std::string json = Encode(contents);
  Decode(json, Device());  // What would not load is not written.

  std::map<std::string, Tensor> written;
  const std::vector<bool> is_updated = FindUpdatedTensors(contents);
  for (std::size_t i = 0; i < is_updated.size(); ++i) {
    if (!is_updated[i] || options.state_contents)
      written.emplace(contents.tensors[i].name,
                      LayoutInFile(contents.tensors[i]));
  }
  const SafetensorsLayout layout(written);
  Checksum checksum;
  Metadata metadata = {{kVersionKey, std::string(kVersion)},
                       {kGraphsKey, json},
                       {kGraphsChecksumKey, Checksum(json).text()},
                       {kTensorsChecksumKey, checksum.text()}};
  const std::size_t data_begin = layout.Header(metadata).size();

  AtomicFile file(path);
  for (const StoredTensor& stored : contents.tensors) {
    if (!written.contains(stored.name)) continue;
    std::size_t offset = data_begin + layout.OffsetOf(stored.name);
    CopyOut(handle, stored, [&](const void* bytes, std::size_t count) {
      checksum.Add(bytes, count);
      file.Write(std::exchange(offset, offset + count), bytes, count);
    });
  }
  metadata[kTensorsChecksumKey] = checksum.text();
  file.Write(0, layout.Header(metadata).data(), data_begin);
  file.Commit();
}

class Loader {
 public:
  Loader(const std::string& path, Device device)
      : file_(path), header_(file_), device_(device) {}

  GraphFile Load() {
    RequireKnownVersion();
    const std::size_t count = header_.CountTensors();
    const std::string& json = MetadataAt(kGraphsKey);
    RequireChecksum("graphs", Checksum(json), kGraphsChecksumKey);
    Contents contents = Decode(json, device_);
    const auto offsets = Locate(contents.tensors, count);
    GraphFile loaded = Measure(contents.tensors);

    const DeviceScope scope(device_);
    std::vector<std::shared_ptr<const Storage>> memory;
    memory.reserve(offsets.size());
    for (std::size_t i = 0; i < offsets.size(); ++i)
      memory.push_back(ReadTensor(contents.tensors[i], offsets[i]));
    RequireChecksum("tensors", checksum_, kTensorsChecksumKey);

    for (auto& [name, recording, tensors, is_case] : contents.graphs) {
      for (const auto& [buffer, place] : tensors)
        recording.bindings[buffer] = {RangeOf(*memory[place]).begin,
                                      {memory[place]}};
      for (const NamedView& state : recording.shape_env.states) {
        if (state.initial && !offsets[tensors.at(state.view.buffer)])
          CopyWithin(recording, *state.initial, state.view);
      }
      const Graph graph(std::make_shared<Recording>(std::move(recording)));
      if (is_case) {
        loaded.graphs.back().graph.AddCase(graph);
      } else {
        loaded.graphs.push_back({name, graph});
      }
    }
    return loaded;
  }

 private:
  void CopyWithin(const Recording& recording, const View& from,
                  const View& to) const {
    functional::Copy(Handle(), {}, recording.bindings[from.buffer].Locate(from),
                     false, recording.bindings[to.buffer].Locate(to));
    if (IsGpu(device_)) Synchronize(Handle());
  }

  const std::string& MetadataAt(const char* key) const {
    const std::optional<Field> field = header_.FindMetadata(key);
    if (!field)
      ThrowInvalid("the file is damaged: its metadata lacks '", key, "'");
    return field->Text();
  }

  void RequireKnownVersion() const {
    if (!header_.FindMetadata(kVersionKey))
      ThrowInvalid("it is a safetensors file, but holds no saved graph");
    if (const std::string& version = MetadataAt(kVersionKey);
        version != kVersion && version != "1") {
      ThrowUnsupported("the file has version ", Quote(version),
                       " of the format, and this library reads versions up to ",
                       kVersion, "; a newer library may read it");
    }
  }

  void RequireChecksum(const char* subject, const Checksum& found,
                       const char* key) const {
    if (found.text() != MetadataAt(key)) {
      ThrowInvalid("the file is damaged: its ", subject,
                   " do not match their checksum");
    }
  }

  // Nothing, for a state without contents.
  std::vector<std::optional<std::size_t>> Locate(Span<StoredTensor> tensors,
                                                 std::size_t count) const {
    std::vector<std::optional<std::size_t>> offsets;
    for (const StoredTensor& stored : tensors) {
      if (offsets.emplace_back(
              header_.Locate(stored.name, LayoutInFile(stored)))) {
        --count;
      } else if (stored.kind != Kind::kState) {
        ThrowInvalid("the file is damaged: it lacks the tensor ",
                     Quote(stored.name));
      }
    }
    if (count != 0)
      ThrowInvalid("the file is damaged: its graphs do not list ", count,
                   " of its tensors");
    return offsets;
  }

  GraphFile Measure(Span<StoredTensor> tensors) const {
    GraphFile file;
    for (const StoredTensor& stored : tensors) {
      (stored.kind == Kind::kConstant ? file.constant_bytes
       : stored.kind == Kind::kPlain  ? file.plain_bytes
                                      : file.state_bytes) +=
          LayoutInFile(stored).footprint().bytes();
    }
    // The system would overcommit the memory, and kill the process that fills
    // it.
    const std::size_t needed =
        file.constant_bytes + file.plain_bytes + file.state_bytes;
    const std::size_t installed = sysconf(_SC_PHYS_PAGES) * getpagesize();
    if (!IsGpu(device_) && needed > installed) {
      ThrowInvalid("its tensors need ", needed, " bytes, but this machine has ",
                   installed);
    }
    return file;
  }

  // The next bytes of the file, or without an offset zeros.
  std::byte* ReadPiece(std::optional<std::size_t> offset, std::size_t skipped,
                       std::size_t bytes) {
    piece_.resize(std::max(piece_.size(), bytes));
    if (offset) {
      file_.Read(*offset + skipped, piece_.data(), bytes);
      checksum_.Add(piece_.data(), bytes);
    } else {
      std::fill_n(piece_.data(), bytes, std::byte{0});
    }
    return piece_.data();
  }

  std::shared_ptr<Storage> ReadPacked(std::shared_ptr<PackedStorage> packed,
                                      std::optional<std::size_t> offset) {
    const Tensor layout = StoredLayout(packed->layout(), packed->format());
    const std::size_t row_bytes = layout.size(1) * layout.element_size();
    ForEachPiece(layout.size(0), row_bytes, packed->group_size(),
                 [&](std::size_t first, std::size_t count) {
                   const Tensor rows(
                       ReadPiece(offset, first * row_bytes, count * row_bytes),
                       {count, layout.size(1)}, layout.dtype());
                   packed->PackRows(rows, first);
                 });
    return packed;
  }

  std::shared_ptr<Storage> ReadTensor(const StoredTensor& stored,
                                      std::optional<std::size_t> offset) {
    if (stored.format != WeightFormat::kPlain)
      return ReadPacked(AllocateQuantized(stored.tensor, stored.format),
                        offset);
    const Packer packer = PackerFor(stored.tensor);
    if (stored.kind == Kind::kConstant && packer != nullptr)
      return ReadPacked(packer(stored.tensor), offset);
    const std::size_t bytes = stored.tensor.footprint().bytes();
    std::shared_ptr<Storage> storage = AllocateStorage(
        bytes, device_, nullptr,
        stored.kind == Kind::kConstant ? Storage::Kind::kConstant
        : stored.kind == Kind::kPlain  ? Storage::Kind::kReadOnly
                                       : Storage::Kind::kWritable);
    ForEachPiece(bytes, 1, 1, [&](std::size_t first, std::size_t count) {
      std::byte* to = static_cast<std::byte*>(storage->base()) + first;
      const std::byte* from = ReadPiece(offset, first, count);
      if (IsGpu(device_)) {
        rt::Gpu::Find()->Upload(to, from, count, nullptr);
      } else {
        std::copy_n(from, count, to);
      }
    });
    return storage;
  }

  const InputFile file_;
  const SafetensorsHeader header_;
  const Device device_;
  Checksum checksum_;
  std::vector<std::byte> piece_;
};

std::string NamesOf(Span<NamedGraph> graphs) {
  std::string names;
  for (const NamedGraph& graph : graphs)
    names += (names.empty() ? "" : ", ") + Quote(graph.name);
  return names;
}

}  // namespace
}  // namespace graph

void SaveGraphs(const Handle& handle, Span<NamedGraph> graphs,
                const std::string& path, const SaveOptions& options) {
  WithErrorContext(ToText("cannot save ", path).c_str(),
                   [&] { graph::Save(handle, graphs, path, options); });
}

void SaveGraph(const Handle& handle, const Graph& graph,
               const std::string& path, const SaveOptions& options) {
  const NamedGraph main{"main", graph};
  SaveGraphs(handle, {&main, 1}, path, options);
}

const Graph& GraphFile::Find(std::string_view name) const {
  const auto found = std::ranges::find(graphs, name, &NamedGraph::name);
  if (found == graphs.end()) {
    ThrowInvalid("the file has no graph ", graph::Quote(name), "; it has ",
                 graph::NamesOf(graphs));
  }
  return found->graph;
}

const Graph& GraphFile::Only() const {
  if (graphs.size() != 1) {
    ThrowInvalid("the file has the graphs ", graph::NamesOf(graphs),
                 "; load them all, and take each by its name");
  }
  return graphs[0].graph;
}

GraphFile LoadGraphs(const std::string& path, Device device) {
  return WithErrorContext(ToText("cannot load ", path).c_str(), [&] {
    RequireDevice(device);
    return graph::Loader(path, device).Load();
  });
}

Graph LoadGraph(const std::string& path, Device device) {
  return LoadGraphs(path, device).Only();
}

}  // namespace infini::ops
