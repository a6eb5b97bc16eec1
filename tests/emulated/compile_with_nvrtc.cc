// Compiles for a real GPU every kernel that the emulated vendor was given, as
// the NVIDIA back end would, into a cubin beside its source.
// Usage: compile_with_nvrtc FOLDER [ARCHITECTURE]
#include <atomic>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "kernel_prelude.h"
#include "runtime/gpu/nvidia/nvrtc_library.h"

namespace {

namespace fs = std::filesystem;

constexpr int kHopper = 90;

bool Compiles(fs::path path, int architecture) {
  const std::string end_of_prelude = "#line 1 \"generated\"\n";
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string text = contents.str();
  try {
    const std::string source =
        infini::ops::gpu::kPrelude + text.substr(text.find(end_of_prelude));
    const std::string cubin =
        infini::rt::gpu::nvrtc::CompileToCubin(source, architecture);
    path.replace_extension(std::to_string(architecture) + ".cubin");
    std::ofstream(path, std::ios::binary) << cubin;
    return !cubin.empty();
  } catch (const std::exception& error) {
    std::cerr << path.string() + ": " + error.what() + "\n";
    return false;
  }
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  std::vector<fs::path> paths;
  const int architecture = count > 2 ? std::stoi(arguments[2]) : kHopper;
  if (count > 1 && fs::is_directory(arguments[1])) {
    for (const auto& entry : fs::directory_iterator(arguments[1])) {
      if (entry.path().extension() == ".cu") paths.push_back(entry.path());
    }
  }
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> compiled = 0;
  std::vector<std::thread> threads(std::thread::hardware_concurrency());
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (std::size_t i = next++; i < paths.size(); i = next++)
        compiled += Compiles(paths[i], architecture);
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::cout << "NVRTC compiled " << compiled << " of " << paths.size()
            << " generated kernels for sm_" << architecture << "\n";
  return !paths.empty() && compiled == paths.size() ? 0 : 1;
}
