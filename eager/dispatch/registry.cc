// The operators by name: the built-in ones, and those that users register.
#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "eager/core/throw.h"
#include "eager/dispatch/foreign.h"
#include "infini/ops/custom.h"
#include "infini/rt/fork.h"

namespace infini::ops {
namespace {

constexpr std::size_t kMaxNameLength = 128;
constexpr std::size_t kMaxParameters = 8 * sizeof(Form);

// Names go into messages, DOT graphs and files, so they must need no escaping.
void RequirePlainName(const char* whose, std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           (c >= '0' && c <= '9') ||
           std::string_view("_.:-").find(c) != std::string_view::npos;
  };
  if (name.empty() || name.size() > kMaxNameLength ||
      !std::ranges::all_of(name, is_plain)) {
    ThrowInvalid("the name of ", whose, " must be 1 to ", kMaxNameLength,
                 " ASCII letters, digits or any of _.:-");
  }
}

bool HoldsTensors(const CustomParameter& parameter) {
  return parameter.kind == ArgumentKind::kTensor ||
         parameter.kind == ArgumentKind::kTensors;
}

void Validate(const CustomParameter& parameter, bool pure) {
  const std::string& name = parameter.name;
  RequirePlainName("a parameter", name);
  if (name == "stream" || name == "implementation_index")
    ThrowInvalid("every operator takes ", name, " already");
  if (parameter.kind <= ArgumentKind::kAbsent ||
      parameter.kind > ArgumentKind::kDataType)
    ThrowInvalid(name, " has no valid kind");
  if (parameter.role != Role::kRead &&
      (!Writes(parameter.role) || parameter.kind != ArgumentKind::kTensor))
    ThrowInvalid(name, " must be read, or be a single tensor that is written");
  if (parameter.role == Role::kResult && parameter.optional)
    ThrowInvalid(name, " is a result, so it cannot be optional");
  if (parameter.by_rows && (!HoldsTensors(parameter) || !Reads(parameter.role)))
    ThrowInvalid("by_rows names ", name, ", which is not an input tensor");
  if (parameter.by_rows && !pure) {
    ThrowInvalid("by_rows names ", name, ", but needs a pure operator, ",
                 "since batches are padded and may run again");
  }
}

void Validate(const CustomOperator& definition) {
  const std::vector<CustomParameter>& parameters = definition.parameters;
  if (parameters.size() > kMaxParameters) {
    ThrowUnsupported("it has ", parameters.size(), " parameters; the limit is ",
                     kMaxParameters);
  }
  std::set<std::string_view> names;
  for (const CustomParameter& parameter : parameters) {
    Validate(parameter, definition.pure);
    if (!names.insert(parameter.name).second)
      ThrowInvalid("two parameters are named ", parameter.name);
  }
  if (std::ranges::none_of(parameters, HoldsTensors))
    ThrowInvalid("it needs a tensor, which says where it runs");
  if (std::ranges::count(parameters, ArgumentKind::kTensors,
                         &CustomParameter::kind) > 1)
    ThrowUnsupported("only one parameter can be a list of tensors");
  if (!definition.function) ThrowInvalid("it has no function");
  if (!definition.shape_rule &&
      std::ranges::count(parameters, Role::kResult, &CustomParameter::role) > 0)
    ThrowInvalid("it has a result, but no shape rule");
}

Parameter ToParameter(const CustomParameter& custom) {
  Parameter parameter{
      .name = custom.name.c_str(),
      .accepts = Bit(custom.kind),
      .role = custom.role,
      .mixed_axes = custom.by_rows ? kAllButFirstAxis : Parameter::kAllAxes};
  if (custom.optional || custom.role == Role::kResult) {
    parameter.accepts |= Bit(ArgumentKind::kAbsent);
    parameter.default_value.emplace();
  }
  return parameter;
}

class CustomKernel final : public ForeignKernel {
 public:
  CustomKernel(CustomOperator definition, std::size_t index)
      : ForeignKernel(
            {definition.pure, definition.strided, definition.enqueues_only}),
        definition_(std::move(definition)) {
    for (const CustomParameter& parameter : definition_.parameters) {
      if (parameter.role == Role::kResult)
        results_.push_back(parameters_.size());
      parameters_.push_back(ToParameter(parameter));
    }
    op_ = {.name = definition_.name.c_str(),
           .index = index,
           .doc = "A custom operator.",
           .parameters = parameters_,
           .check =
               [](const Call& call, Results& results) {
                 call.op().foreign->Check(call, results);
               },
           .foreign = this};
  }

  const Operator& op() const { return op_; }

  void Check(const Call& call, Results& results) const override {
    if (!definition_.shape_rule) return;
    const std::vector<ShapeAndDtype> stated =
        definition_.shape_rule(call.arguments());
    if (stated.size() != results_.size()) {
      ThrowInvalid("its shape rule states ", stated.size(),
                   " results, but it has ", results_.size());
    }
    for (std::size_t i = 0; i < stated.size(); ++i)
      results.Require(call.operand(results_[i]), stated[i].shape,
                      stated[i].dtype);
  }

  void Run(const Handle& handle, Span<Argument> arguments) const override {
    definition_.function(handle, arguments);
  }

 private:
  const CustomOperator definition_;
  std::vector<Parameter> parameters_;
  std::vector<std::size_t> results_;
  Operator op_{};
};

class Registry {
 public:
  // Never destroyed: graphs point to operators, and may outlive main.
  static Registry& Instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  const Operator* Find(std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : nullptr;
  }

  // Moves from `definition` only if it succeeds.
  const Operator& Add(CustomOperator& definition) {
    const std::lock_guard lock(mutex_);
    if (const auto taken = by_name_.find(definition.name);
        taken != by_name_.end()) {
      if (taken->second->foreign == nullptr)
        ThrowInvalid("a built-in operator has that name");
      if (!definition.replaces) {
        ThrowInvalid("a custom operator has that name already; ",
                     "choose another, or ask to replace it");
      }
    }
    const std::size_t index = Operators().size() + kernels_.size();
    const Operator& op =
        kernels_.emplace_back(std::move(definition), index).op();
    by_name_[op.name] = &op;
    return op;
  }

 private:
  Registry() {
    for (const Operator* op : Operators()) by_name_[op->name] = op;
  }

  rt::ForkSafeMutex mutex_;
  std::unordered_map<std::string_view, const Operator*> by_name_;
  std::deque<CustomKernel> kernels_;
};

}  // namespace

const Operator* FindOperator(std::string_view name) {
  return Registry::Instance().Find(name);
}

const Operator& RegisterOperator(CustomOperator definition) {
  RequirePlainName("an operator", definition.name);
  const std::string context = "cannot register " + definition.name;
  return WithErrorContext(context.c_str(), [&]() -> const Operator& {
    Validate(definition);
    return Registry::Instance().Add(definition);
  });
}

}  // namespace infini::ops
