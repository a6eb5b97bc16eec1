#ifndef RUNTIME_TRANSFER_RECORDER_H_
#define RUNTIME_TRANSFER_RECORDER_H_

#include <memory>

#include "infini/rt/recorder.h"

namespace infini::rt {

// The recorder of a program that links the runtime alone: with no operators,
// a graph is a list of copies and fills.
std::shared_ptr<Recorder> MakeTransferRecorder();

}  // namespace infini::rt

#endif  // RUNTIME_TRANSFER_RECORDER_H_
