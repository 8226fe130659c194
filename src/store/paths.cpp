#include "store/paths.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {

std::string store_path(std::string_view text) {
  if (text.size() > 4096) refuse("a path in the store can have at most 4,096 bytes");
  std::string path;
  for (auto rest = text.substr(scheme_of(text).size()); !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    if (name == ".." || name.find('\0') != std::string_view::npos) {
      refuse("a path in the store cannot hold .. or a NUL, as " + quote(text) + " does");
    }
    if (!name.empty() && name != ".") path.append("/").append(name);
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
  }
  return path;
}

}  // namespace mr::detail
