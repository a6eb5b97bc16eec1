// Chooses the device for <infiniop.h>, from C11 or C++17. The choice belongs to
// the calling thread, and is separate from set_runtime_device_type's.
#ifndef INFINIRT_H_
#define INFINIRT_H_

#include "infinicore.h"

// Optional: each back end starts when it is first used.
__INFINI_C __export infiniStatus_t infinirtInit(void);

// The count is 0 for a back end that is not built, or has no hardware here.
__INFINI_C __export infiniStatus_t infinirtGetDeviceCount(infiniDevice_t device,
                                                          int* count);

// The CPU accepts any id. A failure leaves the choice as it was.
__INFINI_C __export infiniStatus_t infinirtSetDevice(infiniDevice_t device,
                                                     int device_id);

// CPU 0 until the thread sets another. One of the pointers may be NULL.
__INFINI_C __export infiniStatus_t infinirtGetDevice(infiniDevice_t* device,
                                                     int* device_id);

#endif  // INFINIRT_H_
