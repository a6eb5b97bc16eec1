#include "eager/cpu/fusion/register_chain.h"

#include <algorithm>

namespace infini::ops::cpu {
namespace {

using Instruction = Bytecode::Instruction;
using Place = Bytecode::Place;

// A result this large will have left the cache before anything reads it.
constexpr std::size_t kStreamedBytes = std::size_t{16} << 20;

bool Reads(const Instruction& instruction, Place place) {
  return instruction.a == place || instruction.b == place;
}

// Whether the result of `made` is read after it has left the accumulator.
bool IsReadLater(const Instruction* made, const Instruction* end) {
  for (const Instruction* later = made + 1; later != end; ++later) {
    const bool takes_accumulator = later == made + 1 && later->a != later->b;
    if (Reads(*later, made->out) && !takes_accumulator) return true;
    if (later->out == made->out) break;
  }
  return false;
}

}  // namespace

std::vector<Link> ToChain(const Bytecode& code, std::size_t size,
                          bool may_stream) {
  const Span<Instruction> all = code.instructions;
  if (!std::ranges::all_of(all, &Instruction::is_link)) return {};
  may_stream &= size * sizeof(float) >= kStreamedBytes;
  std::vector<Link> links;
  for (const Bytecode::Line& line : code.lines) {
    if (may_stream && std::ranges::any_of(all, [&](const Instruction& reader) {
          return Reads(reader, line.place);
        }))
      links.push_back({Link::Kind::kPrefetch, line.place});
  }
  for (const Instruction& next : all) {
    const bool follows = &next != all.begin() && Reads(next, (&next)[-1].out);
    if (!follows) links.push_back({Link::Kind::kLoad, next.a});
    const bool swapped = follows && next.a != (&next)[-1].out;
    links.push_back({swapped ? Link::Kind::kApplySwapped : Link::Kind::kApply,
                     swapped ? next.a : next.b, next.functor, next.parameter});

    const bool is_memory = std::ranges::count(code.registers, next.out) == 0;
    if (!is_memory && !IsReadLater(&next, all.end())) continue;
    // Memory that the kernel also reads is in the cache anyway.
    const bool streams =
        may_stream && is_memory &&
        std::ranges::none_of(all, [&](const Instruction& other) {
          return Reads(other, next.out) ||
                 (other.out == next.out && &other != &next);
        });
    links.push_back(
        {streams ? Link::Kind::kStream : Link::Kind::kStore, next.out});
  }
  return links;
}

}  // namespace infini::ops::cpu
