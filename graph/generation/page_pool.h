// The pages of a KV cache: who holds them, and which prefixes they hold.
#ifndef GRAPH_GENERATION_PAGE_POOL_H_
#define GRAPH_GENERATION_PAGE_POOL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "graph/generation/sequence.h"

namespace infini::ops::generation {

// A full page is indexed by its tokens and by the page before it, so the index
// is a trie of prefixes. Such a page is never written again, and sequences
// share it. Once none holds it, it is idle until its memory is needed.
class PagePool {
 public:
  struct Options {
    std::size_t page_size;
    std::size_t max_pages;
    // Past this many, idle pages are evicted before new memory is touched. 0
    // indexes none.
    std::size_t max_idle;
  };
  // Is asked for memory for at least that many pages, and returns how many have
  // some. That is fewer if memory has run out.
  using Grow = std::function<std::size_t(std::size_t pages)>;

  PagePool(const Options& options, Grow grow)
      : options_(options), grow_(std::move(grow)) {}

  const Options& options() const { return options_; }
  std::size_t PagesFor(std::size_t tokens) const {
    return (tokens + options_.page_size - 1) / options_.page_size;
  }
  std::size_t used() const { return used_.size(); }
  std::size_t idle() const { return idle_.size(); }
  std::size_t evictions() const { return evictions_; }

  // Fills the empty `pages` with those of the longest indexed prefix.
  void Match(Span<TokenId> tokens, std::vector<Page>& pages);
  // Appends `count` pages if that leaves `spare` more to be had, or else none.
  bool Take(std::size_t count, std::size_t spare, std::vector<Page>& pages);
  // Indexes page number `index` of a sequence, as those before it are. If an
  // equal page is there already, the sequence gets that one instead.
  void Index(Span<TokenId> tokens, std::size_t index, std::vector<Page>& pages);
  void Release(std::vector<Page>& pages) noexcept;

 private:
  // The serial number of the page before, or 0, and the page's tokens.
  using Key = std::pair<std::uint64_t, std::vector<TokenId>>;
  using Trie = std::map<Key, Page>;

  struct Entry {
    Page page;
    std::size_t holders = 0;
    std::optional<Trie::iterator> key;
    // Unlike a page's number, it never comes to mean other tokens.
    std::uint64_t serial = 0;
  };
  using Entries = std::list<Entry>;

  const Key& KeyOf(Span<TokenId> tokens, std::size_t index,
                   const std::vector<Page>& pages);
  Page TakeOne();
  void Hold(Page page) noexcept;
  void Drop(Page page) noexcept;

  const Options options_;
  const Grow grow_;
  std::size_t capacity_ = 0;

  // Each page that was ever taken is in one of these.
  Entries used_;
  Entries idle_;  // The least recently used first.
  Entries free_;
  std::vector<Entries::iterator> entries_;  // By page.

  Trie trie_;
  Key key_;  // Kept, so that a look-up allocates nothing.
  std::uint64_t last_serial_ = 0;
  std::size_t evictions_ = 0;
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_PAGE_POOL_H_
