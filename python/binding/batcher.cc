// The batcher. `infini.ops.Batcher` builds futures on it.
#include "infini/batcher.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "python/binding/capture.h"
#include "python/binding/gil.h"
#include "python/binding/import.h"
#include "python/binding/tensor.h"

namespace infini::ops::python {
namespace {

// Ended requests wait here for a Python thread, so that batches never wait for
// the interpreter lock.
class Mailbox {
 public:
  using Letters = std::vector<std::pair<std::size_t, Ticket>>;

  // Each call is followed by one of Post or Forget.
  void Expect() {
    const std::lock_guard lock(mutex_);
    letters_.reserve(std::bit_ceil(letters_.size() + expected_ + 1));
    ++expected_;
  }
  void Post(std::size_t key, const Ticket& ticket) {
    Change([&] {
      letters_.emplace_back(key, ticket);  // Expect made room.
      --expected_;
    });
  }
  void Forget() {
    Change([&] { --expected_; });
  }
  void Close() {
    Change([&] { closed_ = true; });
  }

  // Waits. Empty once it is closed, and no more are expected.
  Letters Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(
        lock, [&] { return !letters_.empty() || (closed_ && expected_ == 0); });
    Letters taken = letters_;
    letters_.clear();
    return taken;
  }

 private:
  template <typename Edit>
  void Change(const Edit& edit) {
    {
      const std::lock_guard lock(mutex_);
      edit();
    }
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Letters letters_;
  std::size_t expected_ = 0;
  bool closed_ = false;
};

py::list OutputsOf(const Ticket& ticket) {
  py::list outputs;
  for (const OwnedTensor& output : ticket.Outputs())
    outputs.append(Wrap(output));
  return outputs;
}

void WaitInterruptibly(const Ticket& ticket) {
  constexpr std::chrono::milliseconds kBetweenSignalChecks(50);
  while (!ticket.Wait({})) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    const GilRelease unlocked;
    ticket.Wait(kBetweenSignalChecks);
  }
}

class PyBatcher {
 public:
  PyBatcher(std::size_t max_batch, double max_delay_ms, std::size_t max_queue)
      : batcher_({max_batch, FromMilliseconds("max_delay_ms", max_delay_ms),
                  max_queue}) {}

  Ticket Submit(const Endpoint& endpoint, const py::sequence& inputs,
                double timeout_ms, std::size_t key) {
    // Past this, other Python threads run during the copy.
    constexpr std::size_t kBytesUnderLock = std::size_t{64} << 10;
    const Duration timeout = FromMilliseconds("timeout_ms", timeout_ms);
    std::vector<OwnedTensor> owners;
    Device device;
    std::size_t bytes = 0;
    for (const py::object input : inputs) {
      const Tensor& tensor = owners.emplace_back(ToTensor(input));
      if (tensor.device() != Device()) device = tensor.device();
      bytes += tensor.numel() * tensor.element_size();
    }
    const std::vector<Tensor> views(owners.begin(), owners.end());
    const Handle handle = CurrentHandle(device);

    std::optional<GilRelease> unlocked;
    if (device != Device() || bytes > kBytesUnderLock) unlocked.emplace();
    mailbox_->Expect();
    try {
      const auto post = [mailbox = mailbox_, key](const Ticket& ticket) {
        mailbox->Post(key, ticket);
      };
      return batcher_.Submit(handle, endpoint, views, {timeout, post});
    } catch (...) {
      mailbox_->Forget();
      throw;
    }
  }

  // Submits requests of host tensors and waits for their outputs, with no
  // future or further thread in between. Ctrl-C cancels them.
  py::list RunAll(const Endpoint& endpoint,
                  const std::vector<std::vector<py::object>>& requests) {
    std::vector<std::vector<OwnedTensor>> owners(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
      for (const py::object& input : requests[i])
        owners[i].push_back(ToTensor(input));
    }
    // A GPU's batches keep to one thread, and so to one stream.
    const RequestOptions options{.background =
                                     endpoint.runner().device() != Device()};
    std::vector<Ticket> tickets;
    tickets.reserve(requests.size());
    try {
      for (const std::vector<OwnedTensor>& inputs : owners) {
        const std::vector<Tensor> views(inputs.begin(), inputs.end());
        tickets.push_back(batcher_.Submit({}, endpoint, views, options));
      }
      py::list results;
      for (const Ticket& ticket : tickets) {
        WaitInterruptibly(ticket);
        results.append(OutputsOf(ticket));
      }
      return results;
    } catch (...) {
      // No batch may be left running if the interpreter now exits.
      const GilRelease unlocked;
      for (const Ticket& ticket : tickets) ticket.Cancel();
      for (const Ticket& ticket : tickets) ticket.Wait();
      throw;
    }
  }

