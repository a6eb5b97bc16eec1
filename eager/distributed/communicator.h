// All that the library and its MPI plug-in know of each other. They are built
// together, so this is no public interface.
#ifndef EAGER_DISTRIBUTED_COMMUNICATOR_H_
#define EAGER_DISTRIBUTED_COMMUNICATOR_H_

#include "eager/ops/exchange.h"
#include "infini/ops/world.h"

namespace infini::ops {

// Failures throw std::runtime_error.
class Communicator {
 public:
  virtual World world() const = 0;
  // On host memory. Unless it gathers, `from` may be `to`.
  virtual void Run(const Exchange& exchange, const void* from, void* to) = 0;
  // Counts a collective that another engine runs, so that a rank that leaves
  // can tell whether others wait for it.
  virtual void NoteExchange() = 0;

 protected:
  ~Communicator() = default;
};

}  // namespace infini::ops

// Called once. The communicator lasts as long as the process.
extern "C" [[gnu::visibility("default")]] infini::ops::Communicator*
infiniOpsJoinMpi();

#endif  // EAGER_DISTRIBUTED_COMMUNICATOR_H_
