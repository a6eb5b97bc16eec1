#include "eager/cpu/fusion/interpreter.h"

#include <algorithm>

namespace infini::ops::cpu {

Interpreter::Interpreter(const Bytecode& code, Frame frame,
                         std::size_t max_indices)
    : code_(code), frame_(frame) {
  for (std::size_t i = 0; i < code.registers.size(); ++i)
    places_[code.registers[i]] = registers_ + i * code.register_size;
  for (const Bytecode::Number& number : code.numbers) {
    number.copy(places_[number.place], number.size, number.value.bytes, 0,
                std::min(max_indices, code.run_length));
  }
}

void Interpreter::Run(std::size_t begin, std::size_t end, float* const* given) {
  for (std::size_t index = begin; index < end;) {
    std::size_t count = std::min(end - index, code_.run_length);
    for (std::size_t i = 0; i < code_.given; ++i)
      places_[i] = reinterpret_cast<std::byte*>(given[i] + (index - begin));
    for (const Bytecode::Line& line : code_.lines) {
      places_[line.place] = frame_[line.address] +
                            static_cast<std::ptrdiff_t>(index) * line.stride;
    }
    for (const Bytecode::Maze& maze : code_.mazes) {
      const std::size_t extent = maze.walk.inner().extent;
      count = std::min(count, extent - index % extent);
      places_[maze.place] =
          frame_[maze.address] + maze.walk.OffsetsOf(index)[0];
    }
    if (!code_.links.empty()) {
      const std::size_t done = code_.run_links(code_.links, places_, count);
      index += done;
      if (done > 0) continue;
    }
    for (const Bytecode::Instruction& next : code_.instructions) {
      if (next.map != nullptr) {
        next.map(places_[next.out], places_[next.a], places_[next.b],
                 places_[next.c], count);
      } else {
        next.convert(places_[next.out], next.out_stride, places_[next.a],
                     next.a_stride, count);
      }
    }
    index += count;
  }
}

}  // namespace infini::ops::cpu
