// Finds the positions of repeats, sorts those, and copies the input without them.
#include "clusters.hpp"
#include "exact_duplicates.hpp"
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
    keep(record, position, out);
  }

  void keep(const InputRecord& record, const Position& /*position*/,
            mr::MapOutput<std::string, std::string>& out) {
    out.write(with_ending(record, storage));
  }
  void keep(const InputRecord& record, const Position& position,
            mr::MapOutput<std::uint64_t, std::string_view>& out) {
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
                                      : find_repeats(input, compared, deduplication.sets_parts()));
  const mr::Stage repeats =
      deduplication.near
          ? pipeline.run(
                on_records_of(2 * position_size, "order", sort_records()),
                {link_to_firsts(pipeline, find_similar_pairs(pipeline, *first, similarity))})
          : sort_positions(pipeline, *first);

  const CopyTheRest copy{compared, repeats.path(), first->path(), input.layout.first_line(),
                         !field.empty() && !input.layout.is_csv()};
  const auto extent = static_cast<std::uint64_t>(first->counter("input_extent"));
  if (!deduplication.near && !deduplication.sets_parts()) first.reset();
  if (!deduplication.sets_parts())
    return pipeline.finish(input.map(mr::Job<>("copy"), copy).suffix(input.layout.suffix()));
  auto last = input.map(mr::Job<std::uint64_t, std::string_view>("copy"), copy);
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
