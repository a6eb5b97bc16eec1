// What the operator and graph layers need of a GPU beyond the runtime's calls,
// in terms that name no vendor. Failures throw: std::bad_alloc for memory, and
// std::runtime_error with the vendor's message for the rest.
#ifndef INFINI_RT_GPU_H_
#define INFINI_RT_GPU_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "infini/rt/containers.h"
#include "infini/rt/runtime.h"
#include "infini/rt/storage.h"

namespace infini::rt {

// Where a kernel reports an index outside [0, limit). It is in host memory that
// every device can write.
struct Fault {
  const char* what;  // Null while nothing is wrong; else a literal of the host.
  std::int64_t index;
  std::int64_t limit;  // Negative if `what` says it all.
};

struct CacheCounts {
  std::size_t hits = 0;
  std::size_t misses = 0;
  std::size_t evictions = 0;
  std::size_t idle_bytes = 0;
};

// A call that a capture forbids has ended it. Any thread can do that, by
// synchronising the device.
class INFINI_RT_API CaptureInvalidated : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The vendor's executable graph.
class INFINI_RT_API NativeGraph {
 public:
  // For each node, the earlier ones that it must follow, in ascending order.
  using Dependencies = std::vector<std::vector<std::size_t>>;
  using Issue = std::function<void(std::size_t node, runtime::Stream stream)>;

  virtual ~NativeGraph() = default;

  // Captures what `issue` enqueues for each node. If the graph was built
  // before, it is updated in place if possible. It keeps `issue`. After
  // CaptureInvalidated it may be called again.
  virtual void Build(const Dependencies& dependencies, const Issue& issue) = 0;
  virtual void Launch(runtime::Stream stream) = 0;

  // Whether the node, as last built, is made of our own kernels alone.
  virtual bool CanPatch(std::size_t node) const = 0;
  // Issues such a node again, and gives later launches the arguments that its
  // kernels now get. It captures nothing. After a failure, build it again.
  virtual bool TryPatch(std::size_t node) = 0;

  // A replacement, still to be built, that captures nothing: each launch issues
  // the nodes one by one, after this graph's launches. It counts as a fallback.
  virtual std::unique_ptr<NativeGraph> ToLaunchLoop() && = 0;
};

class INFINI_RT_API Gpu {
 public:
  // Null if this build has no GPU back end.
  static Gpu* Find();

  virtual Device::Type type() const = 0;
  virtual int device_count() const = 0;
  // Why the count is 0.
  virtual std::string absence() const = 0;
  virtual std::string NameOf(int index) const = 0;

  // The rest concern the calling thread's current device: see ScopedDevice.

  // Memory for work on `stream`. When released it is cached, and given out
  // again only where stream order makes that safe.
  virtual std::shared_ptr<Storage> Allocate(std::size_t bytes,
                                            Storage::Kind kind,
                                            runtime::Stream stream) = 0;
  virtual CacheCounts allocator_counts() const = 0;

  // Copies between pageable host memory and the device, through pinned memory.
  // Each follows the work on `stream`, and has finished when it returns.
  virtual void Upload(void* to, const void* from, std::size_t bytes,
                      runtime::Stream stream) = 0;
  virtual void Download(void* to, const void* from, std::size_t bytes,
                        runtime::Stream stream) = 0;

  // For kernels on `stream`.
  virtual Fault* FaultOf(runtime::Stream stream) = 0;

  // Waits for `stream`, and throws for a fault on it: std::out_of_range for an
  // index, and else std::domain_error. The
  // null stream stands for that of each device in use; a CPU's is done already.
  virtual void Wait(runtime::Stream stream) = 0;

  // Has later work on `stream` follow the work so far on `earlier`.
  virtual void OrderAfter(runtime::Stream stream, runtime::Stream earlier) = 0;

  // Says that work on `stream` is about to use `storages`, which matters for
  // those from Allocate. Returns whether someone else is capturing the stream
  // natively. Their graph then keeps that memory for as long as it lives, and
  // nothing may wait or launch a graph on the stream.
  virtual bool NoteUse(Span<const Storage*> storages,
                       runtime::Stream stream) = 0;

  // Tells the native captures of `stream` apart. 0 if none is open.
  virtual std::uint64_t CaptureIdOf(runtime::Stream stream) = 0;

  virtual std::unique_ptr<NativeGraph> NewGraph() = 0;

  // As Upload, but a small copy is only enqueued. `from` has been read when it
  // returns.
  virtual void UploadAsync(void* to, const void* from, std::size_t bytes,
                           runtime::Stream stream) = 0;

 protected:
  ~Gpu() = default;
};

}  // namespace infini::rt

#endif  // INFINI_RT_GPU_H_
