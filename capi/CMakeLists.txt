file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(infiniops_objects PRIVATE ${sources})
