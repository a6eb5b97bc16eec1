// Work is silently left out of a recording.
#include <array>
#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "tests/hazards/on_each_device.h"

#define EXPECT_REPLAYED(name, ...)                    \
  ExpectReplayed(#name, [&](InfiniOpsHandle on) {     \
    return infiniOps##name(on, nullptr, __VA_ARGS__); \
  })

namespace infini::test {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Call = std::function<InfiniOpsStatus(InfiniOpsHandle)>;

class OmissionHazard : public OnEachDevice {
 protected:
  // The call may read x_, and must write y_.
  void ExpectReplayed(const char* name, const Call& call) {
    SCOPED_TRACE(name);
    const Bytes junk(64, 0x47);
    const auto reset = [&](float phase) {
      Write(x_, Wave(16, phase));
      Write(y_, junk);
    };
    EXPECT_OK(other_.Finish(call(other_.handle)));
    reset(0);
    const CExec exec = Record([&] { EXPECT_OK(call(handle)); });
    EXPECT_EQ(Read<std::uint8_t>(y_), junk);
    reset(0.5);
    Launch(exec);
    const Bytes replayed = Read<std::uint8_t>(y_);
    EXPECT_NE(replayed, junk);
    reset(0.5);
    EXPECT_OK(call(handle));
    EXPECT_EQ(replayed, Read<std::uint8_t>(y_));
  }

  CTensor X(const Ints& shape) { return View(x_, 0, shape); }
  CTensor Y(const Ints& shape, InfiniOpsDataType dtype = kFloat32) {
    CTensor tensor = View(y_, 0, shape);
    EXPECT_OK(infiniOpsSetTensorDataType(tensor, dtype));
    return tensor;
  }

  // Gives 1 if `function` takes only tensors, and those of 4 x 4 suit it.
  template <typename... Arguments>
  int ExpectReplayedIfPlain(InfiniOpsStatus (*function)(InfiniOpsHandle,
                                                        InfiniOpsConfig,
                                                        Arguments...)) {
    if constexpr ((std::is_same_v<Arguments, InfiniOpsTensor> && ...)) {
      for (const auto dtype : {kFloat32, INFINI_OPS_DATA_TYPE_BOOL, kInt32}) {
        const CTensor out = Y({4, 4}, dtype);
        const CTensor& in = dtype == kInt32 ? ints_ : x_;
        const Call call = [&](InfiniOpsHandle on) {
          const auto pass = [&](auto... each) {
            return function(on, nullptr, each...);
          };
          std::array<InfiniOpsTensor, sizeof...(Arguments)> tensors{};
          tensors.fill(in);
          tensors.back() = out;
          return std::apply(pass, tensors);
        };
        if (Finish(call(handle)) != INFINI_OPS_STATUS_SUCCESS) continue;
        ExpectReplayed("a plain operator", call);
        return 1;
      }
    }
    return 0;
  }

