#include "graph/batching/batch.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "eager/backend.h"
#include "eager/refuse.h"
#include "infini/functional_ops.h"

namespace infini::ops::batching {
namespace {

// The part of a joined tensor that has `sizes` and starts at `first_row`.
Tensor PartOf(const Tensor& joined, const AxisExtents& axes,
              const ExtentSizes& sizes, std::size_t first_row) {
  Tensor::Shape shape(joined.shape());
  Tensor::Stride offset = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::optional<std::size_t>& extent = axes[axis];
    if (!extent) continue;
    shape[axis] = sizes[*extent];
    if (*extent == kBatch)
      offset = static_cast<Tensor::Stride>(first_row) * joined.strides()[axis];
  }
  return joined.Restride(shape, joined.strides(), offset);
}

// `from` is row-major, and on the host unless `to` is on a GPU.
void CopyPart(const Handle& handle, const Tensor& from, Tensor to) {
  if (from.device() != to.device()) {
    CopyPart(handle, Snapshot(handle, from, to.device()), to);
  } else if (IsGpu(to.device()) || !to.footprint().dense) {
    functional::Copy(handle, {}, from, false, to);
  } else {
    std::copy_n(static_cast<const std::byte*>(from.data()),
                from.footprint().bytes(), static_cast<std::byte*>(to.data()));
  }
}

void DiscardFaults(const Handle& handle) {
  try {
    Synchronize(handle);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first error is told.
  }
}

}  // namespace

Batch::Batch(std::span<const std::shared_ptr<Queued>> requests)
    : signature_(*static_cast<Request&>(*requests.front()).signature) {
  requests_.reserve(requests.size());
  for (const auto& request : requests)
    requests_.push_back(static_cast<Request*>(request.get()));
  // Past its first place, the key of a group holds the joined sizes.
  sizes_ = requests.front()->group;
  sizes_[kBatch] = 0;
  for (const Request* request : requests_) sizes_[kBatch] += request->rows;
}

std::size_t Batch::CountElements() const {
  std::size_t count = 0;
  for (const Request* request : requests_) {
    for (const StagedInput& input : request->inputs)
      count += input.tensor.numel();
  }
  return count;
}

std::size_t Batch::CountPaddedElements() const {
  std::size_t count = 0;
  for (const Signature::Source& source : signature_.sources()) {
    if (source.is_lengths) continue;
    const Port& port = signature_.request_ports()[source.index];
    std::size_t product = 1;
    for (std::size_t axis = 0; axis < source.axes.size(); ++axis) {
      const std::optional<std::size_t>& extent = source.axes[axis];
      product *= extent ? signature_.RunSize(*extent, sizes_[*extent])
                        : port.axes[axis].size;
    }
    count += product;
  }
  return count;
}

void Batch::Run(const Handle& handle) const {
  const bool on_gpu = IsGpu(runner().device());
  std::vector<OwnedTensor> joined;
  try {
    for (const Signature::Source& source : signature_.sources()) {
      const Port& port = runner().inputs()[joined.size()];
      const OwnedTensor input = source.is_lengths
                                    ? ListLengths(source.index, port)
                                    : Join(handle, source, port);
      joined.push_back(input.device() == port.device
                           ? input
                           : Snapshot(handle, input, port.device));
    }
    const std::vector<Tensor> views(joined.begin(), joined.end());
    Split(handle, runner().Run(handle, views));
    if (on_gpu) Synchronize(handle);
  } catch (...) {
    // The next run must not be blamed for them.
    if (on_gpu) DiscardFaults(handle);
    throw;
  }
}

OwnedTensor Batch::Join(const Handle& handle, const Signature::Source& source,
                        const Port& port) const {
  // Parts that are all on the host are joined there, and cross in one copy.
  Device device;
  std::size_t elements = 0;
  for (const Request* request : requests_) {
    const Tensor& part = request->inputs[source.index].tensor;
    if (IsGpu(part.device())) device = part.device();
    elements += part.numel();
  }
  Tensor::Shape shape;
  for (const std::optional<std::size_t>& extent : source.axes)
    shape.push_back(extent ? sizes_[*extent] : port.axes[shape.size()].size);
  OwnedTensor joined = Empty(handle, shape, port.dtype, device);
  if (elements < joined.numel())
    functional::Fill(handle, {}, joined, port.filler.value_or(0), joined);

  std::size_t row = 0;
  for (const Request* request : requests_) {
    CopyPart(handle, request->inputs[source.index].tensor,
             PartOf(joined, source.axes, request->sizes, row));
    row += request->rows;
  }
  return joined;
}

OwnedTensor Batch::ListLengths(std::size_t extent, const Port& port) const {
  OwnedTensor lengths = Allocate({rows()}, port.dtype);
  const auto fill = [&]<typename Integer>(Integer* next) {
    for (const Request* request : requests_) {
      const std::size_t length = request->sizes[extent];
      if (!std::in_range<Integer>(length))
        Refuse("the length ", length, " does not fit input ", port.name);
      next = std::fill_n(next, request->rows, static_cast<Integer>(length));
    }
  };
  if (port.dtype == DataType::kInt32) {
    fill(static_cast<std::int32_t*>(lengths.data()));
  } else {
    fill(static_cast<std::int64_t*>(lengths.data()));
  }
  return lengths;
}

void Batch::Split(const Handle& handle,
                  const std::vector<OwnedTensor>& outputs) const {
  std::size_t row = 0;
  for (Request* request : requests_) {
    request->outputs.clear();
    request->outputs.reserve(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const AxisExtents& axes = signature_.output_axes()[i];
      const Tensor part = PartOf(outputs[i], axes, request->sizes, row);
      // An output without rows is the same for all, yet each may write to it.
      const bool is_shared = std::count(axes.begin(), axes.end(), kBatch) == 0;
      request->outputs.push_back(is_shared
                                     ? Snapshot(handle, part, part.device())
                                     : OwnedTensor(part));
    }
    row += request->rows;
  }
}

}  // namespace infini::ops::batching
