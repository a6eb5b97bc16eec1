#include "graph/plan/recipe.h"

#include <cstdint>
#include <mutex>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <variant>

#include "infini/ops/instruction_set.h"
#include "infini/rt/fork.h"

namespace infini::ops::graph {
namespace {

struct Recipes {
  // Never destroyed: other threads may still be calling as the process exits.
  static Recipes& Instance() {
    static auto* const recipes = new Recipes;
    return *recipes;
  }

  rt::ForkSafeMutex mutex;  // For the results of each, too.
  std::unordered_map<std::string, std::weak_ptr<Recipe>> by_key;
  std::size_t size_after_sweep = 0;
};

// By its bits, which tell 0.0 from -0.0.
template <typename T>
void Append(std::string& key, const T& value) {
  if constexpr (std::is_same_v<T, Scalar>) {
    value.Visit([&](auto number) {
      Append(key, std::is_signed_v<decltype(number)> + 2 * value.is_integer());
      Append(key, number);
    });
  } else if constexpr (requires { value.size(); }) {
    Append(key, value.size());
    for (const auto& item : value) Append(key, item);
  } else if constexpr (!std::is_empty_v<T>) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
}

std::string KeyOf(const Node& node,
                  const std::vector<Recipe::Source>& sources) {
  std::string key;
  Append(key, reinterpret_cast<std::uintptr_t>(node.op));
  Append(key, instruction_set());  // Each may round in its own way.
  for (const Attribute& attribute : node.attributes) {
    Append(key, attribute.index());
    std::visit([&](const auto& value) { Append(key, value); }, attribute);
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Tensor& layout = node.accesses[i].view.layout;
    Append(key, node.accesses[i].slot);
    Append(key, reinterpret_cast<std::uintptr_t>(sources[i].owner.get()));
    Append(key, sources[i].result);
    Append(key, layout.address());
    Append(key, layout.dtype());
    Append(key, layout.device().ToString());
    Append(key, layout.shape());
    Append(key, layout.strides());
  }
  return key;
}

}  // namespace

std::shared_ptr<Recipe> Recipe::Of(const Node& node,
                                   std::vector<Source> sources) {
  const std::string key = KeyOf(node, sources);
  // Made before the lock, so that its sources are released after it.
  auto made = std::make_shared<Recipe>(std::move(sources));
  Recipes& recipes = Recipes::Instance();
  const std::lock_guard lock(recipes.mutex);
  if (recipes.by_key.size() > 2 * recipes.size_after_sweep) {
    std::erase_if(recipes.by_key,
                  [](const auto& entry) { return entry.second.expired(); });
    recipes.size_after_sweep = recipes.by_key.size();
  }
  std::weak_ptr<Recipe>& entry = recipes.by_key[key];
  if (auto known = entry.lock()) return known;
  entry = made;
  return made;
}

std::shared_ptr<Storage> Recipe::Find(std::size_t access, bool packed) const {
  const std::lock_guard lock(Recipes::Instance().mutex);
  return results_[2 * access + (packed ? 1 : 0)].lock();
}

void Recipe::Share(std::size_t access, const std::shared_ptr<Storage>& result) {
  const std::lock_guard lock(Recipes::Instance().mutex);
  results_[2 * access + (result->opaque() ? 1 : 0)] = result;
}

}  // namespace infini::ops::graph