  Bench other_{device};
  const CTensor x_ = Put(Wave(16), {4, 4});
  const CTensor y_ = Full({4, 4}, 0);
  const CTensor ints_ = Full({4, 4}, 3, kInt32);
};

TEST_P(OmissionHazard, OperatorsOfTensorsAlone) {
  const auto count_plain = [&](auto... functions) {
    return (ExpectReplayedIfPlain(functions) + ...);
  };
  const int count = count_plain(
#include "tests/operator_functions.inc"
  );
  EXPECT_GT(count, 80);
}

TEST_P(OmissionHazard, ElementwiseAndMovingOperators) {
  const CTensor order = Put(Ints{3, 1, 0, 2}, {4}, kInt64);
  const CTensor mask = Full({4, 4}, 1, INFINI_OPS_DATA_TYPE_BOOL);
  const CTensor row = X({4});
  const InfiniOpsTensor rows[] = {row, row, row, row};
  EXPECT_REPLAYED(Sub, x_, row, 2, y_);
  EXPECT_REPLAYED(Gelu, x_, "tanh", y_);
  EXPECT_REPLAYED(SiluAndMul, x_, Y({4, 2}));
  EXPECT_REPLAYED(Where, mask, x_, row, y_);
  EXPECT_REPLAYED(MaskedFill, x_, mask, X({}), y_);
  EXPECT_REPLAYED(Copy, row, false, y_);
  EXPECT_REPLAYED(Fill, y_, X({1}), y_);
  EXPECT_REPLAYED(Arange, 0, 16, 1, Y({16}));
  EXPECT_REPLAYED(Cat, rows, 4, 0, Y({16}));
  EXPECT_REPLAYED(Embedding, order, x_, y_);
  EXPECT_REPLAYED(IndexSelect, x_, order, 1, y_);
  EXPECT_REPLAYED(Gather, x_, ints_, 0, false, y_);
  EXPECT_REPLAYED(AllReduce, x_, "sum", y_);
  EXPECT_REPLAYED(AllGather, x_, 0, y_);
  EXPECT_REPLAYED(Broadcast, x_, 0, y_);
}

TEST_P(OmissionHazard, OperatorsOnRows) {
  const CTensor row = X({4});
  const CTensor spare = New({4, 4});
  const CTensor places = New({4, 2}, kInt64);
  const CTensor experts = New({4, 2}, kInt32);
  const std::int64_t one = 1;
  EXPECT_REPLAYED(Linear, x_, x_, row, y_);
  EXPECT_REPLAYED(Conv2dString, X({1, 4, 4}), X({1, 1, 3, 3}), nullptr, &one, 1,
                  "same", &one, 1, 1, Y({1, 4, 4}));
  EXPECT_REPLAYED(RmsNorm, x_, row, y_);
  EXPECT_REPLAYED(AddRmsNorm, x_, x_, row, y_, spare);
  EXPECT_REPLAYED(FusedAddRmsNorm, y_, x_, nullptr, 1e-6);
  EXPECT_REPLAYED(LayerNorm, x_, row, row, 1e-5, y_);
  EXPECT_REPLAYED(Softmax, x_, 0, nullptr, y_);
  EXPECT_REPLAYED(LogSoftmax, x_, 1, nullptr, y_);
  EXPECT_REPLAYED(Sum, x_, &one, 1, false, nullptr, Y({4}));
  EXPECT_REPLAYED(Mean, x_, &one, 1, false, nullptr, Y({4}));
  EXPECT_REPLAYED(Amax, x_, &one, 1, false, Y({4}));
  EXPECT_REPLAYED(Amin, x_, &one, 1, false, Y({4}));
  EXPECT_REPLAYED(Cumsum, x_, 1, nullptr, y_);
  EXPECT_REPLAYED(Argmax, x_, &one, false, Y({4}, kInt64));
  EXPECT_REPLAYED(Topk, x_, 2, 1, true, true, Y({4, 2}), places);
  EXPECT_REPLAYED(TopkSoftmax, x_, nullptr, nullptr, true, Y({4, 2}), places,
                  experts);
}

TEST_P(OmissionHazard, OperatorsOnImagesAndIndices) {
  const CTensor order = Put(Ints{3, 1, 0, 1}, {4}, kInt64);
  const CTensor image = X({1, 4, 4});
  const std::int64_t zero = 0;
  const std::int64_t one = 1;
  const std::int64_t two = 2;
  const double half = 0.5;
  const std::int64_t margins[] = {1, 1};
  EXPECT_REPLAYED(Convolution, X({1, 1, 4}), X({1, 1, 2}), nullptr, &two, 1,
                  &zero, 1, &one, 1, true, &zero, 1, 1, Y({1, 1, 8}));
  EXPECT_REPLAYED(MaxPool2d, image, &two, 1, nullptr, 0, &zero, 1, &one, 1,
                  false, false, Y({1, 2, 2}), nullptr);
  EXPECT_REPLAYED(Resize, image, nullptr, 0, &half, "linear", false, false,
                  nullptr, nullptr, nullptr, Y({1, 4, 2}));
  EXPECT_REPLAYED(Pad, X({4}), margins, 2, "reflect", 0, Y({6}));
  EXPECT_REPLAYED(GroupNorm, image, 2, nullptr, nullptr, 1e-5, Y({1, 4, 4}));
  EXPECT_REPLAYED(Argsort, X({8}), 0, false, false, Y({8}, kInt64));
  EXPECT_REPLAYED(IndexCopy, x_, order, x_, 0, y_);
  EXPECT_REPLAYED(ScatterScalar, X({4}), order, 2, 0, Y({4}));
}

// ReplayHazard has `sample`.
TEST_P(OmissionHazard, OperatorsOfADecoder) {
  const CTensor order = Put(Ints{3, 1, 0, 2}, {4}, kInt64);
  const CTensor ends = Put(std::vector{0, 4}, {2}, kInt32);
  const CTensor cache = New({1, 4, 1, 4});
  const CTensor two = Full({4}, 2, kInt32);
  const CTensor whole = Full({4}, 1);
  const CTensor tokens = X({4, 1, 4});
  const CTensor heads = X({1, 4, 1, 4});
  const std::int64_t seed = 1;
  EXPECT_REPLAYED(RotaryEmbedding, order, y_, nullptr, x_, 4, true);
  EXPECT_REPLAYED(ReshapeAndCacheFlash, tokens, tokens, order, nullptr, nullptr,
                  "auto", Y({1, 4, 1, 4}), cache);
  EXPECT_REPLAYED(FlashAttnWithKvcache, heads, heads, heads, Y({1, 4, 1, 4}));
  EXPECT_REPLAYED(FlashAttnVarlenFunc, tokens, tokens, tokens, ends, ends, 4, 4,
                  Y({4, 1, 4}));
  EXPECT_REPLAYED(TopKTopPSamplingFromLogits, x_, two, whole, nullptr, "joint",
                  true, false, &seed, &seed, Y({4}, kInt32));
}

INSTANTIATE_ON_EACH_DEVICE(OmissionHazard);

}  // namespace
}  // namespace infini::test
