#ifndef INFINI_RT_DEVICE_H_
#define INFINI_RT_DEVICE_H_

#include <array>
#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace infini::rt {

// A kind of processor and which one of that kind.
class Device {
 public:
  enum class Type {
    kCpu,
    kNvidia,
    kCambricon,
    kAscend,
    kMetax,
    kMoore,
    kIluvatar,
    kHygon,
    kThead,
    kMars,
    kCount,
  };

  constexpr Device() = default;
  constexpr Device(Type type, int index = 0)  // NOLINT(*-explicit-*)
      : type_(type), index_(index) {}

  // Throws std::invalid_argument for an unknown name.
  static Type TypeFromString(const std::string& name) {
    for (std::size_t i = 0; i < kNames.size(); ++i) {
      if (kNames[i] == name) return static_cast<Type>(i);
    }
    throw std::invalid_argument("unknown device type '" + name + "'");
  }

  static constexpr std::string_view StringFromType(Type type) {
    return kNames.at(static_cast<std::size_t>(type));
  }

  constexpr Type type() const { return type_; }
  constexpr int index() const { return index_; }

  std::string ToString() const {
    return std::string(StringFromType(type_)) + ":" + std::to_string(index_);
  }

  friend constexpr bool operator==(const Device& a, const Device& b) {
    return a.type_ == b.type_ && a.index_ == b.index_;
  }
  friend constexpr bool operator!=(const Device& a, const Device& b) {
    return !(a == b);
  }

 private:
  static constexpr std::array<std::string_view, 10> kNames = {
      "cpu",   "nvidia",   "cambricon", "ascend", "metax",
      "moore", "iluvatar", "hygon",     "thead",  "mars"};

  Type type_ = Type::kCpu;
  int index_ = 0;
};

}  // namespace infini::rt

template <>
struct std::hash<infini::rt::Device> {
  std::size_t operator()(const infini::rt::Device& device) const noexcept {
    return static_cast<std::size_t>(device.index()) << 8 |
           static_cast<std::size_t>(device.type());
  }
};

#endif  // INFINI_RT_DEVICE_H_
