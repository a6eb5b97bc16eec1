// Prefill attention in 16 bits through cuDNN. The library trusts its indices,
// so it gets checked copies, and only the sequences in which every query sees a
// key. The tiled kernel follows it, and does the rest.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "eager/gpu/attention/attention.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/tuning.h"

namespace infini::ops::gpu {
namespace {

using enum DnnAttention::Argument;

// Fewer would leave most of the library's tile empty.
constexpr std::size_t kMinQueries = 16;
// No tile of the library's has more rows.
constexpr std::size_t kTileRows = 256;
constexpr std::size_t kMaxWidth = 256;
constexpr std::size_t kMaxBiasElements = std::size_t{1} << 27;
constexpr std::ptrdiff_t kElementSize = 2;

// A block for each sequence writes its int32 arguments.
struct IndexKernel {
  static INFINI_DEVICE void Store(std::byte* element, std::int64_t value) {
    *reinterpret_cast<std::int32_t*>(element) =
        static_cast<std::int32_t>(value);
  }

  // Whether all pages with keys in [first, end) exist. Any other entry names
  // page 0, since the library reads whole tiles.
  INFINI_DEVICE bool CopyPages(Frame frame, std::int64_t first,
                               std::int64_t end) const {
    const CacheMap& map = attention.cache.map;
    unsigned missing = 0;
    for (std::int64_t i = ThreadIndex(); i < table_width; i += BlockSize()) {
      const std::int64_t position = i * map.page_size();
      const std::int64_t page =
          position < end && position + map.page_size() > first
              ? map.PageOf(frame, BlockIndex(), position)
              : 0;
      const bool exists = page >= 0 && page < attention.cache.pages.limit;
      missing |= !exists;
      Store(table.At(frame, BlockIndex(), i), exists ? page : 0);
    }
    return ReduceBlock(missing, Plus()) == 0;
  }

  INFINI_DEVICE void StoreOffsets(Frame frame, std::size_t sequence) const {
    const auto store = [&](const Accessor& offsets, const Accessor& tensor,
                           std::int64_t row) {
      Store(offsets.At(frame, sequence), row * tensor.stride(1) / kElementSize);
    };
    const std::int64_t query = attention.query_starts.IndexAt(frame, sequence);
    store(query_offsets, attention.query_accessor, query);
    store(out_offsets, attention.out, query);
    if (!key_offsets) return;
    const std::int64_t key = attention.cache.map.PageOf(frame, sequence, 0);
    store(key_offsets, attention.keys, key);
    store(value_offsets, attention.values, key);
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t sequence = BlockIndex();
    const std::size_t queries = attention.QueriesOf(frame, sequence).count;
    // If the first query sees a key, all do. With a bad length it sees none.
    const auto query = attention.QueryAt(frame, sequence, 0, 0);
    const std::int64_t keys = queries > kFewQueries && query.first < query.end
                                  ? attention.cache.map.End(frame, sequence)
                                  : 0;
    const bool is_taken = CopyPages(frame, query.first, keys) && keys > 0;
    if (ThreadIndex() > 0) return;
    Store(query_lengths.At(frame, sequence),
          is_taken ? static_cast<std::int64_t>(queries) : 0);
    Store(key_lengths.At(frame, sequence), is_taken ? keys : 0);
    if (!query_offsets) return;
    StoreOffsets(frame, sequence);
    if (sequence + 1 == attention.sequences) StoreOffsets(frame, sequence + 1);
  }

  Attention attention;
  std::int64_t table_width;
  Accessor query_lengths;
  Accessor key_lengths;
  Accessor table;
  Accessor query_offsets;
  Accessor out_offsets;
  Accessor key_offsets;
  Accessor value_offsets;
};

// A thread for each pack copies the mask as terms to add, in aligned rows.
struct BiasKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() >= items) return;
    const std::size_t row = ItemIndex() / PacksIn(keys);
    const std::size_t begin = ItemIndex() % PacksIn(keys) * kPackSize;
    const Run from{mask.At(frame, row / queries / heads, row / queries % heads,
                           row % queries),
                   mask.stride(3), keys, mask.dtype()};
    Pack<float> terms;
    if (rt::IsFloat(mask.dtype())) {
      terms = from.Load(begin);
    } else {
      const auto visible = from.As(std::uint8_t{}).Load<std::uint8_t>(begin);
      INFINI_FOR_PACK(i) terms[i] = visible[i] != 0 ? 0 : kMasked;
    }
    Run{bias.At(frame, ItemIndex()), kElementSize, kPackSize, bias.dtype()}
        .Store(0, terms);
  }

  Accessor mask;
  Accessor bias;  // [pack, element]
  std::size_t heads;
  std::size_t queries;
  std::size_t keys;
  std::size_t items;
};

