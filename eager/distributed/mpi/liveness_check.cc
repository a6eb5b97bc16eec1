#include "eager/distributed/mpi/liveness_check.h"

#include <chrono>
#include <cstdio>
#include <new>
#include <thread>

#include "eager/distributed/mpi/require.h"

namespace infini::ops::mpi {

LivenessCheck::LivenessCheck(MPI_Comm all) : all_(all) {
  Require(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                              &neighbours_));
  Require(MPI_Comm_rank(neighbours_, &local_rank_));
  // So that no two entries share a cache line.
  constexpr MPI_Aint kEntryBytes = 128;
  void* own = nullptr;
  Require(MPI_Win_allocate_shared(kEntryBytes, 1, MPI_INFO_NULL, neighbours_,
                                  &own, &window_));
  new (own) Entry;

  int count = 0;
  Require(MPI_Comm_size(neighbours_, &count));
  entries_.resize(count);
  for (int rank = 0; rank < count; ++rank) {
    MPI_Aint bytes = 0;
    int unit = 0;
    Require(
        MPI_Win_shared_query(window_, rank, &bytes, &unit, &entries_[rank]));
  }
  Require(MPI_Barrier(neighbours_));
}

LivenessCheck::~LivenessCheck() {
  Entry& own = *entries_[local_rank_];
  own.has_left = true;
  for (bool all_have_left = false; !all_have_left;) {
    all_have_left = true;
    for (const Entry* entry : entries_) {
      all_have_left &= entry->has_left;
      if (entry->exchanges_begun > own.exchanges_begun) Abandon();
    }
    // Any call lets MPI send what is left of the last exchange.
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, all_, &found, MPI_STATUS_IGNORE);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  MPI_Win_free(&window_);
}

// The process is ending, so there is no caller left to tell.
void LivenessCheck::Abandon() const {
  int rank = 0;
  MPI_Comm_rank(all_, &rank);
  std::fprintf(stderr,
               "infiniops: rank %d has ended, but another has begun a further "
               "collective call\n",
               rank);
  MPI_Abort(all_, 1);
}

}  // namespace infini::ops::mpi
