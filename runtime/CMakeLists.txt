add_library(infinirt SHARED
  capture.cc
  cpu/runtime.cc
  cpu/threads.cc
  dispatch.cc
  transfer_recorder.cc)
add_library(InfiniRT::infinirt ALIAS infinirt)
target_include_directories(infinirt PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(infinirt PUBLIC cxx_std_17)
target_link_libraries(infinirt PRIVATE TBB::tbb Threads::Threads)
infini_shared_library(infinirt ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
