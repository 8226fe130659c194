// Keys and values as bytes. Keys are encoded so that memcmp gives their natural order.
// docs/formats.md defines both encodings.
#pragma once

#include <boost/mpl/bool.hpp>
#include <boost/serialization/library_version_type.hpp>
#include <boost/serialization/serialization.hpp>
#include <boost/serialization/version.hpp>

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "mr/descending.hpp"
#include "mr/detail/numbers.hpp"
#include "mr/detail/traits.hpp"

namespace mr::detail {

// Pointers need Boost's object tracking. Defined in boost_archive.hpp.
template <class T>
struct BoostArchive;

namespace serialize_search {

// As general as Boost's own, which calls the member. So a call is ambiguous unless the user has
// written a more special one.
template <class Archive, class T>
void serialize(Archive& archive, T& item, unsigned version);

template <class T, class Archive>
concept HasFreeFunction = requires(Archive archive, T item,
                                   boost::serialization::version_type version) {
  serialize(archive, item, version);
};

// The name is ambiguous in a class that derives from both, even if T's is private.
struct WithMember {
  void serialize();
};
template <class T>
struct Both : T, WithMember {};
template <class T>
concept LacksMember = std::is_class_v<T> && !std::is_final_v<T> && requires {
  &Both<T>::serialize;
};

}  // namespace serialize_search

template <class T, class Archive>
concept Serializable =
    !serialize_search::LacksMember<T> || serialize_search::HasFreeFunction<T, Archive&>;

// Not of the archive's type, so that the error comes once.
template <class T>
void lacks_serialize() {
  static_assert(sizeof(T) == 0,
                "mr: a type in a key or value needs a member `template <class Archive> void "
                "serialize(Archive& archive, unsigned) { archive & field & other_field; }`");
}

// What serialize() functions expect of any archive.
template <class Self, bool Saving>
class Archive {
 public:
  using is_saving = boost::mpl::bool_<Saving>;
  using is_loading = boost::mpl::bool_<!Saving>;

  template <class T>
  Self& operator&(T&& field) {
    auto& self = static_cast<Self&>(*this);
    using Field = std::remove_cvref_t<T>;
    if constexpr (NamedField<Field>) {
      self& field.value();
    } else if constexpr (ArrayField<Field>) {
      for (std::size_t i = 0; i < field.count(); ++i) self& field.address()[i];
    } else {
      self.visit(field);
    }
    return self;
  }
  template <class T>
  Self& operator<<(const T& field) {
    return *this & field;
  }
  template <class T>
  Self& operator>>(T&& field) {
    return *this & field;
  }
  template <class T>
  void register_type(const T* /*type*/ = nullptr) {}
  void reset_object_address(const void* /*now*/, const void* /*before*/) {}
  auto get_library_version() const { return boost::serialization::library_version_type(18); }

 protected:
  template <class T>
  void visit_fields(const T& object) {
    auto& self = static_cast<Self&>(*this);
    auto& fields = const_cast<T&>(object);  // one serialize() both saves and loads
    if constexpr (Tuple<T>) {
      std::apply([&](auto&... field) { (self.operator&(field), ...); }, fields);
    } else if constexpr (is_array<T>) {
      for (auto& item : fields) self& item;
    } else if constexpr (!Serializable<T, Self>) {
      lacks_serialize<T>();
    } else {
      boost::serialization::serialize_adl(self, fields, boost::serialization::version<T>::value);
    }
  }
};

template <Role R>
class Encoder : public Archive<Encoder<R>, true> {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  template <class T>
  void visit(const T& item) {
    if constexpr (fixed_size<T> != 0) {
      std::array<char, fixed_size<T>> bytes{};
      store_fixed<R>(bytes.data(), item);
      out_.append(bytes.data(), bytes.size());
    } else if constexpr (Text<T>) {
      put_text(item);
    } else if constexpr (R == Role::key && is_instance<T, Descending>) {
      // No field's bytes are the start of another's, so inverting them inverts the order.
      const std::size_t first = out_.size();
      visit(item.value);
      for (std::size_t at = first; at < out_.size(); ++at) out_[at] = static_cast<char>(~out_[at]);
    } else if constexpr (Optional<T>) {
      visit(item.has_value());
      if (item) visit(*item);
    } else if constexpr (Variant<T>) {
      visit(static_cast<std::uint8_t>(item.index()));
      std::visit([&](const auto& held) { this->visit(held); }, item);
    } else if constexpr (Container<T>) {
      put_items(item);
    } else if constexpr (Pointer<T>) {
      static_assert(R == Role::value, "mr: a key cannot hold a pointer, since it has no order");
      put_text(BoostArchive<T>::save(item));
    } else {
      this->visit_fields(item);
    }
  }

