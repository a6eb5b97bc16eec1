#include "graph/batching/batch.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "infini/functional_ops.h"

namespace infini::ops::batching {

using Kind = Signature::Source::Kind;

Batch::Batch(std::span<const std::shared_ptr<Queued>> requests)
    : signature_(*static_cast<Request&>(*requests.front()).signature) {
  requests_.reserve(requests.size());
  for (const auto& request : requests)
    requests_.push_back(static_cast<Request*>(request.get()));
  // The group's key has the padded size of every other extent.
  sizes_ = requests.front()->group;
  sizes_[kBatch] = 0;
  for (std::size_t place = 0; place < requests_.size(); ++place) {
    requests_[place]->place = place;
    requests_[place]->first_row = sizes_[kBatch];
    sizes_[kBatch] += requests_[place]->rows;
  }
}

bool Batch::CanRunAsOne() const {
  if (requests_.size() == 1) return true;
  // Effects happen once for each request, as they would without a batcher.
  if (!signature_.can_rerun()) return false;
  ExtentSizes alone = sizes_;
  for (const Request* request : requests_) {
    if (std::exchange(alone[kBatch], request->rows) == request->rows &&
        request != requests_.front())
      continue;
    if (!signature_.CanJoin(alone, rows())) return false;
  }
  return true;
}

std::size_t Batch::CountElements() const {
  std::size_t count = 0;
  for (const Request* request : requests_) {
    for (const StagedInput& input : request->inputs) count += input.elements();
  }
  return count;
}

std::size_t Batch::CountPaddedElements() const {
  std::size_t count = 0;
  for (const Signature::Source& source : signature_.sources()) {
    if (source.kind != Kind::kRequest) continue;
    const Port& port = signature_.request_ports()[source.index];
    std::size_t product = 1;
    for (std::size_t axis = 0; axis < source.axes.size(); ++axis) {
      const std::optional<std::size_t>& extent = source.axes[axis];
      product *= extent == kBatch ? signature_.BucketOf(kBatch, rows())
                 : extent         ? sizes_[*extent]
                                  : port.axes[axis].size;
    }
    count += product;
  }
  return count;
}

void Batch::Run(const PrivateStream& stream) const {
  const Handle& handle = stream.handle();
  const bool on_gpu = IsGpu(runner().device());
  const std::vector<Signature::Source>& sources = signature_.sources();
  std::vector<Tensor> layouts;
  SmallVector<const Tensor*> inputs;
  layouts.reserve(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i)
    inputs.push_back(
        &layouts.emplace_back(LayoutOf(sources[i], runner().inputs()[i])));
  // The requests go straight into the runner's slots.
  const graph::RunTensors::Gather gather = [this, &handle](std::size_t i,
                                                           const Tensor& slot) {
    const Signature::Source& source = signature_.sources()[i];
    const Port& port = runner().inputs()[i];
    switch (source.kind) {
      case Kind::kRequest:
        return Join(handle, source, port, slot);
      case Kind::kLengths:
        return ListLengths(source.index, port, slot);
      case Kind::kStarts:
        return ListStarts(slot);
    }
  };
  try {
    Share(handle, signature_.Run(handle, {inputs, &gather}, sizes_));
    if (on_gpu) Synchronize(handle);
  } catch (...) {
    stream.DiscardFaults();
    throw;
  }
}

// Parts that are all on the host are joined there, and cross in one copy.
Tensor Batch::LayoutOf(const Signature::Source& source,
                       const Port& port) const {
  const bool is_on_gpu =
      source.kind == Kind::kRequest &&
      std::ranges::any_of(requests_, [&](const Request* request) {
        return IsGpu(request->inputs[source.index].device());
      });
  Tensor::Shape shape;
  for (const std::optional<std::size_t>& extent : source.axes)
    shape.push_back(extent ? sizes_[*extent] : port.axes[shape.size()].size);
  return {nullptr, shape, port.dtype, is_on_gpu ? port.device : Device()};
}

void Batch::Join(const Handle& handle, const Signature::Source& source,
                 const Port& port, const Tensor& joined) const {
  std::size_t elements = 0;
  for (const Request* request : requests_)
    elements += request->inputs[source.index].elements();
  const bool pads = elements < joined.numel();

  if (!pads && !IsGpu(joined.device()) && joined.footprint().dense) {
    auto* next = static_cast<std::byte*>(const_cast<void*>(joined.data()));
    for (const Request* request : requests_) {
      const StagedInput& part = request->inputs[source.index];
      next = std::copy_n(part.data(), part.elements() * joined.element_size(),
                         next);
    }
    return;
  }

  if (pads)
    functional::Fill(handle, {}, joined, port.filler.value_or(0), joined);
  Tensor::Shape shape(joined.shape());
  for (const Request* request : requests_) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto& extent = source.axes[axis])
        shape[axis] = request->sizes[*extent];
    }
    request->inputs[source.index].CopyTo(
        handle, request->PartOf(joined, source.axes, shape));
  }
}

void Batch::ListLengths(std::size_t extent, const Port& port,
                        const Tensor& slot) const {
  void* const lengths = const_cast<void*>(slot.data());
  const auto fill = [&]<typename Integer>(Integer* next) {
    for (const Request* request : requests_) {
      const std::size_t length = request->sizes[extent];
      if (!std::in_range<Integer>(length))
        ThrowInvalid("the length ", length, " does not fit input ", port.name,
                     ", which is ", port.dtype, "; declare it as int64");
      next = std::fill_n(next, request->rows, static_cast<Integer>(length));
    }
  };
  if (port.dtype == DataType::kInt32) {
    fill(static_cast<std::int32_t*>(lengths));
  } else {
    fill(static_cast<std::int64_t*>(lengths));
  }
}

void Batch::ListStarts(const Tensor& slot) const {
  if (!std::in_range<std::int32_t>(rows()))
    ThrowInvalid("the request's ", rows(), " rows do not fit int32 starts");
  auto* const starts =
      static_cast<std::int32_t*>(const_cast<void*>(slot.data()));
  std::fill_n(starts, slot.numel(), static_cast<std::int32_t>(rows()));
  for (const Request* request : requests_)
    starts[request->place] = static_cast<std::int32_t>(request->first_row);
}

void Batch::Share(const Handle& handle,
                  std::vector<OwnedTensor> results) const {
  using Outputs = std::vector<OwnedTensor>;
  const auto has_rows = [](const AxisExtents& axes) {
    return std::find(axes.begin(), axes.end(), kBatch) != axes.end();
  };
  const std::vector<AxisExtents>& axes = signature_.output_axes();
  const auto outputs = std::make_shared<const Outputs>(std::move(results));
  for (Request* request : requests_) request->batch_outputs = outputs;
  if (signature_.is_ragged() || std::ranges::all_of(axes, has_rows)) return;

  // An output without rows is the same for all, yet each may write to it.
  for (Request* request : requests_) {
    const auto own = std::make_shared<Outputs>();
    for (const OwnedTensor& output : *outputs) {
      own->push_back(has_rows(axes[own->size()])
                         ? output
                         : Snapshot(handle, output, output.device()));
    }
    request->batch_outputs = own;
  }
}

}  // namespace infini::ops::batching
