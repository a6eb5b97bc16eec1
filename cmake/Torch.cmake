# The PyTorch plug-in, which libinfiniops loads when implementation 8 is asked
# for. Torch's own CMake package is not used: for a CUDA wheel it demands a
# toolkit, though the plug-in needs only the CPU's library.
if(NOT INFINI_TORCH_DIR)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE INFINI_TORCH_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT EXISTS "${INFINI_TORCH_DIR}/lib/libtorch_cpu.so")
  message(FATAL_ERROR
    "WITH_TORCH: ${Python_EXECUTABLE} has no torch. Install it first (and give pip "
    "--no-build-isolation), or set INFINI_TORCH_DIR to a libtorch folder.")
endif()

add_library(infiniops_torch MODULE ${PROJECT_SOURCE_DIR}/eager/dispatch/torch/plugin.cc)
target_include_directories(infiniops_torch SYSTEM PRIVATE ${INFINI_TORCH_DIR}/include)
target_link_libraries(infiniops_torch PRIVATE infiniops
  ${INFINI_TORCH_DIR}/lib/libtorch_cpu.so ${INFINI_TORCH_DIR}/lib/libc10.so)
# All its time is spent in ATen, and optimising those headers doubles the build.
target_compile_options(infiniops_torch PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(infiniops_torch PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN;${INFINI_TORCH_DIR}/lib")
install(TARGETS infiniops_torch DESTINATION ${CMAKE_INSTALL_LIBDIR})
