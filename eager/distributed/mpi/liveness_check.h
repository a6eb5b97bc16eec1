#ifndef EAGER_DISTRIBUTED_MPI_LIVENESS_CHECK_H_
#define EAGER_DISTRIBUTED_MPI_LIVENESS_CHECK_H_

#include <mpi.h>

#include <atomic>
#include <cstdint>
#include <vector>

namespace infini::ops::mpi {

// A rank that ends normally while others wait for it in a collective would hang
// the job. So the ranks of a machine count their collectives in shared memory.
class LivenessCheck {
 public:
  explicit LivenessCheck(MPI_Comm all);
  LivenessCheck(const LivenessCheck&) = delete;
  LivenessCheck& operator=(const LivenessCheck&) = delete;
  // Waits until the others leave too. Aborts the job if one goes on instead.
  ~LivenessCheck();

  int local_rank() const { return local_rank_; }

  void NoteExchange() {
    std::atomic<std::uint64_t>& begun = entries_[local_rank_]->exchanges_begun;
    begun.store(begun.load(std::memory_order_relaxed) + 1,
                std::memory_order_relaxed);
  }

 private:
  struct Entry {
    std::atomic<std::uint64_t> exchanges_begun = 0;
    std::atomic<bool> has_left = false;
  };

  void Abandon() const;

  MPI_Comm all_;
  MPI_Comm neighbours_ = MPI_COMM_NULL;
  MPI_Win window_ = MPI_WIN_NULL;
  int local_rank_ = 0;
  std::vector<Entry*> entries_;
};

}  // namespace infini::ops::mpi

#endif  // EAGER_DISTRIBUTED_MPI_LIVENESS_CHECK_H_