 private:
  template <class T>
  void put_items(const T& items) {
    static_assert(
        R == Role::value || !requires { typename T::hasher; },
        "mr: a key cannot hold an unordered container, since it has no order");
    if constexpr (R == Role::value) put_size(items.size());
    for (const auto& item : items) {
      if constexpr (R == Role::key) visit(true);
      visit<typename T::value_type>(item);
    }
    if constexpr (R == Role::key) visit(false);
  }

  void put_size(std::size_t size) {
    std::array<char, max_varint_size> bytes{};
    out_.append(bytes.data(), store_varint(bytes.data(), size));
  }

  void put_text(std::string_view text) {
    if constexpr (R == Role::value) {
      put_size(text.size());
      out_ += text;
    } else {
      for (std::size_t nul = 0; (nul = text.find('\0')) != std::string_view::npos;) {
        out_.append(text.substr(0, nul)).append("\0\1", 2);
        text.remove_prefix(nul + 1);
      }
      out_.append(text).append(2, '\0');
    }
  }

  std::string& out_;
};

template <Role R>
class Decoder : public Archive<Decoder<R>, false> {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}
  std::string_view rest() const { return rest_; }
  // A string of a value, with no copy.
  std::string_view take_text() { return take(get_size()); }

  template <class T>
  void visit(T& item) {
    static_assert(!std::is_same_v<T, std::string_view>,
                  "mr: inside a key or value use std::string, not std::string_view");
    if constexpr (fixed_size<T> != 0) {
      load_fixed<R>(take(fixed_size<T>).data(), item);
    } else if constexpr (Text<T>) {
      get_text(item);
    } else if constexpr (R == Role::key && is_instance<T, Descending>) {
      std::string plain(rest_);
      for (char& byte : plain) byte = static_cast<char>(~byte);
      Decoder inner(plain);
      inner.visit(item.value);
      take(plain.size() - inner.rest().size());
    } else if constexpr (Optional<T>) {
      item.reset();
      if (get<bool>()) item = get<typename T::value_type>();
    } else if constexpr (Variant<T>) {
      get_alternative<0>(item, get<std::uint8_t>());
    } else if constexpr (Container<T>) {
      item.clear();
      for (auto left = R == Role::value ? get_size() : 0;
           R == Role::value ? left-- > 0 : get<bool>();) {
        item.insert(item.end(), get<typename Assignable<typename T::value_type>::type>());
      }
    } else if constexpr (Pointer<T>) {
      BoostArchive<T>::load(get<std::string>(), item);
    } else {
      this->visit_fields(item);
    }
  }

 private:
  template <class T>
  T get() {
    T item{};
    visit(item);
    return item;
  }

  template <std::size_t I, class T>
  void get_alternative(T& item, std::size_t index) {
    if (index == I) {
      visit(item.template emplace<I>());
    } else if constexpr (I + 1 < std::variant_size_v<T>) {
      get_alternative<I + 1>(item, index);
    }
  }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw std::runtime_error("serialize() loads more than it saved");
    const auto taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::size_t get_size() {
    std::size_t size = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = get<std::uint8_t>();
      size |= std::size_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return size;
  }

  void get_text(std::string& text) {
    if constexpr (R == Role::value) {
      text = take_text();
    } else {
      text = take(rest_.find('\0'));
      while (take(2)[1] != '\0') text.append(1, '\0').append(take(rest_.find('\0')));
    }
  }

  std::string_view rest_;
};

// A string on its own is its bytes. The result may point into `item` or `storage`.
template <Role R, class T>
std::string_view encode(const T& item, std::string& storage) {
  if constexpr (Text<T>) {
    return item;
  } else {
    storage.clear();
    Encoder<R>(storage).visit(item);
    return storage;
  }
}

template <Role R, class T>
void decode(std::string_view bytes, T& item) {
  if constexpr (Text<T>) {
    item = bytes;
  } else if constexpr (fixed_size<T> != 0) {
    load_fixed<R>(bytes.data(), item);
  } else {
    item = T{};  // a field that serialize() leaves out must not carry over from the last item
    Decoder<R>(bytes).visit(item);
  }
}

}  // namespace mr::detail
