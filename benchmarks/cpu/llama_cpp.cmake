# How `./run bench` builds llama-cpp-python: for this CPU, and only the library.
set(GGML_NATIVE ON)
set(LLAVA_BUILD OFF)
# Its own CMakeLists.txt forces this on in the cache, which a plain variable hides.
set(LLAMA_BUILD_COMMON OFF)
