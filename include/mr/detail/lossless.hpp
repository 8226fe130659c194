// Conversions of keys and values that never wrap or cut a number. One that would drop a fraction
// does not compile, and an integer is checked as it is converted. Floating point rounds, as always.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "mr/detail/traits.hpp"

namespace mr::detail {

template <class T>
concept Arithmetic = std::is_arithmetic_v<std::remove_cvref_t<T>>;

template <class To, class From>
[[noreturn, gnu::noinline, gnu::cold]] void fail_to_fit(From number) {
  using Shown = std::conditional_t<sizeof(From) <= 8, decltype(+number), long double>;
  const char* kind = std::is_signed_v<To> ? "a signed integer" : "an unsigned integer";
  throw std::range_error("the number " + std::to_string(static_cast<Shown>(number)) +
                         " does not fit in " + kind + " of " + std::to_string(8 * sizeof(To)) +
                         " bits; use a type that holds it, or a cast");
}

template <class To, class From>
constexpr bool integer_fits(From number) {
  const auto wrapped = static_cast<To>(number);
  return static_cast<From>(wrapped) == number && (wrapped > To{}) == (number > From{});
}

template <class To, class From>
[[gnu::always_inline]] inline To lossless_number(From number) {
  if constexpr (std::is_floating_point_v<From>) {
    static_assert(std::is_floating_point_v<To>,
                  "mr: a floating-point number would lose its fraction in this key or value; give "
                  "the job a floating-point type, or round the number and cast it");
  } else if constexpr (!std::is_floating_point_v<To>) {
    // A bool asks only whether it is zero, and a char is a byte of text, whatever its sign.
    constexpr bool is_byte = sizeof(To) == 1 && sizeof(From) == 1 &&
                             (std::is_same_v<To, char> || std::is_same_v<From, char>);
    if constexpr (!std::is_same_v<To, bool> && !is_byte) {
      if (!integer_fits<To>(number)) [[unlikely]] {
        fail_to_fit<To>(number);
      }
    }
  }
  return static_cast<To>(number);
}

// `from` as a To, which it must convert to implicitly.
template <class To, class From>
[[gnu::always_inline]] inline To lossless(From&& from) {
  using Given = std::remove_cvref_t<From>;
  if constexpr (std::is_same_v<Given, To>) {
    return std::forward<From>(from);
  } else if constexpr (Arithmetic<To> && Arithmetic<Given>) {
    return lossless_number<To>(from);
  } else if constexpr (Arithmetic<To> && requires {
                         { +from } -> Arithmetic;
                       }) {
    return lossless_number<To>(+from);  // an enum, or a class that converts to a number
  } else if constexpr (Tuple<To> && Tuple<Given>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return To(lossless<std::tuple_element_t<I, To>>(std::get<I>(std::forward<From>(from)))...);
    }
    (std::make_index_sequence<std::tuple_size_v<To>>());
  } else if constexpr (Optional<To> && Optional<Given>) {
    return from ? To(lossless<typename To::value_type>(*std::forward<From>(from))) : To();
  } else if constexpr (Optional<To> && (Number<Given> || Tuple<Given>)) {
    return lossless<typename To::value_type>(std::forward<From>(from));
  } else if constexpr (Tuple<To> && Number<Given>) {
    return lossless<std::tuple_element_t<0, To>>(from);
  } else {
    static_assert(!Arithmetic<To> || !std::is_pointer_v<std::decay_t<From>>,
                  "mr: text or a pointer would become just `true` in this key or value");
    return std::forward<From>(from);
  }
}

// Whether the language would let a number change on its way into a T, even between braces.
template <class T>
inline constexpr bool may_lose = Arithmetic<T>;
template <class T>
inline constexpr bool may_lose<std::optional<T>> = may_lose<T>;
template <class... Fields>
inline constexpr bool may_lose<std::tuple<Fields...>> = (may_lose<Fields> || ...);
template <class First, class Second>
inline constexpr bool may_lose<std::pair<First, Second>> = may_lose<First> || may_lose<Second>;

template <class T>
inline constexpr std::size_t field_count = 0;
template <Tuple T>
inline constexpr std::size_t field_count<T> = std::tuple_size_v<T>;

// A parameter that takes what `const T&` would, but through lossless().
template <class T,
          class Fields = std::make_index_sequence<(field_count<T> > 1 ? field_count<T> : 0)>>
class Checked;

