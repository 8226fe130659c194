// Keys and values as the text of an output file.
#pragma once

#include <charconv>
#include <locale>
#include <sstream>
#include <stdexcept>

#include "mr/detail/codec.hpp"
#include "mr/detail/sinks.hpp"

namespace mr::detail {

template <class T>
concept Printable = requires(std::ostream& out, const T& item) {
  out << item;
};

template <class T>
void write_text(ByteSink& out, const T& item, bool nested = false);

// Writes the fields or items it is given, with commas between.
class FieldWriter : public Archive<FieldWriter, true> {
 public:
  explicit FieldWriter(ByteSink& out) : out_(out) {}
  using Archive::visit_fields;

  template <class T>
  void visit(const T& field) {
    if (!std::exchange(first_, false)) out_.put(',');
    write_text(out_, field, true);
  }

 private:
  ByteSink& out_;
  bool first_ = true;
};

template <class T>
void write_number(ByteSink& out, T number) {
  if constexpr (std::is_enum_v<T>) {
    write_number(out, +static_cast<std::underlying_type_t<T>>(number));
  } else if constexpr (std::is_same_v<T, char>) {
    out.put(number);
  } else {
    char* digits = out.reserve();
    out.commit(std::to_chars(digits, digits + ByteSink::reserve_size, +number).ptr);
  }
}

template <class T>
void write_text(ByteSink& out, const T& item, bool nested) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    out.write(item);
  } else if constexpr (Number<T>) {
    write_number(out, item);
  } else if constexpr (is_instance<T, Descending>) {
    write_text(out, item.value, nested);
  } else if constexpr (Optional<T> || Pointer<T>) {
    if (item) write_text(out, *item, nested);
  } else if constexpr (Variant<T>) {
    std::visit([&](const auto& held) { write_text(out, held, nested); }, item);
  } else if constexpr (Printable<T> && !is_array<T>) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text << item;
    out.write(text.str());
  } else {
    if (nested) out.put('(');
    FieldWriter fields(out);
    if constexpr (Container<T>) {
      for (const auto& each : item) fields.visit<typename T::value_type>(each);
    } else {
      fields.visit_fields(item);
    }
    if (nested) out.put(')');
  }
}

template <class First, class... Rest>
void write_line(ByteSink& out, const First& first, const Rest&... rest) {
  write_text(out, first);
  ((out.put('\t'), write_text(out, rest)), ...);
  out.put('\n');
}

}  // namespace mr::detail
