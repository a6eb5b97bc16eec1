file(GLOB sources CONFIGURE_DEPENDS *.cc cpu/*.cc)
list(FILTER sources EXCLUDE REGEX "no_gpu.cc$")
add_library(infinirt_objects OBJECT ${sources})
target_link_libraries(infinirt_objects PUBLIC TBB::tbb Threads::Threads)
