// The borrowed and the owning container of shapes and strides. Public headers
// compile as C++17 and depend on nothing, so neither comes from a library.
#ifndef INFINI_RT_CONTAINERS_H_
#define INFINI_RT_CONTAINERS_H_

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace infini::rt {

// A read-only, non-owning view of contiguous elements.
template <typename T>
class Span {
 public:
  using value_type = T;
  using size_type = std::size_t;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr Span() noexcept = default;
  constexpr Span(const T* data, std::size_t size) noexcept
      : data_(data), size_(size) {}

  template <typename Container,
            typename = std::enable_if_t<std::is_convertible_v<
                decltype(std::data(std::declval<const Container&>())),
                const T*>>>
  constexpr Span(const Container& all) noexcept  // NOLINT(*-explicit-*)
      : data_(std::data(all)), size_(std::size(all)) {}

  constexpr std::size_t size() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }
  constexpr const T* data() const noexcept { return data_; }
  constexpr const T* begin() const noexcept { return data_; }
  constexpr const T* end() const noexcept { return data_ + size_; }
  constexpr const T* cbegin() const noexcept { return begin(); }
  constexpr const T* cend() const noexcept { return end(); }
  constexpr auto rbegin() const { return std::make_reverse_iterator(end()); }
  constexpr auto rend() const { return std::make_reverse_iterator(begin()); }
  constexpr const T& front() const { return data_[0]; }
  constexpr const T& back() const { return data_[size_ - 1]; }
  constexpr const T& operator[](std::size_t i) const { return data_[i]; }
  constexpr Span first(std::size_t count) const { return {data_, count}; }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

// A vector of plain values that uses the heap only past `kInline` of them.
template <typename T, std::size_t kInline = 8>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using size_type = std::size_t;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept : data_(inline_) {}
  explicit SmallVector(std::size_t count, const T& value = T())
      : SmallVector() {
    resize(count, value);
  }
  template <typename Iterator,
            typename = typename std::iterator_traits<Iterator>::value_type>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    assign(first, last);
  }
  SmallVector(std::initializer_list<T> values)
      : SmallVector(values.begin(), values.end()) {}
  template <typename Container,
            typename = decltype(std::begin(std::declval<const Container&>()))>
  explicit SmallVector(const Container& values)
      : SmallVector(std::begin(values), std::end(values)) {}

  SmallVector(const SmallVector& other)
      : SmallVector(other.begin(), other.end()) {}
  SmallVector(SmallVector&& other) noexcept : SmallVector() { Take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other.begin(), other.end());
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) Take(other);
    return *this;
  }
  ~SmallVector() = default;

  std::size_t size() const noexcept { return size_; }
  std::size_t capacity() const noexcept { return capacity_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  const T* begin() const noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* end() const noexcept { return data_ + size_; }
  const T* cbegin() const noexcept { return begin(); }
  const T* cend() const noexcept { return end(); }
  auto rbegin() { return std::make_reverse_iterator(end()); }
  auto rbegin() const { return std::make_reverse_iterator(end()); }
  auto rend() { return std::make_reverse_iterator(begin()); }
  auto rend() const { return std::make_reverse_iterator(begin()); }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }

  void clear() noexcept { size_ = 0; }
  void pop_back() { --size_; }

  void reserve(std::size_t count) {
    if (count > capacity_) Grow(std::max(count, 2 * capacity_));
  }
  void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  void resize(std::size_t count, T value = T()) {
    reserve(count);
    while (size_ < count) data_[size_++] = value;
    size_ = count;
  }
  // Appends `count` elements for the caller to fill, and returns the first.
  T* extend(std::size_t count) {
    reserve(size_ + count);
    size_ += count;
    return end() - count;
  }
  template <typename Iterator,
            typename = typename std::iterator_traits<Iterator>::value_type>
  void assign(Iterator first, Iterator last) {
    clear();
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  void assign(std::initializer_list<T> values) {
    assign(values.begin(), values.end());
  }
  void assign(std::size_t count, T value) {
    clear();
    resize(count, value);
  }
  T* insert(const T* position, T value) {
    const std::ptrdiff_t index = position - data_;
    push_back(value);
    std::rotate(data_ + index, end() - 1, end());
    return data_ + index;
  }
  T* erase(const T* position) {
    T* hole = data_ + (position - data_);
    std::copy(hole + 1, end(), hole);
    --size_;
    return hole;
  }

 private:
  __attribute__((noinline)) void Grow(std::size_t capacity) {
    auto larger = std::make_unique<T[]>(capacity);
    std::copy(begin(), end(), larger.get());
    heap_ = std::move(larger);
    data_ = heap_.get();
    capacity_ = capacity;
  }

  void Take(SmallVector& other) noexcept {
    heap_ = std::move(other.heap_);
    data_ = heap_ ? heap_.get() : inline_;
    if (!heap_) std::copy(other.begin(), other.end(), inline_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kInline);
    other.data_ = other.inline_;
  }

  T* data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = kInline;
  std::unique_ptr<T[]> heap_;
  T inline_[kInline];
};

namespace detail {

template <typename T>
inline constexpr bool kIsOurSequence = false;
template <typename T>
inline constexpr bool kIsOurSequence<Span<T>> = true;
template <typename T, std::size_t kInline>
inline constexpr bool kIsOurSequence<SmallVector<T, kInline>> = true;

template <typename A, typename B>
using IfComparable =
    std::enable_if_t<(kIsOurSequence<A> || kIsOurSequence<B>)&&std::is_same_v<
                         typename A::value_type, typename B::value_type>,
                     bool>;

}  // namespace detail

// Spans, small vectors and std::vectors compare with one another.
template <typename A, typename B>
detail::IfComparable<A, B> operator==(const A& a, const B& b) {
  if (a.size() != b.size()) return false;
  // A loop, because std::equal calls memcmp: slow for one or two extents.
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

template <typename A, typename B>
detail::IfComparable<A, B> operator!=(const A& a, const B& b) {
  return !(a == b);
}

}  // namespace infini::rt

#endif  // INFINI_RT_CONTAINERS_H_
