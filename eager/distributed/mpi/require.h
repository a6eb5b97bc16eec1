// Turns MPI error codes into exceptions.
#ifndef EAGER_DISTRIBUTED_MPI_REQUIRE_H_
#define EAGER_DISTRIBUTED_MPI_REQUIRE_H_

#include <mpi.h>

#include <stdexcept>
#include <string>

namespace infini::ops::mpi {

inline void Require(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw std::runtime_error("MPI failed: " + std::string(text, length));
}

}  // namespace infini::ops::mpi

#endif  // EAGER_DISTRIBUTED_MPI_REQUIRE_H_
