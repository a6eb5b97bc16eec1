#include "eager/distributed/world.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "eager/core/throw.h"

namespace infini::ops {
namespace {

// How many processes the launcher started: 1 without one, and 0 if it is silent
// about that.
int LaunchedCount() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* count = std::getenv(name)) return std::stoi(count);
  }
  if (std::getenv("PMIX_RANK") == nullptr) return 1;
  const char* count = std::getenv("SLURM_STEP_NUM_TASKS");
  return count != nullptr ? std::stoi(count) : 0;
}

Communicator* Join() {
  // The loader's search includes this library's own folder.
  void* library = dlopen("libinfiniops_mpi.so", RTLD_NOW);
  void* entry = library ? dlsym(library, "infiniOpsJoinMpi") : nullptr;
  if (entry == nullptr) {
    ThrowUnsupported(
        "this process is one of several, but this build has no MPI; its option "
        "is WITH_MPI (",
        dlerror(), ")");
  }
  return reinterpret_cast<decltype(&infiniOpsJoinMpi)>(entry)();
}

}  // namespace

Communicator* FindCommunicator() {
  static const int kLaunched = LaunchedCount();
  if (kLaunched == 1) return nullptr;
  static Communicator* const communicator = Join();
  const int size = communicator->world().size;
  // Under another MPI's launcher, each process would think itself alone.
  if (kLaunched != 0 && size != kLaunched) {
    ThrowInvalid("the launcher started ", kLaunched,
                 " processes, but MPI sees ", size,
                 "; use the mpirun of the MPI that this build has");
  }
  return size > 1 ? communicator : nullptr;
}

World GetWorld() {
  const Communicator* communicator = FindCommunicator();
  return communicator != nullptr ? communicator->world() : World();
}

bool HoldsOnAnyRank(bool holds) {
  std::int32_t any = holds;
  if (Communicator* communicator = FindCommunicator())
    communicator->Run({Exchange::Kind::kMax, DataType::kInt32, 1}, &any, &any);
  return any != 0;
}

}  // namespace infini::ops
