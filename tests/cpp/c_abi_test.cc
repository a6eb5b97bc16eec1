// The 27 functions of the published InfiniOps C ABI.
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <tuple>
#include <type_traits>
#include <vector>

#include "tests/cpp/c_support.h"
#include "tests/cpp/not_built.h"

namespace infini::test {
namespace {

template <typename... Enums>
constexpr bool CountFromZero(Enums... values) {
  unsigned next = 0;
  return ((values == next++) && ...);
}

static_assert(CountFromZero(INFINI_OPS_STATUS_SUCCESS,
                            INFINI_OPS_STATUS_INVALID_ARGUMENT,
                            INFINI_OPS_STATUS_NOT_SUPPORTED,
                            INFINI_OPS_STATUS_OUT_OF_MEMORY,
                            INFINI_OPS_STATUS_INTERNAL_ERROR));
static_assert(
    CountFromZero(INFINI_OPS_DATA_TYPE_INVALID, INFINI_OPS_DATA_TYPE_INT8,
                  INFINI_OPS_DATA_TYPE_INT16, INFINI_OPS_DATA_TYPE_INT32,
                  INFINI_OPS_DATA_TYPE_INT64, INFINI_OPS_DATA_TYPE_UINT8,
                  INFINI_OPS_DATA_TYPE_UINT16, INFINI_OPS_DATA_TYPE_UINT32,
                  INFINI_OPS_DATA_TYPE_UINT64, INFINI_OPS_DATA_TYPE_FLOAT16,
                  INFINI_OPS_DATA_TYPE_BFLOAT16, INFINI_OPS_DATA_TYPE_FLOAT32,
                  INFINI_OPS_DATA_TYPE_FLOAT64));
static_assert(CountFromZero(
    INFINI_OPS_DEVICE_TYPE_INVALID, INFINI_OPS_DEVICE_TYPE_CPU,
    INFINI_OPS_DEVICE_TYPE_NVIDIA, INFINI_OPS_DEVICE_TYPE_CAMBRICON,
    INFINI_OPS_DEVICE_TYPE_ASCEND, INFINI_OPS_DEVICE_TYPE_METAX,
    INFINI_OPS_DEVICE_TYPE_MOORE, INFINI_OPS_DEVICE_TYPE_ILUVATAR));
static_assert(std::is_same_v<InfiniOpsTensor, InfiniOpsTensorPrivate*>);
static_assert(std::is_same_v<InfiniOpsHandle, InfiniOpsHandlePrivate*>);
static_assert(std::is_same_v<InfiniOpsConfig, InfiniOpsConfigPrivate*>);
static_assert(std::is_same_v<InfiniOpsStream, InfiniOpsStreamPrivate*>);

// What the getters of a tensor give.
struct Fields {
  void* data = nullptr;
  std::size_t byte_size = 0;
  InfiniOpsDataType data_type = INFINI_OPS_DATA_TYPE_INVALID;
  InfiniOpsDeviceType device_type = INFINI_OPS_DEVICE_TYPE_INVALID;
  Ints shape;
  Ints strides;

  bool operator==(const Fields&) const = default;
};

Fields FieldsOf(InfiniOpsTensor tensor) {
  Fields fields{&fields, 99, kInt64, kCpu};
  std::int32_t rank = -1;
  const std::int64_t unset = 0;
  const std::int64_t* shape = &unset;
  const std::int64_t* strides = &unset;
  EXPECT_OK(infiniOpsGetTensorData(tensor, &fields.data));
  EXPECT_OK(infiniOpsGetTensorByteSize(tensor, &fields.byte_size));
  EXPECT_OK(infiniOpsGetTensorDataType(tensor, &fields.data_type));
  EXPECT_OK(infiniOpsGetTensorDeviceType(tensor, &fields.device_type));
  EXPECT_OK(infiniOpsGetTensorShape(tensor, &rank, &shape));
  EXPECT_OK(infiniOpsGetTensorStride(tensor, &strides));
  EXPECT_EQ(shape == nullptr, rank == 0);
  EXPECT_TRUE(rank > 0 || strides == nullptr);
  if (shape != nullptr) fields.shape.assign(shape, shape + rank);
  if (strides != nullptr) fields.strides.assign(strides, strides + rank);
  return fields;
}

class CAbiTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(infiniOpsCreateTensor(tensor_.Receive()));
    ASSERT_OK(infiniOpsCreateConfig(config_.Receive()));
  }

