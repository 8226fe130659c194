// Three stages: find the positions of repeats, sort those, and copy the input without them.
#include <xxhash.h>

#include "jobs.hpp"
#include "position_list.hpp"

namespace mrapp {
namespace {

std::string field;
std::string delimiter;

using Hash = std::array<std::uint64_t, 2>;
constexpr Hash blank_line{};

struct EmitHashes {
  mr::Json document;

  // Empty if the field has no value, which says nothing of whether two documents are the same.
  std::optional<Hash> hash_of(std::string_view record) {
    mr::Json::Field compared{record};
    if (!field.empty()) {
      if (mr::Json::is_blank(record)) return blank_line;
      document.parse(record);
      compared = document.at(field);
      if (!compared.is_string && (compared.text == "null" || compared.text == "NaN")) return {};
    }
    // The seed keeps the string "1" apart from the number.
    const auto hash = XXH3_128bits_withSeed(compared.text.data(), compared.text.size(),
                                            compared.is_string ? 1 : 0);
    return Hash{hash.high64, hash.low64};
  }
  void operator()(std::string_view record, auto& out) {
    const auto hash = hash_of(record);
    hash ? out.emit(*hash, {out.file_index(), out.offset()}) : out.count("kept_null");
  }
};

void write_repeats(const Hash& hash, mr::Values<Position, Hash>& positions, mr::ReduceOutput& out) {
  bool first = hash != blank_line;
  for (const Position& position : positions) {
    if (std::exchange(first, false)) continue;
    const auto bytes = to_bytes(position);
    out.write(std::string_view(bytes.data(), bytes.size()));
    out.count("dropped");
  }
}

mr::AnyJob sort_positions(mr::Options& options) {
  options.record_size = position_size;
  return mr::Job<std::string_view, std::string_view>("order")
      .map([](std::string_view position, auto& out) { out.emit(position, ""); })
      .partition_by_range()
      .reduce([](std::string_view position, auto& /*nothing*/, auto& out) { out.write(position); });
}

struct CopyTheRest {
  std::string directory;
  std::shared_ptr<PositionList> repeats;

  void setup() { repeats = std::make_shared<PositionList>(directory); }
  void operator()(std::string_view text, auto& out) const {
    Position position{out.file_index(), out.offset()};
    if (!lines) {
      if (!repeats->holds(position)) copy(text, delimiter, out);
      return;
    }
    for (const mr::Line line : mr::lines(text)) {
      if (!repeats->holds(position)) copy(line.text, line.ending.empty() ? "\n" : line.ending, out);
      position.second += line.size();
    }
  }
  // Python would refuse the byte order mark that a joined file leaves before a document.
  static void copy(std::string_view record, std::string_view ending, auto& out) {
    while (!field.empty() && record.starts_with("\xef\xbb\xbf")) record.remove_prefix(3);
    out.write(record, ending);
  }
  bool lines = true;
};

mr::AnyJob choose_dedup(const mr::Options& options) {
  delimiter = options.delimiter;
  const bool lines = delimiter.empty() && options.record_size == 0;
  return mr::Job<>("dedup").stages([lines](mr::Pipeline& pipeline) {
    const mr::Stage repeats = pipeline.run(
        mr::Job<>("order").choose(sort_positions),
        {pipeline.run(mr::Job<Hash, Position>("hash").map(EmitHashes{}).reduce(&write_repeats))});
    const CopyTheRest copy{repeats.path(), {}, lines};
    mr::Job<> last("copy");
    pipeline.finish(lines ? last.map_blocks(copy) : last.map(copy));
  });
}

}  // namespace

mr::AnyJob dedup() {
  return mr::Job<>("dedup", "Drop repeated lines, keeping the first of each, in input order")
      .option("--field", field, "Compare this member of JSON Lines; /a/b for a nested one")
      .choose(choose_dedup);
}

}  // namespace mrapp
