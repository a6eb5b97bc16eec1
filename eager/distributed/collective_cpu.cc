#include "eager/ops/collective.h"

#include "eager/distributed/world.h"

namespace infini::ops::cpu {
namespace {

void PrepareExchange(const Exchange& exchange, Address from, Address to,
                     Kernel& kernel) {
  kernel.Add([=, communicator = FindCommunicator()](Frame frame) {
    communicator->Run(exchange, frame[from], frame[to]);
  });
}

}  // namespace

void Prepare(const CollectiveProblem& collective, Kernel& kernel) {
  collective.Prepare({&Prepare, &PrepareExchange}, kernel);
}

}  // namespace infini::ops::cpu
