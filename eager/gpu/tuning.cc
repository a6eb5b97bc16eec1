#include "eager/gpu/tuning.h"

namespace infini::ops::gpu {

int Tuned(std::string_view /*knob*/,
          std::initializer_list<std::size_t> /*sizes*/,
          std::initializer_list<int> choices) {
  return *choices.begin();
}

}  // namespace infini::ops::gpu
