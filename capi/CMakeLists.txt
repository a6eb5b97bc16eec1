file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(infiniops PRIVATE ${sources})
