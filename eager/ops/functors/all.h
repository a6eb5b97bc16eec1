// Every functor that eager/functors.h lists.
#ifndef EAGER_FUNCTOR_ALL_H_
#define EAGER_FUNCTOR_ALL_H_

#include "eager/functor/activations.h"
#include "eager/functor/arithmetic.h"
#include "eager/functor/division.h"
#include "eager/functor/elementary.h"
#include "eager/functor/logic.h"

#endif  // EAGER_FUNCTOR_ALL_H_
