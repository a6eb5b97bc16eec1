#!/usr/bin/env bash
# The parts of ./run slow that need Clang's sanitizers: address, thread or fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

# Running out of memory is an error to report, and some tests ask for it.
export ASAN_OPTIONS=allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:die_after_fork=0:suppressions=tests/tsan_suppressions.txt

# build SANITIZER [TARGET...]
build() {
  CC=clang-22 CXX=clang++-22 cmake -S . -B "build/$1" -G Ninja --log-level=WARNING \
    "-DINFINI_SANITIZE=$1" -DINFINI_BUILD_TESTS=ON -DWITH_MPI=OFF -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
  ninja -C "build/$1" -j "$(nproc)" "${@:2}"
}

check_address() {
  build address
  ctest --test-dir build/address --output-on-failure --no-tests=error -j "$(nproc)"
  # The Python tests reach many more kernels. The interpreter itself leaks.
  ASAN_OPTIONS+=:detect_leaks=0 LD_LIBRARY_PATH=$PWD/build/address \
    LD_PRELOAD=$(clang-22 "-print-file-name=libclang_rt.asan-$(uname -m).so") \
    .venv/bin/pytest -q -n "$(nproc)" tests/python/{operators,graph,files,descriptors}
}

# The emulated vendor is left out: ThreadSanitizer cannot follow its fibres.
check_thread() {
  local suites=(runtime_test ops_test batching_test generation_test allocation_test) suite
  build thread "${suites[@]}"
  for suite in "${suites[@]}"; do
    "build/thread/tests/$suite" --gtest_brief=1
  done
}

# fuzz NAME [OPTION...]. A finding is left in build/fuzz; the fuzzer repeats it when given its path.
fuzz() {
  # With so many exceptions, watching for returned frames would take two thirds of the time.
  ASAN_OPTIONS+=:max_allocation_size_mb=64:detect_stack_use_after_return=0 \
    "build/address/tests/fuzz/$1_fuzzer" "build/fuzz/$1" \
    "-max_total_time=${INFINI_FUZZ_SECONDS:-600}" -timeout=20 -print_final_stats=1 \
    "-artifact_prefix=build/fuzz/$1-" "${@:2}" 2>"build/fuzz/$1.log" || local status=$?
  echo "== $1_fuzzer, from build/fuzz/$1.log"
  grep -E '^(Done|stat::|SUMMARY|status|artifact)' "build/fuzz/$1.log"
  return "${status:-0}"
}

check_fuzz() {
  build address file_fuzzer c_api_fuzzer
  mkdir -p build/fuzz/{file,c_api}
  PYTHONPATH=tests/python .venv/bin/python tests/fuzz/write_seed_files.py build/fuzz/file
  TMPDIR=/dev/shm fuzz file -max_len=16384 &
  local status=0
  fuzz c_api -max_len=400 -len_control=0 || status=$?
  wait $! && return $status
}

"check_$1"
