#ifndef EAGER_DISTRIBUTED_WORLD_H_
#define EAGER_DISTRIBUTED_WORLD_H_

#include "eager/distributed/communicator.h"

namespace infini::ops {

// Null if this process is alone. Joins the others as GetWorld does.
Communicator* FindCommunicator();

// A collective call: whether `holds` is true on any rank.
bool HoldsOnAnyRank(bool holds);

}  // namespace infini::ops

#endif  // EAGER_DISTRIBUTED_WORLD_H_
