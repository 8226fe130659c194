// Fields one after another, which are read in place. A text is its size and then its bytes.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

#include "mr/detail/numbers.hpp"

namespace mr::detail {

template <class Number>
void put_number(std::string& to, Number number) {
  to.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void put_size(std::string& to, std::size_t size) {
  std::array<char, max_varint_size> bytes{};
  to.append(bytes.data(),
            static_cast<std::size_t>(store_varint(bytes.data(), size) - bytes.data()));
}

inline void put_text(std::string& to, std::string_view text) {
  put_size(to, text.size());
  to += text;
}

// Its calls throw std::runtime_error if the bytes end too soon.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes = {}) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(std::size_t size) {
    if (size > rest_.size()) throw std::runtime_error("a record is cut short");
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }
  template <class Number>
  Number number() {
    return load<Number>(bytes(sizeof(Number)).data());
  }
  std::size_t size() {
    std::size_t size = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = number<std::uint8_t>();
      size |= std::size_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return size;
  }
  std::string_view text() { return bytes(size()); }

 private:
  std::string_view rest_;
};

}  // namespace mr::detail