  static void Fail() { ASSERT_EQ(infiniOpsCreateTensor(nullptr), kInvalid); }

  CTensor tensor_;
  CConfig config_;
  CHandle handle_ = NewHandle();
  Floats a_ = {1, 2, 3, 4, 5, 6};
  Floats b_ = {10, 20, 30, 40, 50, 60};
  Floats out_ = Floats(6);
  const Floats sum_ = {11, 22, 33, 44, 55, 66};
};

TEST_F(CAbiTest, LastErrorIsEmptyAfterASuccess) {
  std::size_t size = 0;
  char buffer[] = "x";
  EXPECT_OK(infiniOpsGetLastError(nullptr, 8, &size));
  EXPECT_EQ(size, 1U);
  EXPECT_OK(infiniOpsGetLastError(buffer, 0, nullptr));
  EXPECT_STREQ(buffer, "x");
  EXPECT_OK(infiniOpsGetLastError(buffer, 1, nullptr));
  EXPECT_STREQ(buffer, "");
}

TEST_F(CAbiTest, LastErrorIsCopiedWholeOrNotAtAll) {
  Fail();
  const std::string message = LastError();
  ASSERT_FALSE(message.empty());
  std::string buffer(message.size() + 2, 'x');
  std::array<std::size_t, 4> sizes = {};
  EXPECT_EQ(infiniOpsGetLastError(nullptr, 1000, &sizes[0]), kInvalid);
  EXPECT_EQ(infiniOpsGetLastError(buffer.data(), 0, &sizes[1]), kInvalid);
  EXPECT_EQ(buffer[0], 'x');
  EXPECT_EQ(infiniOpsGetLastError(buffer.data(), message.size(), &sizes[2]),
            kInvalid);
  EXPECT_EQ(buffer, '\0' + std::string(message.size() + 1, 'x'));
  EXPECT_OK(
      infiniOpsGetLastError(buffer.data(), message.size() + 1, &sizes[3]));
  EXPECT_EQ(buffer, message + '\0' + 'x');
  for (std::size_t size : sizes) EXPECT_EQ(size, message.size() + 1);
  EXPECT_EQ(LastError(), message);
}

TEST_F(CAbiTest, EverySuccessClearsTheLastError) {
  std::size_t size = 0;
  const CTensor a = Describe(a_);
  const std::function<InfiniOpsStatus()> calls[] = {
      [&] { return infiniOpsGetTensorByteSize(a, &size); },
      [&] { return infiniOpsClearTensorStride(a); },
      [&] { return infiniOpsGetConfigImplementationIndex(config_, &size); },
      [&] { return infiniOpsSetHandleStream(handle_, nullptr); },
      [&] { return infiniOpsAdd(nullptr, nullptr, a, a, a); },
      [] { return infiniOpsDestroyTensor(nullptr); },
      [] { return infiniOpsDestroyHandle(nullptr); },
      [] { return infiniOpsDestroyConfig(nullptr); }};
  for (const auto& call : calls) {
    Fail();
    EXPECT_OK(call());
    EXPECT_EQ(LastError(), "");
  }
}

TEST_F(CAbiTest, LastErrorIsPerThread) {
  Fail();
  std::thread([] {
    EXPECT_EQ(LastError(), "");
    EXPECT_OK(infiniOpsDestroyTensor(nullptr));
  }).join();
  EXPECT_NE(LastError(), "");
}

// `function` works with these arguments, and rejects NULL for each pointer.
template <typename... Pointers>
void ExpectNeedsEach(InfiniOpsStatus (*function)(Pointers...),
                     std::type_identity_t<Pointers>... valid) {
  EXPECT_OK(function(valid...));
  for (std::size_t missing = 0; missing < sizeof...(valid); ++missing) {
    std::tuple<Pointers...> arguments(valid...);
    std::size_t index = 0;
    const auto blank = [&](auto& pointer) {
      if (index++ == missing) pointer = nullptr;
    };
    std::apply([&](auto&... pointers) { (blank(pointers), ...); }, arguments);
    EXPECT_REFUSED(std::apply(function, arguments), "NULL");
  }
}