  Mailbox::Letters TakeEnded() {
    // A forked child never releases this copy, and so never destroys a
    // condition that a thread of its parent was waiting on.
    const std::shared_ptr<Mailbox> mailbox = mailbox_;
    Mailbox::Letters letters = mailbox->Take();
    if (letters.empty()) batcher_.Close();
    return letters;
  }

  void Stop() {
    batcher_.Stop();
    mailbox_->Close();
  }

  BatcherStatistics statistics() const { return batcher_.statistics(); }

 private:
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  Batcher batcher_;
};

py::list NamesOf(const std::vector<Port>& ports) {
  py::list names;
  for (const Port& port : ports) names.append(port.name);
  return names;
}

py::dict ToDict(const BatcherStatistics& statistics) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  using py::literals::operator""_a;
  const auto started =
      static_cast<double>(std::max<std::size_t>(statistics.started, 1));
  return py::dict(
      "submitted"_a = statistics.submitted, "refused"_a = statistics.refused,
      "waiting"_a = statistics.waiting, "succeeded"_a = statistics.succeeded,
      "failed"_a = statistics.failed, "timed_out"_a = statistics.timed_out,
      "cancelled"_a = statistics.cancelled, "batches"_a = statistics.batches,
      "batch_sizes"_a = statistics.batch_sizes, "reruns"_a = statistics.reruns,
      "padding_waste"_a = statistics.padding_waste(),
      "mean_queue_ms"_a =
          Milliseconds(statistics.total_queue_time).count() / started,
      "max_queue_ms"_a = Milliseconds(statistics.max_queue_time).count(),
      "cache_hits"_a = statistics.cache_hits,
      "cache_misses"_a = statistics.cache_misses,
      "cache_evictions"_a = statistics.cache_evictions);
}

PyObject* queue_full_error = nullptr;

void BindRequestErrors(py::module_& module) {
  queue_full_error = PyErr_NewExceptionWithDoc(
      "infini.ops.QueueFullError",
      "A batcher has no room for a request. Try again later.",
      PyExc_RuntimeError, nullptr);
  module.attr("QueueFullError") = py::handle(queue_full_error);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const RequestError& error) {
      PyObject* type = PyExc_RuntimeError;
      if (error.reason() == RequestError::Reason::kQueueFull)
        type = queue_full_error;
      if (error.reason() == RequestError::Reason::kTimedOut)
        type = PyExc_TimeoutError;
      py::set_error(type, error.what());
    }
  });
}

}  // namespace

void BindBatcher(py::module_& module) {
  using State = Ticket::State;
  BindRequestErrors(module);

  py::class_<Endpoint>(module, "Endpoint")
      .def(py::init<const Runner&, const Endpoint::Lengths&>())
      .def_static("ragged", &Endpoint::Ragged)
      .def("input_names",
           [](const Endpoint& self) { return NamesOf(self.inputs()); })
      .def("output_names", [](const Endpoint& self) {
        return NamesOf(self.runner().outputs());
      });

  py::class_<Ticket>(module, "Ticket")
      .def("cancel", &Ticket::Cancel)
      .def("is_cancelled",
           [](const Ticket& self) { return self.state() == State::kCancelled; })
      .def("has_started",
           [](const Ticket& self) {
             return self.state() == State::kRunning ||
                    self.state() == State::kSucceeded ||
                    self.state() == State::kFailed;
           })
      .def("outputs", &OutputsOf);

  py::class_<PyBatcher>(module, "Batcher")
      .def(py::init<std::size_t, double, std::size_t>())
      .def("submit", &PyBatcher::Submit)
      .def("run_all", &PyBatcher::RunAll)
      .def("take_ended", &PyBatcher::TakeEnded, py::call_guard<GilRelease>())
      .def("stop", &PyBatcher::Stop)
      .def("statistics",
           [](const PyBatcher& self) { return ToDict(self.statistics()); });
}

}  // namespace infini::ops::python
