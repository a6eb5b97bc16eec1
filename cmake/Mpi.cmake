# The MPI plug-in, which libinfiniops loads when a launcher has started it.
infini_require(MPI "apt-get install libopenmpi-dev openmpi-bin" COMPONENTS C)
add_library(infini_mpi INTERFACE)
target_link_libraries(infini_mpi INTERFACE MPI::MPI_C)
# MPI's C++ bindings are obsolete, and would need a library of their own.
target_compile_definitions(infini_mpi INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/eager/distributed/mpi/*.cc)
add_library(infiniops_mpi MODULE ${sources})
target_link_libraries(infiniops_mpi PRIVATE infini_mpi)
set_target_properties(infiniops_mpi PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS infiniops_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
