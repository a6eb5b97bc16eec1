#ifndef EAGER_OPS_CHECKS_ELEMENTWISE_H_
#define EAGER_OPS_CHECKS_ELEMENTWISE_H_

#include "eager/ops/checks/common.h"
#include "eager/ops/elementwise.h"

namespace infini::ops {

inline constexpr DataTypeSet kAll = {~0U, "anything"};
inline constexpr DataTypeSet kIntegers = {kNumbers.bits & ~kFloats.bits,
                                          "an integer"};
inline constexpr DataTypeSet kBits = {~kFloats.bits, "an integer or bool"};

// The check of an operator that is declared with `@elementwise`.
void CheckPlainMap(const PlainMap& args, Functor functor,
                   const DataTypeSet& takes, Gives gives, Results& results);

}  // namespace infini::ops

#endif  // EAGER_OPS_CHECKS_ELEMENTWISE_H_
