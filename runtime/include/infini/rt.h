// The InfiniRT interface: devices, data types, tensor views and the runtime.
#ifndef INFINI_RT_H_
#define INFINI_RT_H_

#include "infini/rt/cpu/runtime_.h"
#include "infini/rt/data_type.h"
#include "infini/rt/device.h"
#include "infini/rt/nvidia/runtime_.h"
#include "infini/rt/runtime.h"
#include "infini/rt/tensor_view.h"
#include "infini/rt/threads.h"

#endif  // INFINI_RT_H_
