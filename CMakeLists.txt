cmake_minimum_required(VERSION 3.24)
project(InfiniOps VERSION 0.1.0 LANGUAGES C CXX)

include(GNUInstallDirs)
include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Compiler.cmake)

# Private headers are included by their path from here, or from there.
set(INFINI_GENERATED ${PROJECT_BINARY_DIR}/generated)
include_directories(${PROJECT_SOURCE_DIR} ${INFINI_GENERATED})

add_subdirectory(runtime)

# One library holds the eager, graph and C layers. Each adds its own sources.
add_library(infiniops SHARED)
add_library(InfiniOps::infiniops ALIAS infiniops)
set(INFINI_OPS_HEADER_DIRS
  ${PROJECT_SOURCE_DIR}/capi/include
  ${PROJECT_SOURCE_DIR}/eager/include
  ${PROJECT_SOURCE_DIR}/graph/include
  ${INFINI_GENERATED}/include)
target_include_directories(infiniops PUBLIC
  "$<BUILD_INTERFACE:${INFINI_OPS_HEADER_DIRS}>"
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(infiniops
  PRIVATE INFINI_OPS_BUILD_SHARED
  INTERFACE INFINI_OPS_USE_SHARED)
target_link_libraries(infiniops PUBLIC infinirt)
infini_shared_library(infiniops ${PROJECT_SOURCE_DIR}/capi/exports.map)

add_subdirectory(eager)
add_subdirectory(graph)
add_subdirectory(capi)
include(cmake/Install.cmake)

if(INFINI_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(INFINI_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(INFINI_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
