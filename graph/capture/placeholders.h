// The storages by which a recorder knows the tensors that it handed out.
#ifndef GRAPH_CAPTURE_PLACEHOLDERS_H_
#define GRAPH_CAPTURE_PLACEHOLDERS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "graph/ir/view.h"

namespace infini::ops::graph {

class Recorder;

// Of a temporary or a parameter.
struct Placeholder final : Storage {
  Placeholder(std::size_t bytes, std::weak_ptr<Recorder> recorder,
              BufferId buffer)
      : Storage(Kind::kPlaceholder, nullptr, bytes),
        recorder(std::move(recorder)),
        buffer(buffer) {}

  std::weak_ptr<Recorder> recorder;
  BufferId buffer;
  mutable std::shared_ptr<Storage> kept;  // Set once, by Keep.
};

// Of a recorded view. Two views can be equal at one size and not at another, so
// a layout would not tell which one a call uses.
struct Derived final : Storage {
  using Storage::Storage;

  std::weak_ptr<Recorder> recorder;
  std::size_t derivation = 0;
  BufferId buffer = 0;
  std::uintptr_t buffer_address = 0;
  std::shared_ptr<const Storage> root;  // What the view would have otherwise.
};

inline const Placeholder* PlaceholderOf(const Tensor& tensor) {
  return dynamic_cast<const Placeholder*>(tensor.storage());
}

inline const Derived* DerivedOf(const Tensor& tensor) {
  return dynamic_cast<const Derived*>(tensor.storage());
}

inline Tensor WithStorage(const Tensor& tensor, const Storage* storage) {
  return View(0, 0, tensor).At(tensor.address(), storage);
}

// The same view, as if it had not been recorded.
inline Tensor Underlying(const Tensor& tensor) {
  const Derived* derived = DerivedOf(tensor);
  return derived != nullptr ? WithStorage(tensor, derived->root.get()) : tensor;
}

}  // namespace infini::ops::graph

#endif  // GRAPH_CAPTURE_PLACEHOLDERS_H_
