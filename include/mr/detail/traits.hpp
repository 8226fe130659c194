// The kinds of type that the codec and the text writer tell apart.
#pragma once

#include <boost/serialization/array_wrapper.hpp>
#include <boost/serialization/nvp.hpp>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

namespace mr::detail {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_array = std::is_array_v<T>;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

template <class T>
concept Text = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
concept Tuple = is_instance<T, std::pair> || is_instance<T, std::tuple>;

template <class T>
concept Optional = is_instance<T, std::optional>;

template <class T>
concept Variant = is_instance<T, std::variant>;

template <class T>
concept NamedField = is_instance<T, boost::serialization::nvp>;

template <class T>
concept ArrayField = is_instance<T, boost::serialization::array_wrapper>;

struct AnyArchive;
template <class T>
concept HasSerialize = requires(T object, AnyArchive& archive) {
  object.serialize(archive, 0U);
};

template <class T>
concept Container = !Text<T> && !HasSerialize<T> && requires(T items, typename T::value_type item) {
  items.insert(items.end(), std::move(item));
  items.clear();
};

template <class T>
concept Pointer = std::is_pointer_v<T> || requires(T pointer) {
  typename T::element_type;
  pointer.reset();
};

// What a container is filled from: for a map, a pair whose key can be assigned.
template <class T>
struct Assignable {
  using type = T;
};
template <class Key, class Mapped>
struct Assignable<std::pair<const Key, Mapped>> {
  using type = std::pair<Key, Mapped>;
};

}  // namespace mr::detail
