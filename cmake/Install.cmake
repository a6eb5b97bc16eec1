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

# A wheel cannot hold links, and a copy in place of one would let a process load
# the library twice, each with a state of its own. There, libinfiniops.so is a
# script that sends the linker to the one real file.
set(name_link "")
if(SKBUILD)
  set(name_link NAMELINK_SKIP)
  set(script ${PROJECT_BINARY_DIR}/package/linker_script)
  file(GENERATE OUTPUT ${script} CONTENT
    "/* For the linker. To load the library, name this file instead: */
INPUT($<TARGET_SONAME_FILE_NAME:infiniops>)\n")
  install(FILES ${script} TYPE LIB RENAME $<TARGET_LINKER_FILE_NAME:infiniops>)
endif()

function(infini_install package targets headers)
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/${package})
  set(staged ${PROJECT_BINARY_DIR}/package)
  install(TARGETS ${targets} EXPORT ${package}Targets LIBRARY ${name_link})
  install(EXPORT ${package}Targets NAMESPACE ${package}:: DESTINATION ${folder})
  list(TRANSFORM headers APPEND /)
  install(DIRECTORY ${headers} TYPE INCLUDE)
  configure_file(cmake/${package}Config.cmake.in ${staged}/${package}Config.cmake @ONLY)
  write_basic_package_version_file(${staged}/${package}ConfigVersion.cmake
    COMPATIBILITY SameMajorVersion)
  install(FILES ${staged}/${package}Config.cmake ${staged}/${package}ConfigVersion.cmake
    DESTINATION ${folder})
  foreach(target IN LISTS targets)
    configure_file(cmake/${target}.pc.in ${staged}/${target}.pc @ONLY)
    install(FILES ${staged}/${target}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endforeach()
endfunction()

infini_install(InfiniRT infinirt "${INFINI_RT_HEADER_DIRS}")
infini_install(InfiniOps "infiniops;infiniop" "${INFINI_OPS_HEADER_DIRS}")
