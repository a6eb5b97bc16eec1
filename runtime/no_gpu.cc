// Replaces gpu/ in a build without a vendor.
#include "infini/rt/gpu.h"
#include "infini/rt/gpu_compiler.h"
#include "runtime/back_end.h"

namespace infini::rt {

Gpu* Gpu::Find() { return nullptr; }

GpuCompiler* GpuCompiler::Find() { return nullptr; }

BackEnd* GpuBackEnd() { return nullptr; }

}  // namespace infini::rt
