// Plans that fold the same call on the same constants share its results.
#ifndef GRAPH_PLAN_RECIPE_H_
#define GRAPH_PLAN_RECIPE_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "graph/ir/program.h"

namespace infini::ops::graph {

// One call with its inputs. There is one for each, while anyone holds it.
class Recipe {
 public:
  // What an input is read from: a constant, or a result of another recipe.
  struct Source {
    std::shared_ptr<const void> owner;
    std::size_t result = 0;
  };

  // `sources` has one for each access, without an owner unless it is read.
  static std::shared_ptr<Recipe> Of(const Node& node,
                                    std::vector<Source> sources);

  explicit Recipe(std::vector<Source> sources)
      : sources_(std::move(sources)), results_(2 * sources_.size()) {}

  // The memory that holds an access's result. Null if nobody holds any.
  std::shared_ptr<Storage> Find(std::size_t access, bool packed) const;
  void Share(std::size_t access, const std::shared_ptr<Storage>& result);

 private:
  std::vector<Source> sources_;  // Held, so that their addresses identify them.
  std::vector<std::weak_ptr<Storage>> results_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_PLAN_RECIPE_H_
