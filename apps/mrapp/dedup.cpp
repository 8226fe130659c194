// Finds the positions of repeats, sorts those, and copies the input without them.
#include <xxhash.h>

#include "clusters.hpp"
#include "input_index.hpp"
#include "jobs.hpp"
#include "near_duplicates.hpp"

namespace mrapp {
namespace {

struct DedupOptions {
  RowFormat format;
  std::string field;
  bool near = false;
  double threshold = 0;
  mr::Size shard_size;
  unsigned parts = 0;

  bool sets_parts() const { return parts != 0 || shard_size.bytes != 0; }
} deduplication;

using Hash = std::array<std::uint64_t, 2>;
constexpr Hash blank_line{};
constexpr Hash file_ends{0, 1};

// A value is one position or more, each as the engine would encode it.
using PackedPosition = std::array<char, position_size>;

PackedPosition packed(const Position& position) {
  PackedPosition bytes;
  std::memcpy(bytes.data(), &position.first, sizeof position.first);
  std::memcpy(&bytes[sizeof position.first], &position.second, sizeof position.second);
  return bytes;
}

Position unpacked(std::string_view bytes) {
  Position position;
  std::memcpy(&position.first, bytes.data(), sizeof position.first);
  std::memcpy(&position.second, &bytes[sizeof position.first], sizeof position.second);
  return position;
}

void emit_position(const Hash& hash, const Position& position, auto& out) {
  out.emit(hash, std::string_view(packed(position).data(), position_size));
}

// Most repeated lines are of a few kinds. Those that a map has lately seen itself need no sorting,
// and go in bulk.
class RecentRepeats {
 public:
  bool drop(const Hash& hash, const Position& position, auto& out) {
    if (recent_.empty()) recent_.resize(std::size_t{1} << bits);
    Hash& seen = recent_[hash[0] >> (64 - bits)];
    if (seen[0] != hash[0] || seen[1] != hash[1]) return seen = hash, false;
    listed_.push_back(packed(position));
    if (listed_.size() == 1024) emit(out);
    return true;
  }
  void emit(auto& out) {
    if (listed_.empty()) return;
    out.emit(Hash{1, std::uint64_t{out.task_index()} << 32U | blocks_++},
             std::string_view(listed_[0].data(), listed_.size() * position_size));
    listed_.clear();
  }
  static bool is_bulk(const Hash& key) { return key[0] == 1; }

 private:
  static constexpr unsigned bits = 15;
  std::vector<Hash> recent_;
  std::vector<PackedPosition> listed_;
  std::uint32_t blocks_ = 0;
};

struct EmitHashes {
  ComparedText compared;
  FileRuns files;
  RecentRepeats recent;

  static auto noting_to(auto& out) {
    return [&out](const Position& start, const std::string& /*name*/, std::uint64_t end) {
      emit_position(file_ends, {start.first, end}, out);
    };
  }
  [[gnu::always_inline]] void operator()(const InputRecord& record, auto& out) {
    if (deduplication.sets_parts())
      files.add(out, record.offset + record.text.size() + 1, noting_to(out));
    const Position position{out.file_index(), record.offset};
    if (compared.is_blank(record)) return emit_position(blank_line, position, out);
    const auto text = compared.of(record);
    if (!text) return out.count("kept_null");
    // The seed keeps the string "1" apart from the number.
    const auto [low, high] =
        XXH3_128bits_withSeed(text->text.data(), text->text.size(), text->is_string ? 1 : 0);
    const Hash hash{high == 1 ? 2 : high, low};  // so that none is taken for bulk
    if (!recent.drop(hash, position, out)) emit_position(hash, position, out);
  }
  void teardown(auto& out) {
    recent.emit(out);
    files.finish(noting_to(out));
  }
};

void write_repeats(const Hash& hash, mr::Values<std::string_view, Hash>& values,
                   mr::ReduceOutput& out) {
  if (hash == file_ends) {
    InputIndexWriter index;
    for (const std::string_view value : values) {
      const auto [file, end] = unpacked(value);
      index.add({file, 0}, "", end, out);
    }
    return index.finish(out);
  }
  bool first = hash != blank_line && !RecentRepeats::is_bulk(hash);
  std::int64_t dropped = 0;
  for (std::string_view value : values) {
    if (std::exchange(first, false)) continue;
    for (PackedPosition bytes; !value.empty(); value.remove_prefix(position_size), ++dropped) {
      store_position(bytes.data(), unpacked(value));
      out.write(std::string_view(bytes.data(), bytes.size()));
    }
  }
  if (dropped > 0) out.count("dropped", dropped);
}

mr::AnyJob hash_records(const RecordInput& input, const ComparedText& compared) {
  return input.map(mr::Job<Hash, std::string_view>("hash"), EmitHashes{compared})
      .reduce(&write_repeats)
      .resumes_also(std::string(typeid(std::pair<Hash, Position>).name()) + " reduce");
}

// With a number of parts, it emits each record under its offset in all the input.
struct CopyTheRest {
  ComparedText compared;
  std::string repeats_directory;
  std::string index_directory;
  std::string first_line;
  bool is_json = false;
  std::shared_ptr<PositionList> repeats;
  std::shared_ptr<InputIndex> index;
  std::string storage;

