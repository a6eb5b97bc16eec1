// A step graph whose answers can be worked out by hand. Attention with a query
// of zeros takes the mean of one-hot tokens, and the head gives each token
// minus its share. So the next token is the rarest so far, and of those the
// lowest.
#ifndef TESTS_CPP_COUNTING_DECODER_H_
#define TESTS_CPP_COUNTING_DECODER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "infini/ops.h"

namespace infini::test {

inline constexpr std::int64_t kCountingVocab = 8;
inline constexpr std::int64_t kCountingPage = 4;

inline std::vector<ops::TokenId> RarestTokens(
    const std::vector<ops::TokenId>& prompt, std::size_t count) {
  std::vector<int> times(kCountingVocab);
  for (const ops::TokenId token : prompt) ++times[token];
  std::vector<ops::TokenId> tokens;
  while (tokens.size() < count) {
    const auto rarest = std::min_element(times.begin(), times.end());
    ++*rarest;
    tokens.push_back(static_cast<ops::TokenId>(rarest - times.begin()));
  }
  return tokens;
}

inline ops::Graph CountingDecoder(std::int64_t max_batch,
                                  std::int64_t context_length) {
  using ops::DataType;
  using Shape = std::vector<ops::Extent>;
  namespace functional = ops::functional;
  constexpr std::size_t kSize = kCountingVocab;
  std::vector<float> identity(kSize * kSize);
  for (std::size_t i = 0; i < kSize; ++i) identity[i * kSize + i] = 1;
  const ops::OwnedTensor one_hot = ops::Constant(
      {}, ops::Tensor(identity.data(), ops::Tensor::Shape{kSize, kSize}));

  ops::Capture capture;
  const ops::Handle& handle = capture.handle();
  const ops::Extent count = capture.NameExtent("tokens");
  const ops::Extent choices = capture.NameExtent("choices");
  const Shape cache{capture.NameExtent("pages"), kCountingPage, 1,
                    kCountingVocab};
  const auto input = [&](const char* name, const Shape& shape, DataType dtype) {
    return capture.AddInput(name, shape, dtype);
  };
  const auto floats = [&](const Shape& shape) {
    return capture.NewTemporary(shape, DataType::kFloat32);
  };
  const auto tokens = input("tokens", {count}, DataType::kInt64);
  input("positions", {count}, DataType::kInt64);
  const auto slots = input("slots", {count}, DataType::kInt64);
  const auto table =
      input("block_table", {max_batch, capture.NameExtent("width")},
            DataType::kInt32);
  const auto queries = input("query_starts", {max_batch + 1}, DataType::kInt32);
  const auto keys = input("key_starts", {max_batch + 1}, DataType::kInt32);
  const auto last_rows = input("last_rows", {choices}, DataType::kInt64);
  const auto k = capture.AddState("k", cache, DataType::kFloat32);
  const auto v = capture.AddState("v", cache, DataType::kFloat32);
  auto context = capture.AddState("context_length", Shape{1}, DataType::kInt64);
  *static_cast<std::int64_t*>(context.data()) = context_length;

  const auto rows = floats({count, kCountingVocab});
  const Shape by_head{count, 1, kCountingVocab};
  const auto heads = capture.TakeView(rows, ops::ViewKind::kReshape, by_head);
  const auto zeros = floats(by_head);
  const auto means = floats(by_head);
  const auto last = floats({choices, kCountingVocab});
  const auto logits = floats({choices, kCountingVocab});
  functional::Embedding(handle, {}, tokens, one_hot, rows);
  functional::ReshapeAndCacheFlash(handle, {}, heads, heads, slots, {}, {},
                                   "auto", k, v);
  functional::Fill(handle, {}, zeros, ops::Scalar(0), zeros);
  functional::FlashAttnVarlenFunc(handle, {}, zeros, k, v, queries, keys, {},
                                  table, 0, 0, 0, {}, true, {-1, -1}, 0, false,
                                  false, means, {}, {});
  functional::IndexSelect(handle, {},
                          capture.TakeView(means, ops::ViewKind::kReshape,
                                           Shape{count, kCountingVocab}),
                          last_rows, 0, last);
  functional::Neg(handle, {}, last, logits);
  capture.AddOutput(logits, "logits");
  return capture.End();
}

}  // namespace infini::test

#endif  // TESTS_CPP_COUNTING_DECODER_H_