TEST_F(CAbiTest, RefusesNullObjectsAndResults) {
  Fields fields;
  std::int32_t rank = 0;
  const std::int64_t* list = nullptr;
  InfiniOpsStream stream = nullptr;
  ExpectNeedsEach(infiniOpsCreateTensor, tensor_.Receive());
  ExpectNeedsEach(infiniOpsCreateHandle, handle_.Receive());
  ExpectNeedsEach(infiniOpsCreateConfig, config_.Receive());
  ExpectNeedsEach(infiniOpsGetTensorData, tensor_, &fields.data);
  ExpectNeedsEach(infiniOpsGetTensorByteSize, tensor_, &fields.byte_size);
  ExpectNeedsEach(infiniOpsGetTensorDataType, tensor_, &fields.data_type);
  ExpectNeedsEach(infiniOpsGetTensorDeviceType, tensor_, &fields.device_type);
  ExpectNeedsEach(infiniOpsGetTensorShape, tensor_, &rank, &list);
  ExpectNeedsEach(infiniOpsGetTensorStride, tensor_, &list);
  ExpectNeedsEach(infiniOpsClearTensorStride, tensor_);
  ExpectNeedsEach(infiniOpsGetHandleStream, handle_, &stream);
  ExpectNeedsEach(infiniOpsGetHandleWorkspace, handle_, &fields.data,
                  &fields.byte_size);
  ExpectNeedsEach(infiniOpsGetConfigImplementationIndex, config_,
                  &fields.byte_size);
  const InfiniOpsStatus setters[] = {
      infiniOpsSetTensorData(nullptr, &rank),
      infiniOpsSetTensorByteSize(nullptr, 0),
      infiniOpsSetTensorDataType(nullptr, kFloat32),
      infiniOpsSetTensorDeviceType(nullptr, kCpu),
      infiniOpsSetTensorShape(nullptr, 0, nullptr),
      infiniOpsSetTensorStride(nullptr, nullptr),
      infiniOpsSetHandleStream(nullptr, nullptr),
      infiniOpsSetHandleWorkspace(nullptr, nullptr, 0),
      infiniOpsSetConfigImplementationIndex(nullptr, 0)};
  for (const auto& status : setters) {
    EXPECT_EQ(status, kInvalid) << &status - setters;
  }
}

TEST_F(CAbiTest, ANewTensorIsBlank) { EXPECT_EQ(FieldsOf(tensor_), Fields()); }

TEST_F(CAbiTest, SettersStoreWhatOnlyAnOperatorWouldRefuse) {
  const auto ascend = INFINI_OPS_DEVICE_TYPE_ASCEND;
  Ints shape(40, INT64_MAX);
  Ints strides(40, 0);
  EXPECT_OK(infiniOpsSetTensorData(tensor_, a_.data()));
  EXPECT_OK(infiniOpsSetTensorByteSize(tensor_, 1));
  EXPECT_OK(infiniOpsSetTensorDataType(tensor_, kInt64));
  EXPECT_OK(infiniOpsSetTensorDeviceType(tensor_, ascend));
  EXPECT_OK(infiniOpsSetTensorShape(tensor_, 40, shape.data()));
  EXPECT_OK(infiniOpsSetTensorStride(tensor_, strides.data()));
  const Fields expected{a_.data(), 1, kInt64, ascend, shape, strides};
  shape[0] = strides[0] = 5;
  EXPECT_EQ(FieldsOf(tensor_), expected);
  EXPECT_OK(infiniOpsSetTensorData(tensor_, nullptr));
  EXPECT_EQ(FieldsOf(tensor_).data, nullptr);
}

