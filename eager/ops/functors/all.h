// Every functor that eager/ops/functor_list.h lists.
#ifndef EAGER_OPS_FUNCTORS_ALL_H_
#define EAGER_OPS_FUNCTORS_ALL_H_

#include "eager/ops/functors/activations.h"
#include "eager/ops/functors/arithmetic.h"
#include "eager/ops/functors/comparison.h"
#include "eager/ops/functors/elementary.h"
#include "eager/ops/functors/logic.h"

#endif  // EAGER_OPS_FUNCTORS_ALL_H_
