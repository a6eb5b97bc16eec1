add_executable(infiniops_benchmarks call.cc streaming.cc yardstick.cc)
target_link_libraries(infiniops_benchmarks PRIVATE infiniops benchmark::benchmark_main)
# The machine's limits are measured with the best code that it can run.
set_source_files_properties(streaming.cc PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
set_source_files_properties(yardstick.cc PROPERTIES COMPILE_OPTIONS -O3)

# Without a GPU it is only compiled, against the tests' NVIDIA libraries.
if(TARGET nvidia_vendor)
  add_executable(infiniops_gpu_benchmarks gpu_call.cu)
  target_link_libraries(infiniops_gpu_benchmarks PRIVATE
    $<IF:$<BOOL:${WITH_NVIDIA}>,infiniops,infiniops_nvidia> nvidia_vendor benchmark::benchmark_main)
endif()
