#include <utility>

#include "mr/formats.hpp"

namespace mr {

bool WholeFiles::read(Cursor& in, std::string_view& bytes) {
  if (std::exchange(given_, true)) return false;
  bytes = in.peek(1);
  for (std::size_t seen = 0; seen < bytes.size();) {
    seen = bytes.size();
    bytes = in.peek(seen + 1);
  }
  return true;
}

ReaderTraits FileNames::traits() const {
  return {.splittable = false,
          .opens_file = false,
          .visits_empty_files = true,
          .one_file_per_task = true};
}

bool FileNames::read(Cursor& in, std::string_view& path) {
  path = in.path();
  return !std::exchange(given_, true);
}

bool KeyValueLines::read(Cursor& in, Record& record) {
  if (in.done()) return false;
  const Line line = in.peek_line(0).value_or(Line{});
  const std::size_t tab = std::min(line.text.find('\t'), line.text.size());
  record = {line.text.substr(0, tab), line.text.substr(std::min(tab + 1, line.text.size()))};
  in.skip(line.size());
  return true;
}

}  // namespace mr