TEST_F(CAbiTest, AFailedSetterChangesNothing) {
  const CTensor a = Describe(a_, {2, 3});
  const std::int64_t strides[] = {1, 2};
  const std::int64_t negative[] = {4, -1};
  ASSERT_OK(infiniOpsSetTensorStride(a, strides));
  EXPECT_REFUSED(infiniOpsSetTensorDataType(a, INFINI_OPS_DATA_TYPE_INVALID),
                 "0");
  EXPECT_REFUSED(
      infiniOpsSetTensorDeviceType(a, INFINI_OPS_DEVICE_TYPE_INVALID), "0");
  for (int value : {-1, 99}) {
    EXPECT_REFUSED(
        infiniOpsSetTensorDataType(a, static_cast<InfiniOpsDataType>(value)),
        std::to_string(value));
    EXPECT_REFUSED(infiniOpsSetTensorDeviceType(
                       a, static_cast<InfiniOpsDeviceType>(value)),
                   std::to_string(value));
  }
  EXPECT_REFUSED(infiniOpsSetTensorShape(a, -1, strides), "rank");
  EXPECT_REFUSED(infiniOpsSetTensorShape(a, 2, negative), "shape");
  EXPECT_REFUSED(infiniOpsSetTensorShape(a, 1, nullptr), "shape");
  EXPECT_REFUSED(infiniOpsSetTensorStride(a, negative), "stride");
  EXPECT_REFUSED(infiniOpsSetTensorStride(a, nullptr), "stride");
  EXPECT_EQ(FieldsOf(a),
            (Fields{a_.data(), 24, kFloat32, kCpu, {2, 3}, {1, 2}}));
}

TEST_F(CAbiTest, ANewShapeClearsTheStrides) {
  const Ints list = {0, 3};
  EXPECT_OK(infiniOpsSetTensorStride(tensor_, nullptr));
  EXPECT_OK(infiniOpsSetTensorStride(tensor_, list.data()));
  EXPECT_EQ(FieldsOf(tensor_), Fields());
  EXPECT_OK(infiniOpsSetTensorShape(tensor_, 2, list.data()));
  EXPECT_OK(infiniOpsSetTensorStride(tensor_, list.data()));
  EXPECT_OK(infiniOpsClearTensorStride(tensor_));
  EXPECT_EQ(FieldsOf(tensor_), Fields{.shape = list});
  EXPECT_OK(infiniOpsSetTensorStride(tensor_, list.data()));
  EXPECT_OK(infiniOpsSetTensorShape(tensor_, 2, list.data()));
  EXPECT_EQ(FieldsOf(tensor_), Fields{.shape = list});
  EXPECT_OK(infiniOpsSetTensorShape(tensor_, 0, nullptr));
  EXPECT_EQ(FieldsOf(tensor_), Fields());
}

TEST_F(CAbiTest, ASetterTakesWhatTheGetterGave) {
  const CTensor a = Describe(a_, Ints(12, 1));
  std::int32_t rank = 0;
  const std::int64_t* shape = nullptr;
  ASSERT_OK(infiniOpsGetTensorShape(a, &rank, &shape));
  EXPECT_OK(infiniOpsSetTensorShape(a, rank - 1, shape + 1));
  EXPECT_EQ(FieldsOf(a).shape, Ints(11, 1));
}

TEST_F(CAbiTest, AShapePointerSurvivesTheOtherSetters) {
  const Ints extents(12, 1);
  const CTensor a = Describe(a_, extents);
  std::int32_t rank = 0;
  const std::int64_t* before = nullptr;
  const std::int64_t* after = nullptr;
  ASSERT_OK(infiniOpsGetTensorShape(a, &rank, &before));
  EXPECT_OK(infiniOpsSetTensorData(a, b_.data()));
  ASSERT_OK(infiniOpsGetTensorShape(a, &rank, &after));
  EXPECT_EQ(before, after);
}

