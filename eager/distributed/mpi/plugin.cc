// The MPI communicator. It is a library of its own, so that only a process that
// a launcher started needs MPI.
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "eager/distributed/communicator.h"
#include "eager/distributed/mpi/liveness_check.h"
#include "eager/distributed/mpi/require.h"

namespace infini::ops::mpi {
namespace {

using Kind = Exchange::Kind;

MPI_Datatype TypeOf(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32:
      return MPI_FLOAT;
    case DataType::kFloat64:
      return MPI_DOUBLE;
    case DataType::kInt32:
      return MPI_INT32_T;
    case DataType::kInt64:
      return MPI_INT64_T;
    default:
      return MPI_BYTE;
  }
}

MPI_Op ReductionOf(Kind kind) {
  switch (kind) {
    case Kind::kProduct:
      return MPI_PROD;
    case Kind::kMin:
      return MPI_MIN;
    case Kind::kMax:
      return MPI_MAX;
    default:
      return MPI_SUM;
  }
}

// Finalizing waits for every rank. So one that fails just exits, which makes
// the launcher end the job. A forked child is no rank.
void FinalizeAtExit() {
  static const pid_t kRank = getpid();
  on_exit(
      [](int status, void*) {
        int finalized = 0;
        MPI_Finalized(&finalized);
        if (status == 0 && getpid() == kRank && finalized == 0) MPI_Finalize();
      },
      nullptr);
}

// Leaves MPI to the program, if that has started it.
void Initialize() {
  int initialized = 0;
  Require(MPI_Initialized(&initialized));
  if (initialized != 0) return;
  int provided = 0;
  Require(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  FinalizeAtExit();
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    Initialize();
    // A copy, so that the program's own messages cannot meet ours.
    Require(MPI_Comm_dup(MPI_COMM_WORLD, &all_));
    Require(MPI_Comm_set_errhandler(all_, MPI_ERRORS_RETURN));
    Require(MPI_Comm_rank(all_, &world_.rank));
    Require(MPI_Comm_size(all_, &world_.size));
    world_.local_rank = liveness_.emplace(all_).local_rank();

    // MPI_Finalize begins by deleting the attributes of this communicator.
    const auto on_finalize = [](MPI_Comm, int, void* self, void*) {
      static_cast<MpiCommunicator*>(self)->liveness_.reset();
      return MPI_SUCCESS;
    };
    int key = 0;
    Require(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key,
                                   nullptr));
    Require(MPI_Comm_set_attr(MPI_COMM_SELF, key, this));
  }

  World world() const override { return world_; }

  void Run(const Exchange& exchange, const void* from, void* to) override {
    NoteExchange();
    // Only a guard against a mistake, and not worth a locked instruction.
    if (is_busy_.load(std::memory_order_relaxed)) {
      throw std::runtime_error(
          "two threads are in collective calls at once, so the ranks cannot "
          "agree on their order");
    }
    is_busy_.store(true, std::memory_order_relaxed);
    const int status = Carry(exchange, from, to);
    is_busy_.store(false, std::memory_order_relaxed);
    Require(status);
  }

  void NoteExchange() override {
    if (!liveness_) throw std::runtime_error("MPI has been finalized");
    liveness_->NoteExchange();
  }

 private:
  int Carry(const Exchange& exchange, const void* from, void* to) const {
    const auto count = static_cast<int>(exchange.count);
    if (exchange.reduces()) {
      return MPI_Allreduce(from == to ? MPI_IN_PLACE : from, to, count,
                           TypeOf(exchange.dtype), ReductionOf(exchange.kind),
                           all_);
    }
    if (exchange.kind == Kind::kGather)
      return MPI_Allgather(from, count, MPI_BYTE, to, count, MPI_BYTE, all_);
    if (world_.rank == exchange.root && from != to)
      std::memcpy(to, from, exchange.count);
    return MPI_Bcast(to, count, MPI_BYTE, exchange.root, all_);
  }

  MPI_Comm all_ = MPI_COMM_NULL;
  World world_;
  std::optional<LivenessCheck> liveness_;
  std::atomic<bool> is_busy_ = false;
};

}  // namespace
}  // namespace infini::ops::mpi

infini::ops::Communicator* infiniOpsJoinMpi() {
  return new infini::ops::mpi::MpiCommunicator;
}
