#include "infini/rt/gpu_compiler.h"

namespace infini::rt {
namespace {

thread_local const std::string* current_reason = nullptr;

}  // namespace

WithoutCompiler::WithoutCompiler(const std::string& reason)
    : outer_(current_reason) {
  if (!reason.empty()) current_reason = &reason;
}

WithoutCompiler::~WithoutCompiler() { current_reason = outer_; }

const std::string* WithoutCompiler::reason() { return current_reason; }

}  // namespace infini::rt
