#include "eager/cpu/shortcut.h"

#include <cstddef>
#include <cstdint>

#include "eager/cpu/simd/elementwise.h"
#include "eager/ops/elementwise.h"

namespace infini::ops::cpu {
namespace {

// Even the costliest functor finishes this many before a worker could start.
constexpr std::size_t kMaxElements = 8192;

// Null unless the argument is an ordinary row-major array in host memory.
const Tensor* AsArray(const Argument& argument) {
  const auto* held = std::get_if<const Tensor*>(&argument);
  if (held == nullptr || *held == nullptr) return nullptr;
  const Tensor& tensor = **held;
  const bool is_array = tensor.footprint().dense &&
                        !tensor.footprint().overflows &&
                        tensor.device() == Device() && !tensor.opaque() &&
                        tensor.data() != nullptr &&
                        (tensor.address() & (tensor.element_size() - 1)) == 0;
  return is_array ? &tensor : nullptr;
}

// Whether `input` is laid out as `out`, and is either `out` itself or disjoint.
bool Suits(const Tensor* input, const Tensor& out) {
  if (input == nullptr || input->dtype() != out.dtype() ||
      input->shape() != out.shape())
    return false;
  const std::uintptr_t distance = input->address() - out.address();
  const std::size_t bytes = out.footprint().bytes();
  return distance == 0 || (distance >= bytes && -distance >= bytes);
}

}  // namespace

[[gnu::flatten]] bool TryShortcut(Functor functor, const Argument& a,
                                  const Argument& b, const Argument& out) {
  const Tensor* result = AsArray(out);
  if (result == nullptr || result->numel() > kMaxElements ||
      result->ndim() > kMaxRank ||
      (result->storage() != nullptr && !result->storage()->writable())) {
    return false;
  }
  const Tensor* first = AsArray(a);
  const Tensor* second = AsArray(b);
  if (!Suits(first, *result) || !Suits(second, *result)) return false;
  if (result->dtype() == DataType::kBool ||
      IsIntegerDivision(functor, result->dtype()))
    return false;
  // There is none for a dtype that the operator rejects, converts or promotes.
  const MapRoutine routine = FindMapRoutine(functor, result->dtype());
  if (routine == nullptr) return false;
  routine(const_cast<void*>(result->data()), first->data(), second->data(),
          nullptr, result->numel());
  return true;
}

}  // namespace infini::ops::cpu
