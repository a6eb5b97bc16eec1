// Beside this library, `sources/` gets the text of each kernel in use, for
// compile_with_nvrtc.cc.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <vector>

#include "vendor_compiler.h"
#include "vendor_device.h"
#include "work.h"

namespace infini::rt::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxArgumentBytes = 32764;
constexpr const char* kOptions[] = {"-std=c++20",
                                    "-O0",
                                    "-pipe",
                                    "-fPIC",
                                    "-fvisibility=hidden",
                                    "-fno-exceptions",
                                    "-ffp-contract=off",
                                    "-nostdinc",
                                    "-nostdlib",
                                    "-shared"};

fs::path ThisLibrary() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&ThisLibrary), &info);
  return fs::absolute(info.dli_fname);
}

// A file that no other thread or process uses, and that is removed afterwards.
// The loader takes two libraries of one name to be the same.
struct Draft {
  ~Draft() { unlink(path.c_str()); }

  static inline std::atomic<int> count = 0;
  const fs::path path = ThisLibrary().replace_filename(
      "draft." + std::to_string(getpid()) + "." + std::to_string(++count));
};

bool Succeeds(std::vector<const char*> command) {
  command.push_back(nullptr);
  pid_t process = 0;
  int status = -1;
  if (posix_spawn(&process, command[0], nullptr, nullptr,
                  const_cast<char**>(command.data()), environ) != 0)
    return false;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

}  // namespace

fs::path Module::CacheFolder() {
  return ThisLibrary().replace_filename("compiler_cache");
}

std::string Module::Absence() {
  return std::getenv("INFINI_EMULATED_NO_COMPILER") != nullptr
             ? "INFINI_EMULATED_NO_COMPILER is set"
             : "";
}

const char* Module::Compiler() { return INFINI_HOST_COMPILER; }

std::string Module::Options() {
  std::string text;
  for (const char* option : kOptions) text.append(option).append("\n");
  return text;
}

fs::path Module::SaveSource(const std::string& source) {
  if (!Absence().empty()) throw std::runtime_error("there is no compiler");
  if (emuProbe().refuses_to_compile) throw CompileError("it was told to fail");
  fs::path file = ThisLibrary().replace_filename("sources") /
                  (std::to_string(std::hash<std::string>()(source)) + ".cu");
  if (fs::exists(file)) return file;
  const Draft draft;
  std::ofstream(draft.path) << source;
  fs::create_directories(file.parent_path());
  fs::rename(draft.path, file);
  return file;
}

std::string Module::Compile(const fs::path& source) {
  const fs::path vendor = ThisLibrary();
  const Draft library;
  std::vector<const char*> command = {Compiler()};
  command.insert(command.end(), std::begin(kOptions), std::end(kOptions));
  command.insert(command.end(), {"-xc++", source.c_str(), "-xnone",
                                 vendor.c_str(), "-o", library.path.c_str()});
  // No CompileError, whose fallback would hide a wrong kernel from the tests.
  if (!Succeeds(command))
    throw std::runtime_error(source.string() + " does not compile");
  std::ifstream file(library.path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Module::Load(const std::string& binary) {
  if (emulated::Locked(emulated::CheckUnsafeCall) != emuSuccess)
    throw std::runtime_error("a module was loaded during a capture");
  const Draft draft;
  std::ofstream(draft.path, std::ios::binary) << binary;
  void* library = dlopen(draft.path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  library_.reset(library, dlclose);
  entry_ = reinterpret_cast<decltype(entry_)>(dlsym(library, "Entry"));
}

Module::~Module() {
  emulated::Locked([] {
    ++emuProbe().unloads;
    return emulated::InvalidateOwnCapture();
  });
}

KernelLaunch Module::Describe(Span<std::uint64_t> words, unsigned blocks,
                              unsigned threads) const {
  if (words.size() * sizeof(words[0]) > kMaxArgumentBytes)
    return {};  // No launch takes this.
  return {[entry = entry_, library = std::weak_ptr(library_),
           copy = std::vector(words.begin(), words.end())] {
            if (!library.expired()) return entry(copy.data());
            std::fputs("emulated vendor: a kernel ran after it was unloaded\n",
                       stderr);
            std::abort();
          },
          blocks, threads};
}

}  // namespace infini::rt::gpu