// How a key or value is passed. unwrap() gives it, or for text a view of it.
template <class T>
using Argument = std::conditional_t<Text<T>, std::string_view,
                                    std::conditional_t<may_lose<T>, const Checked<T>&, const T&>>;

template <class T>
[[gnu::always_inline]] inline decltype(auto) unwrap(T&& argument) {
  if constexpr (requires { argument.checked_value(); }) {
    return argument.checked_value();
  } else {
    return std::forward<T>(argument);
  }
}

// NOLINTBEGIN(google-explicit-constructor): these stand in for the conversions of a parameter

template <Arithmetic T>
class Checked<T, std::index_sequence<>> {
 public:
  Checked() = default;
  template <class From>
  requires std::is_convertible_v<const From&, T>
  [[gnu::always_inline]] Checked(const From& from) : number_(lossless<T>(from)) {}

  const T& checked_value() const { return number_; }

 private:
  T number_{};
};

// A pair, tuple or optional. What is already a T is not copied.
template <class T, std::size_t... I>
class Checked<T, std::index_sequence<I...>> {
  template <class Field>
  using Given = std::conditional_t<may_lose<Field>, Checked<Field>, Field>;

 public:
  Checked() requires(sizeof...(I) > 0) : made_(std::in_place) {}
  Checked(Given<std::tuple_element_t<I, T>>... fields)
      : made_(std::in_place, unwrap(std::move(fields))...) {}
  Checked(const T& whole) : given_(&whole) {}
  template <class From>
  requires std::is_convertible_v<const From&, T> Checked(const From& from)
      : made_(std::in_place, lossless<T>(from)) {}

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): each constructor sets one of the two
  const T& checked_value() const { return given_ != nullptr ? *given_ : *made_; }

 private:
  const T* given_ = nullptr;
  std::optional<T> made_;
};

// An argument that converts to any number through lossless().
template <class From>
struct AnyNumber {
  From number;
  template <Arithmetic To>
  operator To() const {
    return lossless<std::remove_cv_t<To>>(number);
  }
};

// NOLINTEND(google-explicit-constructor)

template <bool Narrowed, class T>
[[gnu::always_inline]] inline decltype(auto) checked_if(T&& argument) {
  if constexpr (Narrowed) {
    return AnyNumber<std::remove_cvref_t<T>>{argument};
  } else {
    return std::forward<T>(argument);
  }
}

// Whether the parameter that is given a T names a number type that does not hold every T. Only a
// parameter that names its type takes {}, and braces refuse to narrow.
template <class Function, class T, class... Rest>
concept NarrowsFirst = Arithmetic<T> && requires(Function& function, T number, Rest&&... rest) {
  function({}, std::forward<Rest>(rest)...);
  function(checked_if<true>(number), std::forward<Rest>(rest)...);
  requires !requires { function({number}, std::forward<Rest>(rest)...); };
};
template <class Function, class First, class T, class... Rest>
concept NarrowsSecond = Arithmetic<T> &&
    requires(Function& function, First&& first, T number, Rest&&... rest) {
  function(std::forward<First>(first), {}, std::forward<Rest>(rest)...);
  function(std::forward<First>(first), checked_if<true>(number), std::forward<Rest>(rest)...);
  requires !requires {
    function(std::forward<First>(first), {number}, std::forward<Rest>(rest)...);
  };
};

// Calls a user's function, whose first two parameters may be keys or values. Where one is
// converted the result is copied, since it may refer to the converted number.
template <class Function, class First>
[[gnu::always_inline]] inline decltype(auto) call_lossless(Function& function, First&& first) {
  if constexpr (NarrowsFirst<Function, First>) {
    return [&] { return function(checked_if<true>(first)); }();
  } else {
    return function(std::forward<First>(first));
  }
}
template <class Function, class First, class Second, class... Rest>
[[gnu::always_inline]] inline decltype(auto) call_lossless(Function& function, First&& first,
                                                           Second&& second, Rest&... rest) {
  constexpr bool narrows_first = NarrowsFirst<Function, First, Second, Rest&...>;
  constexpr bool narrows_second = NarrowsSecond<Function, First, Second, Rest&...>;
  if constexpr (narrows_first || narrows_second) {
    return [&] {
      return function(checked_if<narrows_first>(std::forward<First>(first)),
                      checked_if<narrows_second>(std::forward<Second>(second)), rest...);
    }();
  } else {
    return function(std::forward<First>(first), std::forward<Second>(second), rest...);
  }
}

}  // namespace mr::detail
