file(GLOB sources CONFIGURE_DEPENDS */*.cc)
target_sources(infiniops_objects PRIVATE ${sources})
target_link_libraries(infiniops_objects PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  ZLIB::ZLIB)