// Describes a call as the library wants it, or finds why it cannot be.
class Translation {
 public:
  explicit Translation(const Attention& attention) : attention_(attention) {
    CheckOptions();
    if (obstacle_ != nullptr) return;
    const CacheMap& map = attention.cache.map;
    problem_.scale = attention.scale;
    problem_.has_lengths = attention.aligns_to_end;
    problem_.is_causal = attention.window.right == 0;
    if (attention.window.left < map.capacity())
      problem_.window = static_cast<std::int32_t>(attention.window.left + 1);
    problem_.packs_queries = static_cast<bool>(attention.query_starts);
    problem_.packs_keys = problem_.packs_queries && !map.has_table();
    if (map.has_table()) {
      problem_.table_width = static_cast<std::int64_t>(
          DivideUp(AlignUp(map.capacity(), kTileRows), map.page_size()));
    }
    const auto queries = [&](const Accessor& tensor, std::size_t width) {
      return Describe(tensor, attention.sequences, attention.heads,
                      attention.queries, width, problem_.packs_queries);
    };
    const auto keys = [&](const Accessor& tensor, std::size_t width) {
      return Describe(
          tensor, map.has_table() ? map.pages() : attention.sequences,
          attention.key_heads(), map.page_size(), width, problem_.packs_keys);
    };
    problem_.query = queries(attention.query_accessor, attention.key_width);
    problem_.out = queries(attention.out, attention.value_width);
    problem_.key = keys(attention.keys, attention.key_width);
    problem_.value = keys(attention.values, attention.value_width);
    if (attention.mask) DescribeBias();
  }

  // Null if there is none.
  const char* obstacle() const { return obstacle_; }
  const DnnAttention& problem() const { return problem_; }

 private:
  static constexpr std::int64_t kMaxIndex =
      std::numeric_limits<std::int32_t>::max();

  void Require(bool condition, const char* obstacle) {
    if (!condition && obstacle_ == nullptr) obstacle_ = obstacle;
  }

  void CheckOptions() {
    const Attention& call = attention_;
    const CacheMap& map = call.cache.map;
    const DataType dtype = call.out.dtype();
    Require(call.query_accessor.dtype() == dtype &&
                call.keys.dtype() == dtype && call.values.dtype() == dtype &&
                (!call.mask || !rt::IsFloat(call.mask.dtype()) ||
                 call.mask.dtype() == dtype),
            "attention has several dtypes, or rotates its queries");
    Require(call.key_width % kPackSize == 0 &&
                call.value_width % kPackSize == 0 &&
                std::max(call.key_width, call.value_width) <= kMaxWidth,
            "attention's head size is not a multiple of 8 up to 256");
    Require(
        call.softcap == 0 && !call.slopes && !call.log_sums && !call.moves_keys,
        "attention has softcap, alibi_slopes, softmax_lse, "
        "cache_batch_idx or cache_leftpad");
    // The library takes the maximum of a row before it scales it.
    Require(call.scale > 0 && call.scale < -kMasked,
            "attention's scale is not positive and finite");
    Require(call.window.right == 0 || !call.window.is_local(),
            "attention's window is not causal");
    Require(!map.has_table() ||
                std::has_single_bit(static_cast<std::size_t>(map.page_size())),
            "attention's page size is not a power of 2");
    Require(map.capacity() < kMaxIndex / 2,
            "attention's tensors are too large");
  }

  DnnTensor Describe(const Accessor& tensor, std::size_t count,
                     std::size_t heads, std::size_t positions,
                     std::size_t width, bool is_packed) {
    DnnTensor layout{
        tensor.dtype(),
        {static_cast<std::int64_t>(count), static_cast<std::int64_t>(heads),
         static_cast<std::int64_t>(positions),
         static_cast<std::int64_t>(width)},
        {0, 0, 0, 1}};
    bool is_regular = tensor.stride(3) == kElementSize;
    std::int64_t span = layout.shape[3];
    // The library's axis, and ours. One of extent 1 gets a plausible stride.
    for (const auto& [axis, own_axis] :
         {std::pair{1, 2}, std::pair{2, 1}, std::pair{0, 0}}) {
      if (is_packed && axis == 0) break;
      const std::int64_t stride = layout.shape[axis] > 1
                                      ? tensor.stride(own_axis) / kElementSize
                                      : span;
      is_regular &= stride >= (is_packed ? span : layout.shape[3]) &&
                    stride * kElementSize % kDnnAlignment == 0;
      layout.strides[axis] = stride;
      span = std::max(span, stride * layout.shape[axis]);
    }
    Require(is_regular, "attention's rows are strided, shared or misaligned");
    Require(span <= kMaxIndex, "attention's tensors are too large");
    if (is_packed && obstacle_ == nullptr) {
      // This only bounds the lengths, so many calls can share a plan.
      layout.shape[2] = static_cast<std::int64_t>(
          std::bit_ceil(std::max(positions, kTileRows)));
      layout.strides[0] = layout.shape[2] * layout.strides[2];
    }
    return layout;
  }

