#include "input_index.hpp"

#include "file_label.hpp"

namespace mrapp {
namespace {

// Each entry is two positions, of which the second holds the bytes before the file; and a name with
// a NUL.
constexpr const char* index_name = "_inputs";

}  // namespace

void InputIndexWriter::add(const Position& start, std::string_view name, std::uint64_t end,
                           mr::Task& out) {
  if (start.first != start_.first) before_ += end_;
  end_ = end;
  if (std::exchange(start_, start) == start) return;
  out.write_side_file(index_name, (to_bytes(start) + to_bytes({0, before_})).append(name) + '\0');
}

void InputIndexWriter::finish(mr::Task& out) {
  out.count("input_extent", static_cast<std::int64_t>(before_ + end_));
}

InputIndex::InputIndex(const std::string& directory) {
  const mr::RandomAccessFile file(directory + '/' + index_name);
  const std::string bytes = file.read(0, file.size());
  for (const char* at = bytes.data(); at < bytes.data() + bytes.size();
       at += 2 * position_size + entries_.back().name.size() + 1)
    entries_.push_back(
        {position_in(at), position_in(at + position_size).second, at + 2 * position_size});
}

const InputIndex::Entry& InputIndex::find(const Position& position) const {
  return *(std::ranges::upper_bound(entries_, position, {}, &Entry::start) - 1);
}

void InputIndex::append_place(std::string& text, const Position& position) const {
  const Entry& entry = find(position);
  text.append(escaped_name(entry.name))
      .append("\t")
      .append(std::to_string(position.second - entry.start.second));
}

}  // namespace mrapp
