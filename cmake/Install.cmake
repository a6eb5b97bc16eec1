# Libraries, headers, CMake packages and pkg-config files. A wheel carries the
# same tree inside its package folder.
include(CMakePackageConfigHelpers)

set(enabled_back_ends "")
set(back_end_flags "")
foreach(back_end IN LISTS INFINI_BACK_ENDS)
  set(state OFF)
  if(WITH_${back_end})
    set(state ON)
    string(TOLOWER ${back_end} name)
    list(APPEND enabled_back_ends ${name})
  endif()
  string(APPEND back_end_flags "set(InfiniRT_WITH_${back_end} ${state})\n")
endforeach()

# pkg-config files find the prefix from their own place, so they can be moved.
file(RELATIVE_PATH prefix_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})

function(infini_install package target)
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/${package})
  set(staged ${PROJECT_BINARY_DIR}/package)
  install(TARGETS ${target} EXPORT ${package}Targets)
  install(EXPORT ${package}Targets NAMESPACE ${package}:: DESTINATION ${folder})
  foreach(headers IN LISTS ARGN)
    install(DIRECTORY ${headers}/ TYPE INCLUDE)
  endforeach()
  configure_file(cmake/${package}Config.cmake.in ${staged}/${package}Config.cmake @ONLY)
  write_basic_package_version_file(${staged}/${package}ConfigVersion.cmake
    COMPATIBILITY SameMajorVersion)
  install(FILES ${staged}/${package}Config.cmake ${staged}/${package}ConfigVersion.cmake
    DESTINATION ${folder})
  configure_file(cmake/${target}.pc.in ${staged}/${target}.pc @ONLY)
  install(FILES ${staged}/${target}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

infini_install(InfiniRT infinirt ${INFINI_RT_HEADER_DIRS})
infini_install(InfiniOps infiniops ${INFINI_OPS_HEADER_DIRS})
