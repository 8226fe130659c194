#pragma once

#include <string>
#include <string_view>

#include "mr/formats.hpp"

namespace mr {

// Makes a line of JSON Lines: out.emit(mr::JsonObject().add("word", word).add("count", 3)).
class JsonObject {
 public:
  // The value is text, a number, a bool, a JsonObject or a Json::Field, or an optional or a
  // container of these. A number that is not finite is null. Text that is not UTF-8 throws.
  template <class T>
  JsonObject& add(std::string_view name, const T& value) {
    text_.pop_back();
    if (text_.size() > 1) text_ += ',';
    put_text(name);
    text_ += ':';
    put(value);
    text_ += '}';
    return *this;
  }
  void clear() { text_ = "{}"; }

  const std::string& text() const { return text_; }
  // NOLINTNEXTLINE(google-explicit-constructor): for emit
  operator std::string_view() const { return text_; }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, JsonObject>) {
      text_ += value.text();
    } else if constexpr (std::is_same_v<T, Json::Field>) {
      value.is_string ? put_text(value.text) : void(text_ += value.text);
    } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      put_text(value);
    } else if constexpr (std::is_same_v<T, bool>) {
      text_ += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      text_ += std::to_string(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      put_number(static_cast<double>(value));
    } else if constexpr (requires { value.has_value(); }) {
      value ? put(*value) : void(text_ += "null");
    } else {
      text_ += '[';
      for (const auto& item : value) put(item), text_ += ',';
      text_.back() == ',' ? void(text_.back() = ']') : void(text_ += ']');
    }
  }
  void put_text(std::string_view text);
  void put_number(double number);

  std::string text_ = "{}";
};

namespace detail {

// With its quotes. It must be UTF-8.
void append_json_string(std::string& json, std::string_view text);

}  // namespace detail
}  // namespace mr
