#include "eager/dispatch/verify_library.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "eager/core/libraries.h"
#include "eager/core/throw.h"
#include "infini/functional_ops.h"
#include "infini/rt/fork.h"
#include "infini/rt/gpu.h"

namespace infini::ops {
namespace {

// Past this many, the calls are forgotten, and verified again.
constexpr std::size_t kMaxVerified = 4096;

std::string Describe(const Call& call) {
  std::string text = call.op().name;
  for (const Use& use : call.uses()) {
    text +=
        ToText(", ", use.parameter->name, " ", use.tensor->dtype(),
               use.tensor->shape(), " with strides ", use.tensor->strides());
  }
  for (const Argument& argument : call.arguments()) {
    if (const auto* flag = std::get_if<bool>(&argument))
      text += *flag ? ", true" : ", false";
    if (const auto* list = std::get_if<Span<std::int64_t>>(&argument))
      text += ToText(", ", *list);
  }
  return text;
}

bool IsFirstUse(const std::string& description) {
  static auto* const mutex = new rt::ForkSafeMutex;
  static auto* const verified = new std::set<std::string>;
  const std::lock_guard lock(*mutex);
  if (verified->size() == kMaxVerified) verified->clear();
  return verified->insert(description).second;
}

// A copy with the same strides, on which the library takes the same path.
OwnedTensor CopyLike(const Handle& handle, const Tensor& tensor) {
  const auto size = static_cast<std::ptrdiff_t>(tensor.element_size());
  const OwnedTensor span = Empty(handle, {tensor.footprint().bytes() / size},
                                 tensor.dtype(), tensor.device());
  OwnedTensor copy(span.Restride(tensor.shape(), tensor.strides(),
                                 -tensor.footprint().begin / size));
  functional::Copy(handle, {}, tensor, false, copy);
  return copy;
}

// What the call would write, tensor by tensor, as float64 on the host.
std::vector<OwnedTensor> RunOnCopies(const Handle& handle, const Call& call,
                                     bool with_libraries) {
  std::deque<OwnedTensor> copies;
  std::vector<Argument> arguments(call.arguments().begin(),
                                  call.arguments().end());
  for (const Use& use : call.uses()) {
    if (use.writes())
      arguments[use.parameter - call.op().parameters.data()] =
          &copies.emplace_back(CopyLike(handle, *use.tensor));
  }
  const LibraryScope scope(with_libraries);
  Invoke(handle, {}, call.op(), arguments);
  std::vector<OwnedTensor> results;
  for (const OwnedTensor& copy : copies) {
    const OwnedTensor on_host = Snapshot(handle, copy, Device());
    functional::Cast({}, {}, on_host,
                     results.emplace_back(Allocate(Tensor::Shape(copy.shape()),
                                                   DataType::kFloat64)));
  }
  return results;
}

// Of the largest result: far above rounding, and far below a wrong layout.
double ToleranceOf(const Call& call) {
  const bool is_narrow = std::ranges::any_of(call.uses(), [](const Use& use) {
    return use.writes() && use.tensor->element_size() == 2;
  });
  return is_narrow ? 0x1p-5 : 0x1p-12;
}

void RequireClose(const Tensor& theirs, const Tensor& ours, double tolerance,
                  const std::string& what) {
  const Span<double> found(static_cast<const double*>(theirs.data()),
                           theirs.numel());
  const Span<double> expected(static_cast<const double*>(ours.data()),
                              ours.numel());
  double largest = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected[i] ||
        (std::isnan(found[i]) && std::isnan(expected[i])) ||
        std::abs(found[i] - expected[i]) <= tolerance * largest)
      continue;
    throw std::runtime_error(ToText(what, ": element ", i, " is ", found[i],
                                    ", where ours is ", expected[i]));
  }
}

}  // namespace

void VerifyIfFirstUse(const Handle& handle, const Call& call,
                      const char* library) {
  // Nothing can be read back while someone else captures the stream.
  if (std::getenv("INFINI_VERIFY_LIBRARIES") == nullptr ||
      rt::Gpu::Find()->NoteUse({}, handle.stream()))
    return;
  const std::string description = Describe(call);
  if (!IsFirstUse(description)) return;
  const std::vector<OwnedTensor> theirs = RunOnCopies(handle, call, true);
  const std::vector<OwnedTensor> ours = RunOnCopies(handle, call, false);
  for (std::size_t i = 0; i < ours.size(); ++i)
    RequireClose(theirs[i], ours[i], ToleranceOf(call),
                 ToText(library, " differs from our kernel in ", description));
}

}  // namespace infini::ops
