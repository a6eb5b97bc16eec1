// Finding operators by name, and their implementations by index.
#include "eager/refuse.h"
#include "infini/ops/operator.h"

namespace infini::ops {

const Operator* FindOperator(std::string_view name) {
  for (const Operator* op : Operators()) {
    if (op->name == name) return op;
  }
  return nullptr;
}

std::vector<std::size_t> ActiveImplementationIndices(const Operator& /*op*/,
                                                     Device::Type type) {
  if (DeviceCount(type) == 0) return {};
  return {0};
}

const Operator& ImplementationOf(const Operator& op, std::size_t index,
                                 Device::Type /*type*/) {
  if (index != 0) {
    RefuseUnsupported("there is no implementation ", index,
                      "; the only index is 0");
  }
  return op;
}

}  // namespace infini::ops