  void setup(auto& out) {
    repeats = std::make_shared<PositionList>(repeats_directory, deduplication.near);
    if (out.partitions() == 0) out.append(first_line);
  }
  [[gnu::always_inline]] void operator()(InputRecord record, auto& out) {
    const Position position{out.file_index(), record.offset};
    if (repeats->holds(position)) return deduplication.near ? list_dropped(position, out) : void();
    if (is_json && compared.is_blank(record)) return;
    // Python would refuse the byte order mark that a joined file leaves before a document.
    while (is_json && record.text.starts_with("\xef\xbb\xbf")) record.text.remove_prefix(3);
    if (out.partitions() == 0) return out.write(record.text, record.ending);
    out.emit(inputs().offset_of(position), with_ending(record, storage));
  }

  const InputIndex& inputs() {
    return *(index ? index : index = std::make_shared<InputIndex>(index_directory));
  }
  void list_dropped(const Position& position, mr::Task& out) {
    storage.clear();
    inputs().append_place(storage, position);
    inputs().append_place(storage += '\t', repeats->partner());
    out.named("dropped").write(storage += '\n');
    out.count("dropped");
  }
};

void run_dedup(mr::Pipeline& pipeline, const RecordInput& input, const std::string& field,
               const Similarity& similarity) {
  const ComparedText compared(field);
  std::optional<mr::Stage> first =
      pipeline.run(deduplication.near ? sign_records(input, compared, similarity)
                                      : hash_records(input, compared));
  const mr::Stage repeats =
      deduplication.near
          ? sort_records(pipeline,
                         link_to_firsts(pipeline, find_similar_pairs(pipeline, *first, similarity)),
                         2 * position_size)
          : sort_records(pipeline, *first, position_size);

  const CopyTheRest copy{compared, repeats.path(), first->path(), input.layout.first_line(),
                         !field.empty() && !input.layout.is_csv()};
  const auto extent = static_cast<std::uint64_t>(first->counter("input_extent"));
  if (!deduplication.near && !deduplication.sets_parts()) first.reset();
  auto last = input.map(mr::Job<std::uint64_t, std::string_view>("copy"), copy);
  if (!deduplication.sets_parts()) return pipeline.finish(last.suffix(input.layout.suffix()));
  last.partition([extent](std::uint64_t offset, std::size_t parts) {
        return static_cast<std::size_t>(
            std::min<__uint128_t>(__uint128_t{offset} * parts / extent, parts - 1));
      })
      .reduce(WriteValues{copy.first_line})
      .suffix(input.layout.suffix());
  pipeline.finish(mr::Job<>("copy").choose([last, extent](mr::Options& options) -> mr::AnyJob {
    options.reducers = parts_for(extent, deduplication.shard_size, deduplication.parts);
    return last;
  }));
}

std::string compared_field() {
  const RowLayout& layout = deduplication.format.layout();
  const bool has_text = layout.format == RowLayout::Format::json_lines ||
                        std::ranges::count(layout.header.names, "text") == 1;
  return deduplication.field.empty() && deduplication.near && has_text ? "text"
                                                                       : deduplication.field;
}

mr::AnyJob choose_dedup(const mr::Options& options) {
  if (deduplication.threshold != 0 && !deduplication.near)
    throw std::invalid_argument("--threshold is for --near");
  if (deduplication.parts != 0 && deduplication.shard_size.bytes != 0)
    throw std::invalid_argument("give -R or --shard-size, not both");
  if (deduplication.parts > 100'000) throw std::invalid_argument("-R can be at most 100,000");
  const Similarity similarity(deduplication.threshold == 0 ? 0.8 : deduplication.threshold);
  const RecordInput input(deduplication.format, options);
  const std::string field = compared_field();
  return mr::Job<>("dedup").stages(
      [=](mr::Pipeline& pipeline) { run_dedup(pipeline, input, field, similarity); });
}

}  // namespace

mr::AnyJob dedup() {
  mr::Job<> job("dedup",
                "Drop repeated or nearly repeated records, keeping the first, in input order");
  job.example("--near --field text corpus.jsonl.gz -o unique")
      .option("--field", deduplication.field,
              "Compare this column, or member of JSON (/a/b if nested)")
      .option("--near", deduplication.near, "Also drop those that share most of their word 5-grams")
      .option("--threshold", deduplication.threshold, "The Jaccard similarity that is near (0.8)")
      .option("--shard-size", deduplication.shard_size, "A part for about so much of the input")
      .option("-R,--reducers", deduplication.parts, "So many parts (one for each map task)");
  deduplication.format.add_to(job, [] {
    const std::string field = compared_field();
    return RowFormat::Use{.columns = std::vector(field.empty() ? 0 : 1, field),
                          .prefers_json = deduplication.near};
  });
  return job.choose(choose_dedup);
}

}  // namespace mrapp
