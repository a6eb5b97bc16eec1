option(INFINI_BUILD_PYTHON "Build the Python package" OFF)
option(INFINI_BUILD_TESTS "Build the C and C++ tests, and the examples" OFF)
option(INFINI_BUILD_BENCHMARKS "Build the C++ benchmarks" OFF)
option(INFINI_WERROR "Treat compiler warnings as errors" OFF)

set(INFINI_BACK_ENDS
  CPU NVIDIA ILUVATAR HYGON THEAD METAX MARS MOORE CAMBRICON ASCEND)
set(implemented_back_ends CPU NVIDIA)

find_package(CUDAToolkit QUIET)
execute_process(COMMAND nvidia-smi --list-gpus OUTPUT_VARIABLE gpus ERROR_QUIET)
if(CUDAToolkit_FOUND AND gpus MATCHES "^GPU 0")
  option(WITH_NVIDIA "Build the NVIDIA back end" ON)
endif()

option(WITH_CPU "Build the CPU back end" ON)
if(NOT WITH_CPU)
  message(FATAL_ERROR "WITH_CPU cannot be off: every build runs on the CPU.")
endif()
foreach(back_end IN LISTS INFINI_BACK_ENDS)
  option(WITH_${back_end} "Build the ${back_end} back end" OFF)
  if(WITH_${back_end} AND NOT back_end IN_LIST implemented_back_ends)
    message(FATAL_ERROR "WITH_${back_end}: that back end is not implemented.")
  endif()
endforeach()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
