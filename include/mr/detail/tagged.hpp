// Keys and values that say their own types, as a record file stores them; see docs/formats.md.
#pragma once

#include <bit>
#include <stdexcept>
#include <string>

#include "mr/detail/boost_archive.hpp"
#include "mr/detail/codec.hpp"

namespace mr::detail {

namespace tag {
inline constexpr char text = 's';
inline constexpr char pointer = 'p';
inline constexpr char open = '(';
inline constexpr char close = ')';
inline constexpr char alternative = '|';
inline constexpr char absent = '-';

// The letters of Python's struct module.
template <class T>
constexpr char of_number() {
  static_assert(sizeof(T) <= 8, "mr: a record file holds numbers of at most 64 bits");
  if constexpr (std::is_same_v<T, char>) return 'c';
  if constexpr (std::is_same_v<T, bool>) return '?';
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? 'f' : 'd';
  return (is_signed_number<T>() ? "bhiq" : "BHIQ")[std::bit_width(sizeof(T)) - 1];
}
}  // namespace tag

class TaggedEncoder : public Archive<TaggedEncoder, true> {
 public:
  explicit TaggedEncoder(std::string& out) : out_(out) {}

  template <class T>
  void visit(const T& item) {
    if constexpr (Number<T>) {
      put(tag::of_number<T>(), item);
    } else if constexpr (Text<T>) {
      put(tag::text, item);
    } else if constexpr (Pointer<T>) {
      put(tag::pointer, BoostArchive<T>::save(item));
    } else if constexpr (Optional<T>) {
      item ? put(tag::alternative, std::uint8_t{1}) : out_.push_back(tag::absent);
      if (item) visit(*item);
    } else if constexpr (Variant<T>) {
      put(tag::alternative, static_cast<std::uint8_t>(item.index()));
      std::visit([&](const auto& held) { this->visit(held); }, item);
    } else {
      out_ += tag::open;
      if constexpr (Container<T>) {
        for (const auto& each : item) visit<typename T::value_type>(each);
      } else {
        visit_fields(item);
      }
      out_ += tag::close;
    }
  }

 private:
  template <class T>
  void put(char kind, const T& item) {
    out_ += kind;
    Encoder<Role::value>(out_).visit(item);
  }

  std::string& out_;
};

class TaggedDecoder : public Archive<TaggedDecoder, false> {
 public:
  explicit TaggedDecoder(std::string_view bytes) : plain_(bytes) {}
  bool at_end() const { return plain_.rest().empty(); }

  template <class T>
  void visit(T& item) {
    if constexpr (std::is_same_v<T, bool>) {
      expect(tag::of_number<bool>());
      item = take('\1');
      if (!item) expect('\0');
    } else if constexpr (Number<T> || Text<T> || Pointer<T>) {
      if constexpr (Number<T>) expect(tag::of_number<T>());
      if constexpr (!Number<T>) expect(Text<T> ? tag::text : tag::pointer);
      plain_.visit(item);
    } else if constexpr (Optional<T>) {
      item.reset();
      if (take(tag::absent)) return;
      alternative();
      visit(item.emplace());
    } else if constexpr (Variant<T>) {
      get_alternative<0>(item, alternative());
    } else if constexpr (Container<T>) {
      expect(tag::open);
      for (item.clear(); !take(tag::close);) {
        typename Assignable<typename T::value_type>::type each{};
        visit(each);
        item.insert(item.end(), std::move(each));
      }
    } else {
      expect(tag::open);
      visit_fields(item);
      expect(tag::close);
    }
  }

 private:
  [[noreturn]] static void mismatch() {
    throw std::invalid_argument("the record's types are not the reader's");
  }
  bool take(char kind) {
    if (!plain_.rest().starts_with(kind)) return false;
    plain_.visit(kind);
    return true;
  }
  void expect(char kind) {
    if (!take(kind)) mismatch();
  }
  std::size_t alternative() {
    expect(tag::alternative);
    std::uint8_t index = 0;
    plain_.visit(index);
    return index;
  }
  template <std::size_t I, class T>
  void get_alternative(T& item, std::size_t index) {
    if constexpr (I == std::variant_size_v<T>) {
      mismatch();
    } else {
      index == I ? visit(item.template emplace<I>()) : get_alternative<I + 1>(item, index);
    }
  }

  Decoder<Role::value> plain_;
};

}  // namespace mr::detail
