#include "graph/generation/page_pool.h"

#include <algorithm>
#include <bit>

namespace infini::ops::generation {
namespace {

std::size_t Excess(std::size_t count, std::size_t limit) {
  return count - std::min(count, limit);
}

}  // namespace

void PagePool::Match(Span<TokenId> tokens, std::vector<Page>& pages) {
  while (pages.size() < tokens.size() / options_.page_size) {
    const auto found = trie_.find(KeyOf(tokens, pages.size(), pages));
    if (found == trie_.end()) return;
    pages.push_back(found->second);
    Hold(found->second);
  }
}

bool PagePool::Take(std::size_t count, std::size_t spare,
                    std::vector<Page>& pages) {
  if (used() + count + spare > options_.max_pages) return false;
  const std::size_t reused = free_.size() + Excess(idle(), options_.max_idle);
  const std::size_t wanted =
      std::min(entries_.size() + Excess(count, reused), options_.max_pages);
  if (wanted > capacity_) capacity_ = grow_(wanted);
  if (used() + count > capacity_) return false;
  // So that no page is taken and then lost.
  pages.reserve(std::bit_ceil(pages.size() + count));
  entries_.reserve(capacity_);
  for (; count > 0; --count) pages.push_back(TakeOne());
  return true;
}

void PagePool::Index(Span<TokenId> tokens, std::size_t index,
                     std::vector<Page>& pages) {
  if (options_.max_idle == 0) return;
  const auto [place, is_new] =
      trie_.try_emplace(KeyOf(tokens, index, pages), pages[index]);
  if (is_new) {
    entries_[pages[index]]->key = place;
    entries_[pages[index]]->serial = ++last_serial_;
  } else {
    Hold(place->second);
    Drop(std::exchange(pages[index], place->second));
  }
}

// The last page first, so that a prefix is evicted from its end.
void PagePool::Release(std::vector<Page>& pages) noexcept {
  for (; !pages.empty(); pages.pop_back()) Drop(pages.back());
}

const PagePool::Key& PagePool::KeyOf(Span<TokenId> tokens, std::size_t index,
                                     const std::vector<Page>& pages) {
  const TokenId* first = tokens.data() + index * options_.page_size;
  key_.first = index == 0 ? 0 : entries_[pages[index - 1]]->serial;
  key_.second.assign(first, first + options_.page_size);
  return key_;
}

Page PagePool::TakeOne() {
  const bool takes_new_memory =
      entries_.size() < capacity_ && idle() <= options_.max_idle;
  if (free_.empty() && takes_new_memory) {
    entries_.push_back(
        free_.insert(free_.end(), Entry{static_cast<Page>(entries_.size())}));
  }
  Entries& source = free_.empty() ? idle_ : free_;
  Entry& entry = source.front();
  used_.splice(used_.end(), source, source.begin());
  if (const auto key = std::exchange(entry.key, std::nullopt)) {
    trie_.erase(*key);
    ++evictions_;
  }
  entry.holders = 1;
  return entry.page;
}

void PagePool::Hold(Page page) noexcept {
  if (entries_[page]->holders++ == 0)
    used_.splice(used_.end(), idle_, entries_[page]);
}

void PagePool::Drop(Page page) noexcept {
  if (--entries_[page]->holders > 0) return;
  Entries& to = entries_[page]->key ? idle_ : free_;
  to.splice(to.end(), used_, entries_[page]);
}

}  // namespace infini::ops::generation
