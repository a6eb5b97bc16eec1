#include "eager/gpu/dnn/dnn.h"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <variant>

#include "eager/core/allocation.h"
#include "eager/core/libraries.h"
#include "eager/core/library_counts.h"
#include "eager/gpu/dnn/plan.h"
#include "infini/rt/gpu_compiler.h"
#include "runtime/gpu/kernel_sink.h"
#include "runtime/gpu/lifetimes.h"
#include "runtime/gpu/vendor.h"

namespace infini::ops::gpu {
namespace {

// Earlier ones mask with a finite number, or lack pages for packed sequences.
constexpr std::size_t kMinVersion = 91900;
constexpr std::size_t kWorkspaceAlignment = 256;

std::uintptr_t AddressOf(const std::byte* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace

// A plan, or why there is none.
struct DnnCall::Entry : std::enable_shared_from_this<Entry> {
  std::optional<dnn::Plan> plan;
  std::string refusal;
  cudnnHandle_t handle = nullptr;
};

// Holds every plan that is in use, so that a graph never drops the last
// reference, and the idle ones that were asked for most recently.
class DnnCall::Cache {
 public:
  // Never destroyed: the vendor's runtime may be gone by then.
  static Cache& Instance() {
    static auto* const instance = new Cache;
    return *instance;
  }

  std::shared_ptr<const Entry> Find(const DnnProblem& problem, int choice) {
    Key key(rt::gpu::CurrentDevice(), choice, problem);
    const std::lock_guard lock(mutex_);
    auto found = slots_.find(key);
    if (found != slots_.end()) {
      ++dnn_plan_counts.hits;
    } else {
      ++dnn_plan_counts.misses;
      auto entry = Build(problem, choice);
      EvictIdle();
      found = slots_.emplace(std::move(key), Slot{std::move(entry)}).first;
    }
    found->second.last_use = ++uses_;
    return found->second.entry;
  }

  void Execute(const Entry& entry, const dnn::Descriptor& pointers,
               void* stream) {
    const std::lock_guard lock(mutex_);
    // The library may make streams or load a kernel at their first use.
    const rt::gpu::OutsideCapture scope;
    dnn::Require(
        dnn::Library().set_stream(entry.handle, rt::gpu::Native(stream)));
    dnn::Require(dnn::Library().execute(entry.handle, entry.plan->raw(),
                                        pointers.raw()));
  }

 private:
  using Key = std::tuple<int, int, DnnProblem>;
  struct Slot {
    std::shared_ptr<const Entry> entry;
    std::size_t last_use = 0;
  };
  using Slots = std::map<Key, Slot>;

  std::shared_ptr<const Entry> Build(const DnnProblem& problem, int choice) {
    const rt::gpu::OutsideCapture scope;
    // cuDNN compiles attention with NVRTC, which finds its own parts more
    // surely if we have loaded it.
    if (std::holds_alternative<DnnAttention>(problem))
      static_cast<void>(rt::GpuCompiler::Find()->IsAvailable());
    auto entry = std::make_shared<Entry>();
    try {
      cudnnHandle_t& handle = handles_[rt::gpu::CurrentDevice()];
      if (handle == nullptr) {
        dnn::Require(dnn::Library().create_handle(&entry->handle));
        handle = entry->handle;
      }
      entry->handle = handle;
      entry->plan.emplace(problem, choice, handle);
    } catch (const dnn::Error& error) {
      entry->refusal = error.what();
    }
    return entry;
  }

  // Makes room for one more.
  void EvictIdle() {
    std::map<std::size_t, Slots::iterator> idle;  // By last use.
    for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
      if (slot->second.entry.use_count() == 1)
        idle.emplace(slot->second.last_use, slot);
    }
    for (; idle.size() >= kMaxIdleDnnPlans; idle.erase(idle.begin())) {
      ++dnn_plan_counts.evictions;
      rt::gpu::Retire(slots_.extract(idle.begin()->second).mapped().entry);
    }
  }

  // Also for the handles, which take one thread at a time.
  std::mutex mutex_;
  std::map<int, cudnnHandle_t> handles_;
  Slots slots_;
  std::size_t uses_ = 0;
};

bool DnnCall::IsWanted() { return LibraryScope::AllowsLibraries(); }

std::optional<DnnCall> DnnCall::Prepare(const DnnProblem& problem, int choice,
                                        Device device, Kernel& kernel) {
  const auto version = dnn::Library().version;
  if (version == nullptr || version() < kMinVersion) {
    NoteDnnFallback(version == nullptr ? "libcudnn.so.9 was not found"
                                       : "it is older than 9.19");
    return std::nullopt;
  }
  const auto entry = Cache::Instance().Find(problem, choice);
  if (!entry->plan) {
    NoteDnnFallback(entry->refusal);
    return std::nullopt;
  }
  LibraryScope::NoteUseOf("cuDNN");
  DnnCall call;
  call.entry_ = kernel.Keep(entry);
  const std::size_t bytes =
      entry->plan->workspace_bytes() + kWorkspaceAlignment;
  call.workspace_ =
      Operand(kernel.Scratch(Shape{bytes}, DataType::kUInt8, device)).address();
  return call;
}

bool DnnCall::TryEnqueue(Frame frame) const {
  rt::gpu::MayCallLibrary();
  void* const stream = frame.queue->stream;
  std::byte* pointers[DnnAttention::kArguments] = {};
  for (const std::int64_t id : entry_->plan->arguments()) {
    pointers[id] = arguments_[id].At(frame);
    if (AddressOf(pointers[id]) % kDnnAlignment == 0) continue;
    NoteDnnFallback("a tensor is not aligned to 16 bytes");
    return false;
  }
  // The plan owns the code of its kernels.
  if (const auto capture = rt::gpu::CaptureOn(stream); capture.is_valid)
    rt::gpu::Require(
        rt::gpu::KeepWith(capture.graph, entry_->shared_from_this()));
  auto* const workspace = static_cast<std::byte*>(
      OffsetAsData(AlignUp(AddressOf(frame[workspace_]), kWorkspaceAlignment)));
  Cache::Instance().Execute(*entry_, entry_->plan->Bind(pointers, workspace),
                            stream);
  return true;
}

}  // namespace infini::ops::gpu
