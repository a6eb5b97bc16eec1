#ifndef GRAPH_PASSES_REMARKS_H_
#define GRAPH_PASSES_REMARKS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "eager/core/throw.h"
#include "graph/ir/program.h"

namespace infini::ops::graph {

// What passes did and declined to do, in words for the user.
class Remarks {
 public:
  struct Remark {
    const char* pass;
    std::size_t call;
    std::string text;
  };

  // Unless `wanted`, nothing is kept, and no text is made.
  explicit Remarks(bool wanted) : wanted_(wanted) {}

  void BeginPass(const char* name) { pass_ = name; }

  template <typename... Parts>
  void Add(const Node& about, const Parts&... parts) {
    if (wanted_) all_.push_back({pass_, about.call, ToText(parts...)});
  }

  const std::vector<Remark>& all() const { return all_; }

 private:
  bool wanted_;
  const char* pass_ = nullptr;
  std::vector<Remark> all_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_PASSES_REMARKS_H_
