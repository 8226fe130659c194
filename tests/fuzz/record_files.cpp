// The input is a split size and some bytes. They are read as a file, and then, since no mutation
// passes a checksum, each line of them as a record in a sound file.
#include <map>
#include <tuple>
#include <variant>

#include "fuzz/harness.hpp"
#include "fuzz/memory_cursor.hpp"
#include "mr/detail/string_sink.hpp"
#include "mr/record_file.hpp"

namespace mr::fuzz {
namespace {

using Key = std::tuple<std::string, std::int16_t, bool>;
using Value = std::map<std::string, std::variant<double, std::optional<std::vector<char>>>>;

std::string file_of(std::string_view records) {
  detail::StringSink file;
  detail::BlockWriter writer;
  writer.begin(file);
  while (!records.empty()) writer.add(file, take_line(records));
  writer.end(file);
  return file.take();
}

std::string encoded(const std::pair<Key, Value>& record) {
  std::string bytes;
  detail::TaggedEncoder(bytes) << record.first << record.second;
  return bytes;
}

void read_both_ways(std::string_view file, std::size_t split) {
  const auto same = [](const std::string& line) { return line; };
  const auto lines = read_in_splits(RecordFileAsText{}, file, file.size(), same);
  require(read_in_splits(RecordFileAsText{}, file, split, same) == lines,
          "neither the records nor a failure depend on the split size");
  const auto typed = read_in_splits(RecordFile<Key, Value>{}, file, split, encoded);
  require(!typed || (lines && lines->size() == typed->size()), "what has types can be printed");
}

}  // namespace

std::vector<std::string> seeds() {
  const Value value{{"x", 1.5}, {"y", std::nullopt}, {"z", std::vector{'a', 'b'}}};
  const std::string records = encoded({{"key", -2, true}, value}) + '\n' + encoded({});
  return {'\40' + records, '\7' + file_of(records), '\1' + file_of(""),
          "\20p\2abf1234\nQ12345678-"};
}

void test(std::string_view input) {
  const std::size_t split = take_byte(input) + 1;
  read_both_ways(input, split);
  read_both_ways(file_of(input), split);
}

}  // namespace mr::fuzz
