# Mocks of the SDKs of the vendors other than NVIDIA, on the emulated vendor.
# Each is laid out as the real one, so that its toolchain file is used unchanged.
set(INFINI_ACL_HEADERS "" CACHE PATH "A folder with Ascend's own acl/acl.h")
set(sdks ${PROJECT_BINARY_DIR}/sdks)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

# The further arguments are pairs: a library's name, and the target that mocks
# it.
function(add_sdk vendor library_folder)
  set(sdk ${sdks}/${vendor})
  file(COPY ${here}/${vendor}/include DESTINATION ${sdk})
  file(GLOB_RECURSE headers ${here}/${vendor}/include/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  file(MAKE_DIRECTORY ${sdk}/${library_folder})
  set(links "")
  while(ARGN)
    list(POP_FRONT ARGN name target)
    set(link ${sdk}/${library_folder}/lib${name}.so)
    list(APPEND links ${link})
    add_custom_command(OUTPUT ${link} DEPENDS ${target}
      COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:${target}> ${link}
      COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:${target}>
        ${sdk}/${library_folder}/$<TARGET_SONAME_FILE_NAME:${target}>)
  endwhile()
  add_custom_target(${vendor}_sdk DEPENDS ${links})
  infini_add_vendor(${vendor})
  add_dependencies(${vendor}_vendor ${vendor}_sdk)
endfunction()

function(add_life_cycle_test vendor warp_width)
  add_test(NAME ${vendor}_life_cycle COMMAND vendor_test --gtest_brief=1)
  set_tests_properties(${vendor}_life_cycle PROPERTIES TIMEOUT 300 ENVIRONMENT
    "LD_LIBRARY_PATH=${ARGN};INFINI_EXPECTED_VENDOR=${vendor};INFINI_EMULATED_WARP_WIDTH=${warp_width}")
endfunction()

# The kernels take minutes to compile for each vendor, so only `./run slow`
# does. Otherwise the vendor's runtime serves the emulated vendor's kernels, and
# one kernel tries the rest of its port.
function(add_cuda_family_mock vendor warp_width compiler library_folder library)
  configure_file(compiler.sh.in ${sdks}/${vendor}/${compiler} @ONLY)
  add_sdk(${vendor} ${library_folder} ${library} emulated_vendor)
  infini_add_runtime_library(${vendor}_runtime ${vendor})
  add_life_cycle_test(${vendor} ${warp_width}
    ${PROJECT_BINARY_DIR}/${vendor}_runtime:${PROJECT_BINARY_DIR}/emulated)

  add_executable(${vendor}_port_test)
  infini_add_vendor_sources(${vendor}_port_test ${vendor} ${here}/port_test.cu)
  target_link_libraries(${vendor}_port_test PRIVATE GTest::gtest_main)
  set_target_properties(${vendor}_port_test PROPERTIES LINKER_LANGUAGE CXX)
  add_test(NAME ${vendor}_port COMMAND ${vendor}_port_test --gtest_brief=1)
  set_tests_properties(${vendor}_port PROPERTIES ENVIRONMENT INFINI_EMULATED_WARP_WIDTH=${warp_width})

  infini_add_libraries(${vendor} ${vendor})
  set_target_properties(infinirt_${vendor} infiniops_${vendor} PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_options(infinirt_${vendor}_runtime PRIVATE -O0)
endfunction()

function(add_npu_mock vendor)
  file(GLOB sources CONFIGURE_DEPENDS ${vendor}/*.cc)
  add_library(${vendor}_mock SHARED ${sources} arithmetic.cc)
  target_include_directories(${vendor}_mock SYSTEM PRIVATE ${sdks}/${vendor}/include)
  target_link_libraries(${vendor}_mock PRIVATE emulated_vendor)
  set_target_properties(${vendor}_mock PROPERTIES CXX_VISIBILITY_PRESET default)
  add_sdk(${vendor} lib64 ${ARGN})
  infini_add_libraries(${vendor} ${vendor})
  add_life_cycle_test(${vendor} 32 ${PROJECT_BINARY_DIR}/${vendor})
  foreach(target IN ITEMS ${vendor}_mock infinirt_${vendor} infiniops_${vendor})
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
endfunction()

set(COREX_PATH ${sdks}/iluvatar)
set(MACA_PATH ${sdks}/metax)
set(MUSA_ROOT ${sdks}/moore)
set(NEUWARE_HOME ${sdks}/cambricon)
set(ASCEND_HOME_PATH ${sdks}/ascend)
add_cuda_family_mock(iluvatar 64 bin/clang++ lib64 cudart)
add_cuda_family_mock(metax 64 mxgpu_llvm/bin/mxcc lib mcruntime)
add_cuda_family_mock(moore 32 bin/mcc lib musart)
add_npu_mock(cambricon cnrt emulated_vendor cnnl cambricon_mock)
if(INFINI_ACL_HEADERS)
  file(COPY ${INFINI_ACL_HEADERS}/acl DESTINATION ${sdks}/ascend/include)
  add_npu_mock(ascend ascendcl ascend_mock nnopbase ascend_mock opapi ascend_mock)
endif()
