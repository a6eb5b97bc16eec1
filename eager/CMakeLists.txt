set(generated_sources
  ${INFINI_GENERATED}/capi/c_ops.cc
  ${INFINI_GENERATED}/eager/cpu/kernel_table.cc
  ${INFINI_GENERATED}/eager/dispatch/functional_ops.cc
  ${INFINI_GENERATED}/eager/dispatch/operator_table.cc)

# Run while configuring, so that the headers exist for every target and tool.
# Editing a declaration or the generator configures again.
file(GLOB generator_inputs CONFIGURE_DEPENDS ops/declarations/*.py ops/generator/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_inputs})
execute_process(
  COMMAND ${Python_EXECUTABLE} -B -m generator ${INFINI_GENERATED}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/ops
  COMMAND_ERROR_IS_FATAL ANY)

file(GLOB simd_sources CONFIGURE_DEPENDS cpu/simd/*.cc)
add_library(infiniops_simd OBJECT ${simd_sources})
target_link_libraries(infiniops_simd PUBLIC hwy::hwy)
target_compile_options(infiniops_simd PRIVATE -fwrapv)
target_compile_definitions(infiniops_simd PRIVATE
  # The portable target is built even where a better one is the baseline.
  HWY_COMPILE_ALL_ATTAINABLE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# On ARM, GCC's first scheduling pass hoists loads until GEMM accumulators
# spill.
set_source_files_properties(cpu/simd/matmul.cc cpu/simd/quantized_matmul.cc PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
# Highway's per-target attributes do not mix with link-time optimisation.
set_target_properties(infiniops_simd PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

file(GLOB sources CONFIGURE_DEPENDS core/*.cc ops/*.cc ops/checks/*.cc
  cpu/*.cc cpu/attention/*.cc cpu/fusion/*.cc cpu/matmul/*.cc distributed/*.cc dispatch/*.cc)
target_sources(infiniops_objects PRIVATE ${sources} ${generated_sources})