TEST_F(CAbiTest, HandlesAndConfigsStartAtZeroAndStoreAnything) {
  const auto any_stream = reinterpret_cast<InfiniOpsStream>(a_.data());
  const auto expect = [&](InfiniOpsStream stream, void* workspace,
                          std::size_t size, std::size_t index) {
    std::tuple<InfiniOpsStream, void*, std::size_t, std::size_t> got = {
        any_stream, this, 1, 1};
    EXPECT_OK(infiniOpsGetHandleStream(handle_, &get<0>(got)));
    EXPECT_OK(infiniOpsGetHandleWorkspace(handle_, &get<1>(got), &get<2>(got)));
    EXPECT_OK(infiniOpsGetConfigImplementationIndex(config_, &get<3>(got)));
    EXPECT_EQ(got, std::tuple(stream, workspace, size, index));
  };
  expect(nullptr, nullptr, 0, 0);
  EXPECT_OK(infiniOpsSetHandleStream(handle_, any_stream));
  EXPECT_OK(infiniOpsSetHandleWorkspace(handle_, b_.data(), 24));
  EXPECT_OK(infiniOpsSetConfigImplementationIndex(config_, SIZE_MAX));
  EXPECT_REFUSED(infiniOpsSetHandleWorkspace(handle_, nullptr, 1), "workspace");
  expect(any_stream, b_.data(), 24, SIZE_MAX);
  EXPECT_OK(infiniOpsSetHandleStream(handle_, nullptr));
  EXPECT_OK(infiniOpsSetHandleWorkspace(handle_, nullptr, 0));
  expect(nullptr, nullptr, 0, SIZE_MAX);
}

template <typename T>
void ExpectSum(InfiniOpsDataType dtype, T a, T b, T sum) {
  std::vector<T> data[] = {std::vector<T>(67, a), std::vector<T>(67, b),
                           std::vector<T>(67)};
  const auto tensor = [&](int i) {
    return Describe(data[i].data(), 67 * sizeof(T), dtype, {67});
  };
  EXPECT_OK(infiniOpsAdd(nullptr, nullptr, tensor(0), tensor(1), tensor(2)));
  EXPECT_EQ(data[2], std::vector<T>(67, sum)) << dtype;
}

TEST_F(CAbiTest, AddsAllTwelveDataTypes) {
  ExpectSum<std::int8_t>(INFINI_OPS_DATA_TYPE_INT8, -100, 27, -73);
  ExpectSum<std::int16_t>(INFINI_OPS_DATA_TYPE_INT16, -300, 45, -255);
  ExpectSum<std::int32_t>(INFINI_OPS_DATA_TYPE_INT32, INT32_MAX, -1,
                          INT32_MAX - 1);
  ExpectSum<std::int64_t>(kInt64, INT64_MAX, -1, INT64_MAX - 1);
  ExpectSum<std::uint8_t>(INFINI_OPS_DATA_TYPE_UINT8, 200, 100, 44);
  ExpectSum<std::uint16_t>(INFINI_OPS_DATA_TYPE_UINT16, 65000, 535, 65535);
  ExpectSum<std::uint32_t>(INFINI_OPS_DATA_TYPE_UINT32, UINT32_MAX, 2, 1);
  ExpectSum<std::uint64_t>(INFINI_OPS_DATA_TYPE_UINT64, UINT64_MAX, 2, 1);
  // 1 + 2 = 3, as bits.
  ExpectSum<std::uint16_t>(INFINI_OPS_DATA_TYPE_FLOAT16, 0x3c00, 0x4000,
                           0x4200);
  ExpectSum<std::uint16_t>(INFINI_OPS_DATA_TYPE_BFLOAT16, 0x3f80, 0x4000,
                           0x4040);
  ExpectSum<float>(kFloat32, 1.5F, 0.25F, 1.75F);
  ExpectSum<double>(INFINI_OPS_DATA_TYPE_FLOAT64, 1, 0x1p-40, 0x1.0000000001p0);
}

TEST_F(CAbiTest, AddsRankZeroAndNothing) {
  const CTensor empty = Describe(nullptr, 0, kFloat32, {INT64_MAX, 0, 3});
  EXPECT_OK(infiniOpsAdd(handle_, config_, empty, empty, empty));
  EXPECT_OK(infiniOpsAdd(handle_, config_, Describe(a_, {}), Describe(b_, {}),
                         Describe(out_, {})));
  EXPECT_EQ(out_, (Floats{11, 0, 0, 0, 0, 0}));
}

TEST_F(CAbiTest, StridesDecideTheBytesNeeded) {
  const CTensor a = Describe(a_, {2, 3});
  const CTensor b = Describe(b_.data(), 19, kFloat32, {2, 3});
  const CTensor out = Describe(out_, {2, 3});
  ASSERT_OK(infiniOpsSetTensorStride(a, Ints{1, 2}.data()));
  ASSERT_OK(infiniOpsSetTensorStride(b, Ints{0, 2}.data()));
  EXPECT_REFUSED(infiniOpsAdd(handle_, config_, a, b, out), "20");
  ASSERT_OK(infiniOpsSetTensorByteSize(b, 20));
  EXPECT_OK(infiniOpsAdd(handle_, config_, a, b, out));
  EXPECT_EQ(out_, (Floats{11, 33, 55, 12, 34, 56}));
}

