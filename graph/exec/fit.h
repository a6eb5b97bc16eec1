// How a graph runs at the sizes that it is really given.
#ifndef GRAPH_EXEC_FIT_H_
#define GRAPH_EXEC_FIT_H_

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/exec/interface.h"
#include "graph/shapes/pad_rules.h"
#include "infini/rt/fork.h"

namespace infini::ops::graph {

struct InOrder {
  bool operator()(const SizeList& a, const SizeList& b) const {
    return std::ranges::lexicographical_compare(a, b);
  }
};

struct Fit {
  std::size_t case_index = 0;
  Sizes sizes;
  Sizes padded;          // The sizes of the exec that runs them.
  SizeList exec_key;     // The padded sizes, and then the case.
  std::size_t rows = 0;  // Of the batch.
  std::size_t padded_rows = 0;
  std::vector<Tensor::Shape> output_shapes;
  std::vector<IndexLimit> limits;
  // For each extent that is short of its bucket, why it is not padded.
  std::map<std::string, std::string> obstacles;
};

// Checks each combination of sizes once. Thread-safe.
class Fitter {
 public:
  // A size for each extent, in the order of `Options::extents`.
  using Key = SizeList;

  struct Options {
    std::vector<std::string> extents;
    // A batcher leaves the batch to its runner, and checks no index.
    bool for_batcher = false;
    // For an extent, the inputs that are filled with its real size.
    std::map<std::string, std::vector<std::size_t>> lengths;
  };

  Fitter(const Interface& interface, Options options);

  // Throws for sizes that the graph cannot take unpadded.
  std::shared_ptr<const Fit> Find(const Key& sizes);

  // The recording for the exec that runs `fit`.
  Recording Specialize(const Fit& fit);

  // Whether a request of `sizes` gets the same outputs, along the axes that are
  // named for the batch, as any part of a batch of `rows`.
  bool CanJoin(const Key& sizes, std::size_t rows);

 private:
  template <typename Value>
  using ByKey = std::map<Key, Value, InOrder>;

  template <typename Value, typename Make>
  Value Remember(ByKey<Value>& known, const Key& key, const Make& make);
  Sizes ToSizes(const Key& key) const;
  Fit MakeFit(const Sizes& sizes);
  bool CheckJoin(const Sizes& sizes, std::size_t rows) const;

  const Interface& interface_;
  const Options options_;

  rt::ForkSafeMutex mutex_;
  ByKey<std::shared_ptr<const Fit>> fits_;
  ByKey<bool> joins_;
  // By its exec's key, what the last fit was checked on. That exec is mostly
  // built next.
  std::optional<std::pair<SizeList, Recording>> latest_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_FIT_H_