  void DescribeBias() {
    const auto extent = [&](std::size_t axis) {
      return attention_.mask.stride(axis) != 0 ? problem_.query.shape[axis] : 1;
    };
    const std::int64_t keys = problem_.key.shape[2];
    const auto row = static_cast<std::int64_t>(AlignUp(keys, kPackSize));
    const std::int64_t head = problem_.query.shape[2] * row;
    problem_.bias = {problem_.query.dtype,
                     {extent(0), extent(1), problem_.query.shape[2], keys},
                     {extent(1) * head, head, row, 1}};
    Require(static_cast<std::size_t>(extent(0) * extent(1) * head) <=
                kMaxBiasElements,
            "attention's tensors are too large");
  }

  const Attention& attention_;
  DnnAttention problem_{};
  const char* obstacle_ = nullptr;
};

// For any other call, our own kernel is the intended one.
bool IsPrefillIn16Bits(const Attention& attention) {
  // A packed call may hold a decoding query for each of its other sequences.
  const std::size_t others =
      attention.query_starts ? attention.sequences - 1 : 0;
  return attention.out.dtype() != DataType::kFloat32 &&
         attention.sequences > 0 && attention.queries >= kMinQueries + others &&
         attention.key_width > 0 && attention.value_width > 0 &&
         attention.cache.map.capacity() > 0 && attention.cache.map.pages() > 0;
}

void PrepareBias(const Attention& attention, const DnnTensor& layout,
                 Device device, DnnCall& call, Kernel& kernel) {
  const auto extent = [&](std::size_t axis) {
    return static_cast<std::size_t>(layout.shape[axis]);
  };
  const std::size_t items =
      extent(0) * extent(1) * extent(2) * PacksIn(extent(3));
  const Accessor bias(
      Operand(kernel.Scratch(Shape{items, kPackSize}, layout.dtype, device)));
  call.Bind(kBias, bias);
  AddLaunch(
      kernel, Geometry::ForItems(items),
      BiasKernel{attention.mask, bias, extent(1), extent(2), extent(3), items});
}

// Returns the query lengths.
Accessor PrepareIndices(const Attention& attention, const DnnAttention& problem,
                        Device device, DnnCall& call, Kernel& kernel) {
  const auto reserve = [&](bool present, int argument, std::size_t width = 1) {
    if (!present) return Accessor();
    const Accessor indices(Operand(kernel.Scratch(
        Shape{attention.sequences + 1, width}, DataType::kInt32, device)));
    call.Bind(argument, indices);
    return indices;
  };
  const auto width = static_cast<std::size_t>(problem.table_width);
  const IndexKernel body{attention,
                         problem.table_width,
                         reserve(true, kQueryLengths),
                         reserve(true, kKeyLengths),
                         reserve(width > 0, kPageTable, width),
                         reserve(problem.packs_queries, kQueryOffsets),
                         reserve(problem.packs_queries, kOutOffsets),
                         reserve(problem.packs_keys, kKeyOffsets),
                         reserve(problem.packs_keys, kValueOffsets)};
  AddLaunch(kernel, {attention.sequences, Geometry::WholeWarps(width, 512)},
            body);
  return body.query_lengths;
}

}  // namespace

std::optional<LibraryAttention> PrepareLibraryAttention(
    const Attention& attention, Device device, Kernel& kernel) {
  if (!IsPrefillIn16Bits(attention) || !DnnCall::IsWanted())
    return std::nullopt;
  const Translation translation(attention);
  if (translation.obstacle() != nullptr) {
    NoteDnnFallback(translation.obstacle());
    return std::nullopt;
  }
  const DnnAttention& problem = translation.problem();
  auto call = DnnCall::Prepare(
      problem,
      Tuned("attention.engine",
            {attention.queries * attention.heads, attention.value_width},
            {0, 1, 2}),
      device, kernel);
  if (!call) return std::nullopt;
  call->Bind(kQuery, attention.query_accessor);
  call->Bind(kKey, attention.keys);
  call->Bind(kValue, attention.values);
  call->Bind(kOut, attention.out);
  if (problem.bias)
    PrepareBias(attention, *problem.bias, device, *call, kernel);
  Accessor lengths;
  if (problem.has_lengths)
    lengths = PrepareIndices(attention, problem, device, *call, kernel);
  return LibraryAttention{*call, lengths};
}

}  // namespace infini::ops::gpu
