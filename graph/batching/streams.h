#ifndef GRAPH_BATCHING_STREAMS_H_
#define GRAPH_BATCHING_STREAMS_H_

#include "infini/ops/types.h"

namespace infini::ops::batching {

// On a GPU, a stream that lasts as long as the calling thread and that no other
// uses, so that a batch sees only its own faults.
Handle PrivateHandle(Device device);

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_STREAMS_H_
