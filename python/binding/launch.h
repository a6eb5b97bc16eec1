// Launching a GraphExec or a Runner on a list of tensors.
#ifndef PYTHON_BINDING_LAUNCH_H_
#define PYTHON_BINDING_LAUNCH_H_

#include <functional>
#include <vector>

#include "python/binding/gil.h"
#include "python/binding/import.h"
#include "python/binding/tensor.h"

namespace infini::ops::python {

// Calls `work(handle, tensors)` without the interpreter lock.
template <typename Exec, typename Work>
auto WithArguments(const Exec& exec, const py::list& arguments,
                   py::handle stream, const Work& work) {
  std::vector<OwnedTensor> owners;
  for (py::handle argument : arguments) owners.push_back(ToTensor(argument));
  const std::vector<Tensor> views(owners.begin(), owners.end());
  const Handle handle = CurrentHandle(exec.device(), stream);
  const GilRelease unlocked;
  return work(handle, views);
}

template <auto kMethod, typename Exec>
py::list Call(Exec& exec, const py::list& arguments, py::handle stream) {
  const std::vector<OwnedTensor> results =
      WithArguments(exec, arguments, stream, std::bind_front(kMethod, &exec));
  py::list wrapped;
  for (const OwnedTensor& result : results) wrapped.append(Wrap(result));
  return wrapped;
}

template <typename Exec>
GraphProfile Profile(Exec& exec, const py::list& arguments, std::size_t runs,
                     py::handle stream) {
  return WithArguments(exec, arguments, stream,
                       [&](const Handle& handle, Span<Tensor> tensors) {
                         return exec.Profile(handle, tensors, runs);
                       });
}

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_LAUNCH_H_
