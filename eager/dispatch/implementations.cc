// Implementations by index: 0 is our own, and 8 the PyTorch plug-in's.
#include <dlfcn.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "eager/dispatch/foreign.h"
#include "eager/dispatch/torch/plugin.h"

namespace infini::ops {
namespace {

constexpr std::size_t kTorchIndex = 8;

// A built-in operator on a foreign kernel. It has none of the traits that would
// let a pass put one of our kernels in its place.
class Override {
 public:
  Override(const Operator& op, const ForeignKernel* kernel)
      : kernel_(kernel),
        parameters_(op.parameters.begin(), op.parameters.end()),
        op_{.name = op.name,
            .index = op.index,
            .doc = op.doc,
            .parameters = parameters_,
            .forms = op.forms,
            .check = &Check,
            .foreign = kernel,
            .implementation_index = kTorchIndex} {
    for (Parameter& parameter : parameters_)
      parameter.in_place = parameter.reads_packed = false;
  }

  // Null without a kernel.
  const Operator* op() const { return kernel_ ? &op_ : nullptr; }

 private:
  static void Check(const Call& call, Results& results) {
    const Operator& ours = *Operators()[call.op().index];
    ours.check(Call(ours, call.arguments()), results);
    if (call.device() != Device())
      ThrowUnsupported("the PyTorch plug-in serves only the CPU");
    call.op().foreign->Check(call, results);
  }

  std::unique_ptr<const ForeignKernel> kernel_;
  std::vector<Parameter> parameters_;
  Operator op_;
};

class TorchPlugin {
 public:
  // Loads it when first asked. Never destroyed: graphs point into it.
  static const TorchPlugin& Instance() {
    static const auto* const plugin = new TorchPlugin;
    return *plugin;
  }

  // Why it is not loaded, or else empty.
  const std::string& absence() const { return absence_; }

  const Operator* OverrideOf(const Operator& op) const {
    return op.index < overrides_.size() ? overrides_[op.index].op() : nullptr;
  }

 private:
  TorchPlugin() {
    // The loader's search includes this library's own folder.
    void* library = dlopen("libinfiniops_torch.so", RTLD_NOW);
    void* entry = library ? dlsym(library, "infiniOpsNewTorchKernel") : nullptr;
    if (entry == nullptr) {
      absence_ = dlerror();
      return;
    }
    const auto new_kernel =
        reinterpret_cast<decltype(&infiniOpsNewTorchKernel)>(entry);
    for (const Operator* op : Operators())
      overrides_.emplace_back(*op, new_kernel(*op));
  }

  std::string absence_;
  std::deque<Override> overrides_;
};

bool IsCustom(const Operator& op) { return op.index >= Operators().size(); }

}  // namespace

std::vector<std::size_t> ActiveImplementationIndices(const Operator& op,
                                                     Device::Type type) {
  if (DeviceCount(type) == 0 || !HasKernel(op, type)) return {};
  if (type == Device::Type::kCpu && !IsCustom(op) &&
      TorchPlugin::Instance().OverrideOf(op) != nullptr)
    return {0, kTorchIndex};
  return {0};
}

const Operator& ImplementationOf(const Operator& op, std::size_t index,
                                 Device::Type type) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-*): operators are never freed.
  if (index == 0) return op;
  const std::string lacks = ToText("there is no implementation ", index);
  if (IsCustom(op)) ThrowUnsupported(lacks, "; a custom operator has only 0");
  if (index != kTorchIndex) {
    ThrowUnsupported(lacks, "; 0 is the library's own, and ", kTorchIndex,
                     " the PyTorch plug-in's");
  }
  if (type != Device::Type::kCpu)
    ThrowUnsupported(lacks, ": the PyTorch plug-in serves only the CPU");
  const TorchPlugin& plugin = TorchPlugin::Instance();
  if (!plugin.absence().empty()) {
    ThrowUnsupported(lacks, ": build the PyTorch plug-in with WITH_TORCH=ON (",
                     plugin.absence(), ")");
  }
  const Operator* replacement = plugin.OverrideOf(op);
  if (replacement == nullptr)
    ThrowUnsupported(lacks, ": ATen has no operator with its parameters");
  return *replacement;
}

}  // namespace infini::ops
