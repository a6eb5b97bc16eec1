// Operators of your own, which run eagerly and are recorded like any other.
//
//   const Operator& op = RegisterOperator({...});
//   const Argument arguments[] = {&x, &out};
//   Invoke(handle, {}, op, arguments);
#ifndef INFINI_OPS_CUSTOM_H_
#define INFINI_OPS_CUSTOM_H_

#include <functional>
#include <string>
#include <vector>

#include "infini/ops/error.h"
#include "infini/ops/operator.h"

namespace infini::ops {

struct CustomParameter {
  std::string name;
  ArgumentKind kind = ArgumentKind::kTensor;
  Role role = Role::kRead;  // Only a single tensor can be written.
  bool optional = false;
  // Row i of all that is written depends on no other row of this tensor, along
  // axis 0, nor on i. The operator is then batch-independent in it. Needs
  // `pure`.
  bool by_rows = false;
};

struct ShapeAndDtype {
  Tensor::Shape shape;
  DataType dtype;
};

// Both functions get an argument for each parameter, and are called on any
// thread, possibly concurrently.
struct CustomOperator {
  // Up to 128 ASCII letters, digits and any of `_.:-`.
  std::string name;
  std::vector<CustomParameter> parameters;  // Up to 32.

  // States each result, in order, from nothing but attributes, shapes and
  // dtypes. Rejects a call by throwing Error. It is also asked about sizes that
  // never run. May be empty if there are no results.
  std::function<std::vector<ShapeAndDtype>(Span<Argument> arguments)>
      shape_rule;

  // Writes each result whole, and no tensor that is only read. No tensor that
  // it writes overlaps another. What it throws reaches the caller. On a GPU,
  // earlier work on the handle's stream is done, and what it leaves unfinished
  // must be on that stream.
  std::function<void(const Handle& handle, Span<Argument> arguments)> function;

  // It has no effect but its declared writes, which depend only on its
  // arguments. Equal calls may then be merged.
  bool pure = false;
  // It takes any strides that are not negative. Otherwise all tensors are
  // row-major, and are copied where necessary.
  bool strided = false;
  // On a GPU it only launches kernels on the handle's stream. Nothing waits for
  // it, and it is part of a native graph: called when that is built, and not at
  // each replay.
  bool enqueues_only = false;
  // It may take the name of an earlier custom operator. Graphs that have
  // recorded that one keep it.
  bool replaces = false;
};

// The operator and its functions last as long as the process.
INFINI_OPS_API const Operator& RegisterOperator(CustomOperator definition);

}  // namespace infini::ops

#endif  // INFINI_OPS_CUSTOM_H_
