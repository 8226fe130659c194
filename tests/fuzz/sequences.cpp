// The input is a split size, an overlap, and a FASTA or FASTQ file.
#include "fuzz/harness.hpp"
#include "fuzz/memory_cursor.hpp"
#include "mr/formats.hpp"

namespace mr::fuzz {
namespace {

std::string show(std::string_view bases) { return std::string(bases); }
std::string show(const Sequence& read) {
  return show(read.name) + '\n' + show(read.bases) + '\n' + show(read.quality);
}

template <class Format>
auto read_both_ways(const Format& format, std::string_view file, std::size_t split) {
  const auto shown = [](const auto& record) { return show(record); };
  auto whole = read_in_splits(format, file, file.size(), shown);
  require(read_in_splits(format, file, split, shown) == whole,
          "neither the records nor a failure depend on the split size");
  return whole;
}

}  // namespace

std::vector<std::string> seeds() {
  return {"\7\2>a b\nACGT\nAC\n\n;note\n>c\r\nGG TT\r\n\xef\xbb\xbf>d\nU",
          "\5\3@a\nACGT\n+\n@+II\n@b\r\nAC\r\n+b\r\n+I\r\n\n@c\n\n+\n",
          "\11\1@a\nACGT\nAC\n+\n@III\n+I\n@b\nA\n+\nI\n",
          "\3\4@" + std::string(70, 'n') + "\nAC\n+\nII\n@b\nAC\nGT\n+\nII\nII\n",
          "\4\2>a\nACGT\n@b\nAC\n+\nII\n"};
}

void test(std::string_view input) {
  const std::size_t split = take_byte(input) + 1;
  const std::size_t overlap = take_byte(input) % 32;
  const auto sequences = read_both_ways(Fasta{}, input, split);
  read_both_ways(Fastq{}, input, split);
  const auto pieces = read_both_ways(Bases(overlap), input, split);
  if (!sequences) return;

  const auto add_windows = [&](std::vector<std::string_view>& windows, std::string_view bases) {
    for (; bases.size() > overlap; bases.remove_prefix(1))
      windows.push_back(bases.substr(0, overlap + 1));
  };
  require(pieces.has_value(), "Bases reads what Fasta reads");
  std::vector<std::string_view> expected;
  std::vector<std::string_view> found;
  for (std::string_view sequence : *sequences) {
    take_line(sequence);
    add_windows(expected, take_line(sequence));
  }
  for (const std::string& piece : *pieces) add_windows(found, piece);
  require(found == expected, "Bases gives each window of each sequence once");
}

}  // namespace mr::fuzz
