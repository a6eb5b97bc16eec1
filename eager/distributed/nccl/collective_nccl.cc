// The collective operators on NCCL, which is loaded on first use so that the
// library works without it.
#include <dlfcn.h>
#include <nccl.h>

#include <stdexcept>
#include <string>

#include "eager/core/throw.h"
#include "eager/distributed/world.h"
#include "eager/ops/collective.h"
#include "runtime/gpu/owned.h"

namespace infini::ops::gpu {
namespace {

using Kind = Exchange::Kind;

void* FindInNccl(const char* name) {
  static void* const library = dlopen(INFINI_NCCL_LIBRARY, RTLD_NOW);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

template <typename Function>
Function* Find(const char* name) {
  void* function = FindInNccl(name);
  if (function == nullptr)
    ThrowUnsupported("between GPUs it needs " INFINI_NCCL_LIBRARY
                     ", which was not found");
  return reinterpret_cast<Function*>(function);
}

#define INFINI_NCCL(name) Find<decltype(nccl##name)>("nccl" #name)

void Require(ncclResult_t result) {
  if (result != ncclSuccess)
    throw std::runtime_error(std::string("NCCL failed: ") +
                             INFINI_NCCL(GetErrorString)(result));
}

ncclDataType_t TypeOf(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32:
      return ncclFloat32;
    case DataType::kFloat64:
      return ncclFloat64;
    case DataType::kInt32:
      return ncclInt32;
    case DataType::kInt64:
      return ncclInt64;
    default:
      return ncclUint8;
  }
}

ncclRedOp_t ReductionOf(Kind kind) {
  switch (kind) {
    case Kind::kProduct:
      return ncclProd;
    case Kind::kMin:
      return ncclMin;
    case Kind::kMax:
      return ncclMax;
    default:
      return ncclSum;
  }
}

// Joins the current GPU of each rank.
class NcclCommunicator {
 public:
  explicit NcclCommunicator(Communicator& host) : host_(host) {
    const World world = host.world();
    ncclUniqueId id{};
    if (world.rank == 0) Require(INFINI_NCCL(GetUniqueId)(&id));
    host.Run({Kind::kBroadcast, DataType::kUInt8, sizeof(id)}, &id, &id);
    const rt::gpu::OutsideCapture scope;
    Require(INFINI_NCCL(CommInitRank)(&handle_, world.size, id, world.rank));
    WarmUp();
  }

  int device() const { return device_; }

  void Enqueue(const Exchange& exchange, const void* from, void* to,
               rt::gpu::VendorStream stream) const {
    host_.NoteExchange();
    const ncclDataType_t type = TypeOf(exchange.dtype);
    if (exchange.reduces()) {
      Require(all_reduce_(from, to, exchange.count, type,
                          ReductionOf(exchange.kind), handle_, stream));
    } else if (exchange.kind == Kind::kGather) {
      Require(all_gather_(from, to, exchange.count, type, handle_, stream));
    } else {
      Require(broadcast_(from, to, exchange.count, type, exchange.root, handle_,
                         stream));
    }
  }

 private:
  // NCCL connects at its first call, which had better not be in a capture.
  void WarmUp() const {
    const rt::gpu::OwnedStream stream = rt::gpu::NewStream();
    const auto word =
        rt::Gpu::Find()->Allocate(4, Storage::Kind::kWritable, stream.get());
    rt::gpu::Require(
        INFINI_VENDOR(MemsetAsync)(word->base(), 0, 4, stream.get()));
    Enqueue({Kind::kSum, DataType::kInt32, 1}, word->base(), word->base(),
            stream.get());
    rt::gpu::Require(INFINI_VENDOR(StreamSynchronize)(stream.get()));
  }

  Communicator& host_;
  decltype(&ncclAllReduce) all_reduce_ = INFINI_NCCL(AllReduce);
  decltype(&ncclAllGather) all_gather_ = INFINI_NCCL(AllGather);
  decltype(&ncclBroadcast) broadcast_ = INFINI_NCCL(Broadcast);
  int device_ = rt::gpu::CurrentDevice();
  ncclComm_t handle_ = nullptr;
};

void PrepareExchange(const Exchange& exchange, Address from, Address to,
                     Kernel& kernel) {
  // Never destroyed: that waits for graphs, which may outlive main.
  static const auto* const communicator =
      new NcclCommunicator(*FindCommunicator());
  if (communicator->device() != rt::gpu::CurrentDevice()) {
    ThrowUnsupported(
        "a rank has one GPU for its collective calls, and this one's is "
        "number ",
        communicator->device());
  }
  kernel.Add([=](Frame frame) {
    communicator->Enqueue(exchange, frame[from], frame[to],
                          rt::gpu::Native(frame.queue->stream));
  });
}

}  // namespace

void Prepare(const CollectiveProblem& collective, Kernel& kernel) {
  collective.Prepare({&Prepare, &PrepareExchange}, kernel);
}

}  // namespace infini::ops::gpu
