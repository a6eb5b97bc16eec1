#ifndef GRAPH_RECORDER_H_
#define GRAPH_RECORDER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "eager/call_recorder.h"
#include "graph/program.h"

namespace infini::ops::graph {

// The one recorder: it turns the calls on a capturing stream into a Recording.
// infini::ops::Capture describes the methods that it shares with it.
class Recorder final : public CallRecorder,
                       public std::enable_shared_from_this<Recorder> {
 public:
  void Record(const Call& call) override;
  void RecordCopy(void* to, Device to_device, const void* from,
                  Device from_device, std::size_t bytes) override;
  void RecordFill(void* to, Device device, int value,
                  std::size_t bytes) override;
  OwnedTensor NewTemporary(const Tensor& like) override;
  bool HasWritten(const Tensor& tensor) const override;
  void Invalidate(std::string_view reason) noexcept override;
  std::unique_ptr<rt::Recording> Finish() override;

  OwnedTensor Keep(const Tensor& tensor);
  OwnedTensor AddParameter(const Tensor& like);
  void AddResult(const Tensor& tensor);

  // Refuses if the capture was invalidated. Nothing can be recorded after it.
  std::shared_ptr<Recording> End();

 private:
  // Locks the recording, and refuses if it has ended.
  std::unique_lock<std::mutex> LockOpen() const;

  OwnedTensor NewPlaceholder(Buffer::Kind kind, const Tensor& like);
  BufferId NewBuffer(const Buffer& buffer, Binding binding);
  View ViewOf(const char* name, const Tensor& tensor);

  mutable std::mutex mutex_;
  Recording recording_;
  // By address and size. Those that overlap are merged at the end.
  std::map<std::pair<std::uintptr_t, std::size_t>, BufferId> borrowed_;
  std::map<const Storage*, BufferId> constants_;
  bool ended_ = false;
  bool valid_ = true;
  std::string failure_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_RECORDER_H_