// Each step fixes the fault that the step before reported, so the order shows.
TEST_F(CAbiTest, AddChecksEachArgumentInTurn) {
  const char* const names[] = {"input ", "other ", "out "};
  Floats* const data[] = {&a_, &b_, &out_};
  const std::int64_t huge[] = {INT64_MAX / 2, 3};
  const std::int64_t shape[] = {2, 3};
  const std::int64_t far[] = {INT64_MAX / 2, 1};
  CTensor tensors[3];
  const auto add = [&] {
    return infiniOpsAdd(handle_, config_, tensors[0], tensors[1], tensors[2]);
  };
  for (int i = 0; i < 3; ++i) {
    const auto expect = [&](const char* fault) {
      EXPECT_REFUSED(add(), fault);
      EXPECT_TRUE(LastError().starts_with(names[i])) << LastError();
      EXPECT_EQ(out_, Floats(6));
    };
    expect("is NULL");
    ASSERT_OK(infiniOpsCreateTensor(tensors[i].Receive()));
    ASSERT_OK(infiniOpsSetTensorShape(tensors[i], 2, huge));
    expect("data type");
    ASSERT_OK(infiniOpsSetTensorDataType(tensors[i], kFloat32));
    expect("device type");
    ASSERT_OK(infiniOpsSetTensorDeviceType(tensors[i], kCpu));
    expect("overflows");
    ASSERT_OK(infiniOpsSetTensorShape(tensors[i], 2, shape));
    ASSERT_OK(infiniOpsSetTensorStride(tensors[i], far));
    expect("overflows");
    ASSERT_OK(infiniOpsClearTensorStride(tensors[i]));
    expect("NULL data");
    ASSERT_OK(infiniOpsSetTensorData(tensors[i], data[i]->data()));
    ASSERT_OK(infiniOpsSetTensorByteSize(tensors[i], 23));
    expect("byte size 23");
    ASSERT_OK(infiniOpsSetTensorByteSize(tensors[i], 24));
  }
  EXPECT_OK(add());
  EXPECT_EQ(out_, sum_);
}

TEST_F(CAbiTest, AddRefusesTensorsThatDisagree) {
  const CTensor a = Describe(a_);
  const CTensor out = Describe(out_);
  const CTensor integers =
      Describe(b_.data(), 24, INFINI_OPS_DATA_TYPE_INT32, {6});
  EXPECT_REFUSED(infiniOpsAdd(handle_, config_, a, integers, out), "int32");
  EXPECT_REFUSED(infiniOpsAdd(handle_, config_, a, Describe(b_, {5}), out),
                 "[5]");
  EXPECT_REFUSED(infiniOpsAdd(handle_, config_, a, a, Describe(out_, {3})),
                 "[3]");
  ASSERT_OK(infiniOpsSetTensorStride(out, Ints{0}.data()));
  EXPECT_REFUSED(infiniOpsAdd(handle_, config_, a, a, out), "overlap");
  EXPECT_EQ(out_, Floats(6));
}

TEST_F(CAbiTest, WhatIsNotBuiltIsNotSupported) {
  const CTensor a = Describe(a_);
  ASSERT_OK(infiniOpsSetConfigImplementationIndex(config_, 7));
  EXPECT_EQ(infiniOpsAdd(handle_, config_, a, a, a),
            INFINI_OPS_STATUS_NOT_SUPPORTED);
  ASSERT_OK(infiniOpsSetTensorDeviceType(a, NotBuilt().type));
  EXPECT_EQ(infiniOpsAdd(handle_, nullptr, a, a, a),
            INFINI_OPS_STATUS_NOT_SUPPORTED);
  EXPECT_NE(LastError().find(NotBuilt().name), std::string::npos);
  EXPECT_EQ(a_, (Floats{1, 2, 3, 4, 5, 6}));
}

}  // namespace
}  // namespace infini::test
