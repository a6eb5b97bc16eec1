// Beside this library, `kernels/` keeps what was compiled for later runs, and
// `sources/` gets the text of each kernel in use, for compile_with_nvrtc.cc.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <vector>

#include "vendor_compiler.h"
#include "vendor_device.h"
#include "work.h"

namespace infini::rt::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxArgumentBytes = 32764;

fs::path ThisLibrary() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&ThisLibrary), &info);
  return fs::absolute(info.dli_fname);
}

// Through a temporary file, so that another process never sees half of it.
template <typename Write>
void CreateIfAbsent(const fs::path& path, const Write& write) {
  if (fs::exists(path)) return;
  static std::atomic<int> drafts = 0;
  const std::string draft = path.string() + "." + std::to_string(getpid()) +
                            "." + std::to_string(++drafts);
  fs::create_directories(path.parent_path());
  write(draft);
  fs::rename(draft, path);
}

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

fs::path Build(const std::string& text) {
  const fs::path vendor = ThisLibrary();
  const std::string name = std::to_string(std::hash<std::string>()(text));
  const fs::path source = vendor.parent_path() / "sources" / (name + ".cu");
  fs::path library = vendor.parent_path() / "kernels" / (name + ".so");
  CreateIfAbsent(source,
                 [&](const std::string& to) { std::ofstream(to) << text; });
  CreateIfAbsent(library, [&](const std::string& to) {
    if (!Succeeds({INFINI_HOST_COMPILER, "-std=c++20", "-O0", "-pipe", "-fPIC",
                   "-fvisibility=hidden", "-fno-exceptions",
                   "-ffp-contract=off", "-nostdinc", "-nostdlib", "-shared",
                   "-xc++", source.c_str(), "-xnone", vendor.c_str(), "-o",
                   to.c_str()}))
      throw std::runtime_error(source.string() + " does not compile");
  });
  return library;
}

}  // namespace

bool Module::IsAvailable() {
  return std::getenv("INFINI_EMULATED_NO_COMPILER") == nullptr;
}

Module::Module(const std::string& source) {
  if (!IsAvailable()) throw std::runtime_error("there is no compiler");
  if (emulated::Locked(emulated::CheckUnsafeCall) != emuSuccess)
    throw std::runtime_error("a module was loaded during a capture");
  void* library = dlopen(Build(source).c_str(), RTLD_NOW | RTLD_LOCAL);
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
