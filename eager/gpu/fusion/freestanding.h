// The part of the standard library that generated kernels use, since a run-time
// compiler has none. It is embedded by cmake/Prelude.cmake, and never included.
#ifndef EAGER_GPU_FUSION_FREESTANDING_H_
#define EAGER_GPU_FUSION_FREESTANDING_H_

#ifdef __CUDACC__
#define INFINI_C_FUNCTION(name) ::name
#else
#define INFINI_C_FUNCTION(name) __builtin_##name
extern "C" void* memcpy(void*, const void*, unsigned long);
extern "C" void* memset(void*, int, unsigned long);
#endif

namespace std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using ptrdiff_t = int64_t;
using size_t = uint64_t;
using uintptr_t = uint64_t;
enum class byte : unsigned char {};

template <typename A, typename B>
inline constexpr bool is_same_v = false;
template <typename T>
inline constexpr bool is_same_v<T, T> = true;
template <typename T>
inline constexpr bool is_floating_point_v =
    is_same_v<T, float> || is_same_v<T, double>;
template <typename T>
inline constexpr bool is_integral_v = requires(T x) {
  x % x;
};
template <typename T>
inline constexpr bool is_signed_v = T(-1) < T(0);

template <bool kCondition, typename Then, typename Else>
struct conditional {
  using type = Then;
};
template <typename Then, typename Else>
struct conditional<false, Then, Else> {
  using type = Else;
};
template <bool kCondition, typename Then, typename Else>
using conditional_t = typename conditional<kCondition, Then, Else>::type;

template <typename Integer>
struct numeric_limits {
  static constexpr Integer max() {
    return ~0UL >> (64 - 8 * sizeof(Integer) + is_signed_v<Integer>);
  }
  static constexpr Integer min() { return ~max(); }
};

namespace numbers {
inline constexpr double pi = 3.141592653589793238462643383279502884;
inline constexpr double sqrt2 = 1.414213562373095048801688724209698079;
inline constexpr double inv_sqrtpi = 0.564189583547756286948079451560772586;
}  // namespace numbers

using ::memcpy;
using ::memset;

template <typename To, typename From>
To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}

#define INFINI_MATH(name)                            \
  template <typename T, typename... Rest>            \
  T name(T x, Rest... rest) {                        \
    if constexpr (is_same_v<T, float>) {             \
      return INFINI_C_FUNCTION(name##f)(x, rest...); \
    } else {                                         \
      return INFINI_C_FUNCTION(name)(x, rest...);    \
    }                                                \
  }
INFINI_MATH(acos)
INFINI_MATH(acosh)
INFINI_MATH(asin)
INFINI_MATH(asinh)
INFINI_MATH(atan)
INFINI_MATH(atan2)
INFINI_MATH(atanh)
INFINI_MATH(ceil)
INFINI_MATH(copysign)
INFINI_MATH(cos)
INFINI_MATH(cosh)
INFINI_MATH(erf)
INFINI_MATH(erfc)
INFINI_MATH(exp)
INFINI_MATH(exp2)
INFINI_MATH(expm1)
INFINI_MATH(fabs)
INFINI_MATH(floor)
INFINI_MATH(fma)
INFINI_MATH(fmax)
INFINI_MATH(fmod)
INFINI_MATH(hypot)
INFINI_MATH(log)
INFINI_MATH(log10)
INFINI_MATH(log1p)
INFINI_MATH(log2)
INFINI_MATH(nearbyint)
INFINI_MATH(pow)
INFINI_MATH(sin)
INFINI_MATH(sinh)
INFINI_MATH(sqrt)
INFINI_MATH(tan)
INFINI_MATH(tanh)
INFINI_MATH(trunc)

template <typename T>
T abs(T x) {
  return std::fabs(x);
}
template <typename T>
bool isnan(T x) {
  return x != x;
}
template <typename T>
bool isfinite(T x) {
  return x - x == 0;
}

}  // namespace std

#endif  // EAGER_GPU_FUSION_FREESTANDING_H_
