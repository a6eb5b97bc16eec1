// Quantised constants from C. tests/python/operators has the formats' own
// tests.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/cpp/c_support.h"

namespace infini::test {
namespace {

constexpr auto kPlain = INFINI_OPS_WEIGHT_FORMAT_PLAIN;
constexpr auto kQ4_0 = INFINI_OPS_WEIGHT_FORMAT_Q4_0;
constexpr auto kQ8_0 = INFINI_OPS_WEIGHT_FORMAT_Q8_0;
constexpr auto kUnsupported = INFINI_OPS_STATUS_NOT_SUPPORTED;

InfiniOpsWeightFormat FormatOf(InfiniOpsTensor tensor) {
  auto format = static_cast<InfiniOpsWeightFormat>(-1);
  EXPECT_OK(infiniOpsGetTensorWeightFormat(tensor, &format));
  return format;
}

// One block of Q4_0 with the scale 0.5, whose bytes hold the codes 1 and 15.
std::vector<std::uint8_t> OneBlock() {
  std::vector<std::uint8_t> block(18, 0xf1);
  block[0] = 0x00;
  block[1] = 0x38;
  return block;
}

TEST(CQuantizationTest, BlocksBecomeAConstantOfTheirValues) {
  std::vector<std::uint8_t> block = OneBlock();
  const Ints shape = {1, 32};
  CTensor weight;
  ASSERT_OK(infiniOpsCreateConstantFromBlocks(block.data(), block.size(), kQ4_0,
                                              2, shape.data(), kCpu, 0,
                                              weight.Receive()));
  std::ranges::fill(block, 0);
  EXPECT_EQ(FormatOf(weight), kQ4_0);

  Ints ids = {0};
  Floats values(32);
  const CTensor out = Describe(values, shape);
  ASSERT_OK(infiniOpsEmbedding(nullptr, nullptr, Describe(ids), weight, out));
  Floats expected(32, 3.5F);
  std::fill_n(expected.begin(), 16, -3.5F);
  EXPECT_EQ(values, expected);
  EXPECT_EQ(FormatOf(out), kPlain);
  EXPECT_REFUSED(infiniOpsFillScalar(nullptr, nullptr, weight, 0, weight),
                 "constant");
}

TEST(CQuantizationTest, ExpertsAreQuantisedAtOnceDuringACapture) {
  // A largest magnitude of 127 makes Q8_0 exact on whole numbers.
  Floats experts(64, 1), row(32, 2), result(2);
  experts[0] = row[1] = 127;
  experts[32] = -127;
  Ints ids = {1, 0};
  const CHandle handle = NewHandle();
  CTensor weight;
  ASSERT_OK(infiniOpsBeginCapture(handle));
  ASSERT_OK(infiniOpsQuantize(handle, Describe(experts, {2, 1, 32}), kQ8_0,
                              weight.Receive()));
  ASSERT_OK(infiniOpsGroupedLinear(handle, nullptr, Describe(row, {1, 32}),
                                   weight, Describe(ids),
                                   Describe(result, {2, 1})));
  const CExec exec = EndAndInstantiate(handle);
  EXPECT_EQ(FormatOf(weight), kQ8_0);
  weight.Reset();
  std::ranges::fill(experts, 0);
  ASSERT_OK(infiniOpsLaunchGraph(handle, exec));
  EXPECT_EQ(result, (Floats{-254 + 127 + 60, 254 + 127 + 60}));
}

TEST(CQuantizationTest, EachFormatHasItsNumberAndItsBlock) {
  struct Row {
    InfiniOpsWeightFormat format;
    const char* name;
    std::size_t size;
    std::size_t bytes;
  };
  const std::vector<Row> rows = {
      {kQ8_0, "q8_0", 32, 34},
      {kQ4_0, "q4_0", 32, 18},
      {INFINI_OPS_WEIGHT_FORMAT_Q4_1, "q4_1", 32, 20},
      {INFINI_OPS_WEIGHT_FORMAT_Q5_0, "q5_0", 32, 22},
      {INFINI_OPS_WEIGHT_FORMAT_Q5_1, "q5_1", 32, 24},
      {INFINI_OPS_WEIGHT_FORMAT_Q4_K, "q4_k", 256, 144},
      {INFINI_OPS_WEIGHT_FORMAT_Q5_K, "q5_k", 256, 176},
      {INFINI_OPS_WEIGHT_FORMAT_Q6_K, "q6_k", 256, 210},
      {INFINI_OPS_WEIGHT_FORMAT_IQ4_NL, "iq4_nl", 32, 18},
      {INFINI_OPS_WEIGHT_FORMAT_IQ4_XS, "iq4_xs", 256, 136}};
  EXPECT_EQ(rows.size(), ops::QuantizedFormats().size());
  for (const Row& row : rows) {
    std::size_t size = 0, bytes = 0;
    EXPECT_OK(infiniOpsGetWeightFormatBlock(row.format, &size, &bytes));
    EXPECT_EQ(size, row.size);
    EXPECT_EQ(bytes, row.bytes);
    EXPECT_EQ(static_cast<int>(ops::FindFormat(row.name).format), row.format);
  }
}

TEST(CQuantizationTest, BadArgumentsAreRefusedAndMakeNothing) {
  const std::vector<std::uint8_t> block = OneBlock();
  InfiniOpsTensor made = nullptr;
  const auto create = [&](const void* blocks, InfiniOpsWeightFormat format,
                          const Ints& shape) {
    return infiniOpsCreateConstantFromBlocks(
        blocks, block.size(), format, static_cast<std::int32_t>(shape.size()),
        shape.data(), kCpu, 0, &made);
  };
  EXPECT_REFUSED(create(nullptr, kQ4_0, {1, 32}), "blocks is null");
  EXPECT_REFUSED(create(block.data(), kQ4_0, {2, 32}), "takes 36 bytes");
  EXPECT_REFUSED(create(block.data(), kQ4_0, {2, 16}), "multiple of 32");
  EXPECT_REFUSED(create(block.data(), kQ4_0, {32}), "[N, K]");
  EXPECT_REFUSED(create(block.data(), kQ4_0, {-1, 32}), "shape");
  for (const int number : {0, 10, -1}) {
    EXPECT_EQ(create(block.data(), static_cast<InfiniOpsWeightFormat>(number),
                     {1, 32}),
              kUnsupported);
  }

  Floats values(256, NAN);
  const CTensor source = Describe(values, {1, 256});
  EXPECT_REFUSED(infiniOpsQuantize(nullptr, source, kQ8_0, &made), "NaN");
  EXPECT_EQ(
      infiniOpsQuantize(nullptr, source, INFINI_OPS_WEIGHT_FORMAT_Q4_K, &made),
      kUnsupported);
  EXPECT_REFUSED(infiniOpsQuantize(nullptr, source, kQ8_0, nullptr),
                 "constant is NULL");
  EXPECT_REFUSED(infiniOpsGetTensorWeightFormat(source, nullptr),
                 "format is NULL");
  EXPECT_EQ(made, nullptr);
}

}  // namespace
}  // namespace infini::test
