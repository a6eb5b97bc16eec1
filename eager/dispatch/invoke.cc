// The one path of every operator call: check, then run or record.
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/libraries.h"
#include "eager/core/throw.h"
#include "eager/dispatch/cached_call.h"
#include "eager/dispatch/call_recorder.h"
#include "eager/dispatch/foreign.h"
#include "eager/dispatch/prepare.h"
#include "eager/dispatch/validate.h"
#include "eager/dispatch/verify_library.h"
#include "infini/ops/operator.h"

namespace infini::ops {
namespace {

void Check(const Call& call, Results results) {
  ValidateTensors(call);
  RequireDevice(call.device());
  if (!HasKernel(call.op(), call.device()))
    ThrowUnsupported("there is no kernel for it on ", call.device());
  call.op().check(call, results);
}

bool HasWorkspace(const Handle& handle, std::size_t bytes) {
  return handle.workspace() != nullptr &&
         handle.workspace_size_in_bytes() >= bytes &&
         reinterpret_cast<std::uintptr_t>(handle.workspace()) % kAlignment == 0;
}

void Run(const Handle& handle, const Call& call, const CachedCall* cached) {
  SmallVector<std::byte*, 32> pointers;
  pointers.extend(call.slot_count());
  for (const Use& use : call.uses()) {
    if (use.tensor->opaque())
      RequireNoPlaceholder(use.parameter->name, *use.tensor);
    pointers[use.slot] = PointerOf(*use.tensor);
  }
  const Device device = call.device();
  const DeviceScope scope(device);
  Kernel kernel(call.slot_count());
  const LibraryScope libraries(LibraryScope::AllowsLibraries());
  Prepare(call, kernel);
  if (libraries.used() != nullptr)
    VerifyIfFirstUse(handle, call, libraries.used());
  if (cached != nullptr) cached->Remember(kernel);

  std::shared_ptr<const Storage> workspace;
  if (kernel.workspace_bytes() > 0 &&
      !HasWorkspace(handle, kernel.workspace_bytes())) {
    workspace =
        AllocateStorage(kernel.workspace_bytes(), device, handle.stream());
  }
  pointers[kWorkspaceSlot] = static_cast<std::byte*>(
      workspace ? workspace->base() : handle.workspace());
  const bool is_foreign = call.op().foreign != nullptr;
  if (!IsGpu(device) && !is_foreign)
    return kernel.Launch({pointers.data(), nullptr});

  SmallVector<const Storage*, 16> storages;
  if (workspace) storages.push_back(workspace.get());
  for (const Use& use : call.uses()) {
    if (use.tensor->storage() != nullptr)
      storages.push_back(use.tensor->storage());
  }
  std::optional<StorageScope> known;
  if (is_foreign) known.emplace(storages);
  if (!IsGpu(device)) return kernel.Launch({pointers.data(), nullptr});

  rt::Gpu& gpu = *rt::Gpu::Find();
  gpu.NoteUse(storages, handle.stream());
  const Queue queue{handle.stream(), gpu.FaultOf(handle.stream())};
  kernel.Launch({pointers.data(), &queue});
}

void RunOrRecord(const Handle& handle, const Call& call,
                 const CachedCall* cached = nullptr) {
  if (const auto recorder = FindCallRecorder(handle)) {
    recorder->Record(call);
  } else {
    Run(handle, call, cached);
  }
}

// For a call that has passed its operator's check.
void Dispatch(const Handle& handle, const Config& config, const Call& call,
              const CachedCall* cached) {
  const std::size_t index = config.implementation_index();
  if (index == 0) return RunOrRecord(handle, call, cached);
  const Call other(ImplementationOf(call.op(), index, call.device().type()),
                   call.arguments());
  Check(other, Results());
  RunOrRecord(handle, other);
}

[[gnu::noinline]] void CheckThenDispatch(const Handle& handle,
                                         const Config& config,
                                         const Operator& op,
                                         Span<Argument> arguments,
                                         const CachedCall* cached) {
  InvalidateOnThrow(handle, [&] {
    WithErrorContext(op.name, [&] {
      const Call call(op, arguments);
      Check(call, Results());
      Dispatch(handle, config, call, cached);
    });
  });
}

// Runs a call that is trivial, or whose kernel is in the cache, with no
// check. For any other it calls `otherwise`, with what may remember the kernel.
template <typename Otherwise>
void RunDirectlyOr(const Handle& handle, const Config& config,
                   const Operator& op, Span<Argument> arguments,
                   const Otherwise& otherwise) {
  if (config.implementation_index() != 0 ||
      (handle.stream() != nullptr &&
       rt::FindRecorder(handle.stream()) != nullptr))
    return otherwise(nullptr);
  if (op.shortcut != nullptr && arguments.size() == op.parameters.size() &&
      op.shortcut(arguments))
    return;
  const CachedCall cached(op, arguments);
  if (!cached.TryLaunch()) otherwise(&cached);
}

}  // namespace

std::shared_ptr<CallRecorder> FindCallRecorder(const Handle& handle) {
  if (handle.stream() == nullptr) return nullptr;
  const auto any = rt::FindRecorder(handle.stream());
  auto ours = std::dynamic_pointer_cast<CallRecorder>(any);
  if (any && !ours)
    ThrowInvalid("this capture began before the operator library was loaded");
  return ours;
}

void Invoke(const Handle& handle, const Config& config, const Operator& op,
            Span<Argument> arguments) {
  RunDirectlyOr(handle, config, op, arguments, [&](const CachedCall* cached) {
    CheckThenDispatch(handle, config, op, arguments, cached);
  });
}

std::vector<ResultLayout> InferResults(const Operator& op,
                                       Span<Argument> arguments) {
  std::vector<ResultLayout> layouts;
  WithErrorContext(op.name,
                   [&] { Check(Call(op, arguments), Results(&layouts)); });
  return layouts;
}

std::vector<OwnedTensor> InvokeAllocating(const Handle& handle,
                                          const Config& config,
                                          const Operator& op,
                                          Span<Argument> arguments) {
  return InvalidateOnThrow(handle, [&] {
    const std::vector<ResultLayout> layouts = InferResults(op, arguments);
    const Device device = Call(op, arguments).device();
    SmallVector<Argument, 24> complete(arguments);
    std::vector<OwnedTensor> results;
    results.reserve(layouts.size());
    WithErrorContext(op.name, [&] {
      for (const ResultLayout& layout : layouts) {
        const Tensor& result = results.emplace_back(
            Empty(handle, layout.shape, layout.dtype, device));
        ValidateTensor(op.parameters[layout.parameter].name, result);
        complete[layout.parameter] = &result;
      }
    });
    // The check itself stated these results, so it need not run again.
    RunDirectlyOr(handle, config, op, complete, [&](const CachedCall* cached) {
      WithErrorContext(op.name, [&] {
        Dispatch(handle, config, Call(op, complete), cached);
      });
    });
    return results;
  });
}

}  // namespace infini::ops
