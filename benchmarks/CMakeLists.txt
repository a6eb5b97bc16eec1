add_executable(infiniops_benchmarks call.cc streaming.cc yardstick.cc)
target_link_libraries(infiniops_benchmarks PRIVATE infiniops benchmark::benchmark_main)
# The machine's limits are measured with the best code that it can run.
set_source_files_properties(streaming.cc PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
set_source_files_properties(yardstick.cc PROPERTIES COMPILE_OPTIONS -O3)
