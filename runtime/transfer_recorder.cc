#include "runtime/transfer_recorder.h"

#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

namespace infini::rt {
namespace {

using Transfer = std::function<runtime::Error(runtime::Stream)>;

class TransferList final : public Recording, public Launchable {
 public:
  explicit TransferList(std::vector<Transfer> transfers)
      : transfers_(std::move(transfers)) {}

  std::unique_ptr<Launchable> Instantiate() const override {
    return std::make_unique<TransferList>(transfers_);
  }

  void Launch(runtime::Stream stream) override {
    for (const Transfer& transfer : transfers_) {
      if (transfer(stream) != runtime::kSuccess) {
        throw std::runtime_error("a recorded transfer failed");
      }
    }
  }

 private:
  std::vector<Transfer> transfers_;
};

class TransferRecorder final : public Recorder {
 public:
  void RecordCopy(void* to, Device to_device, const void* from,
                  Device from_device, std::size_t bytes) override {
    Append([=](runtime::Stream stream) {
      const ScopedDevice scope(to_device == Device() ? from_device : to_device);
      return runtime::MemcpyAsync(to, from, bytes, runtime::kMemcpyHostToHost,
                                  stream);
    });
  }

  void RecordFill(void* to, Device device, int value,
                  std::size_t bytes) override {
    Append([=](runtime::Stream stream) {
      const ScopedDevice scope(device);
      return runtime::MemsetAsync(to, value, bytes, stream);
    });
  }

  void Invalidate(std::string_view /*reason*/) noexcept override {
    valid_ = false;
  }

  std::unique_ptr<Recording> Finish() override {
    if (!valid_) throw std::runtime_error("a call failed during the capture");
    const std::lock_guard lock(mutex_);
    return std::make_unique<TransferList>(std::move(transfers_));
  }

 private:
  void Append(Transfer transfer) {
    const std::lock_guard lock(mutex_);
    transfers_.push_back(std::move(transfer));
  }

  std::mutex mutex_;
  std::vector<Transfer> transfers_;
  std::atomic<bool> valid_ = true;
};

}  // namespace

std::shared_ptr<Recorder> MakeTransferRecorder() {
  return std::make_shared<TransferRecorder>();
}

}  // namespace infini::rt
