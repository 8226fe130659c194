#pragma once

#include <boost/beast/core/detail/base64.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace mr::detail {

inline std::string to_base64(std::string_view bytes) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

// Empty if the text is anything else. The padding may be left out.
inline std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const auto [size, used] =
      boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size());
  if (used % 4 == 1 || text.find_first_not_of('=', used) != std::string_view::npos)
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

}  // namespace mr::detail
