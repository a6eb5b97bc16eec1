#ifndef INFINIOP_HANDLE_H_
#define INFINIOP_HANDLE_H_

#include "infinicore.h"

typedef struct InfiniopHandle* infiniopHandle_t;

// A handle stands for the device that the thread chose last with
// infinirtSetDevice. Descriptors do not need it once they are made.
__INFINI_C __export infiniStatus_t
infiniopCreateHandle(infiniopHandle_t* handle);
__INFINI_C __export infiniStatus_t
infiniopDestroyHandle(infiniopHandle_t handle);

#endif  // INFINIOP_HANDLE_H_
