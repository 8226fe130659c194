#include <endian.h>

#include "jobs.hpp"
#include "stream/aggregate.hpp"
#include "stream/hadoop_lines.hpp"
#include "stream/script.hpp"

namespace mrapp {
namespace {

StreamFlags flags;
std::string streamed_format;

using Config = std::shared_ptr<const StreamConfig>;
using KeyAndValue = std::pair<std::string_view, std::string_view>;
using MapOutput = mr::MapOutput<std::string_view, std::string_view>;

// Hadoop's key and value as the engine's. The engine's key is the partition, then bytes in the
// wanted order; where those are not the key itself, the key rides in front of the value.
class Shuffled {
 public:
  static constexpr std::size_t partition_size = 3;
  explicit Shuffled(const StreamConfig& config) : config_(&config) {}

  static std::size_t partition_of(std::string_view key) {
    std::size_t partition = 0;
    for (const char byte : key.substr(0, partition_size))
      partition = partition << 8U | static_cast<unsigned char>(byte);
    return partition;
  }

  KeyAndValue encode(std::string_view key, std::string_view value, std::uint32_t partitions) {
    if (partitions == 1 && key_is_order()) return {key, value};
    // With no mapper the key is a long, which is its own hash and sorts as a number.
    const std::uint64_t offset = config_->mapper.empty() ? std::stoull(std::string(key)) : 0;
    key_.clear();
    if (partitions > 1) {
      const std::uint32_t hash = config_->partitioner      ? config_->partitioner->hash(key)
                                 : config_->mapper.empty() ? static_cast<std::uint32_t>(offset)
                                                           : java_hash(key, 1);
      append_number(key_, (hash & 0x7fffffffU) % partitions, partition_size);
    }
    if (key_is_order()) return {key_.append(key), value};
    config_->comparator ? config_->comparator->append_order(key, key_)
                        : append_number(key_, offset, 8);
    return {key_, value_.assign(key).append(1, '\n').append(value)};
  }

  KeyAndValue decode(std::string_view key, std::string_view value, std::uint32_t partitions) const {
    if (key_is_order()) return {key.substr(partitions > 1 ? partition_size : 0), value};
    const std::size_t feed = value.find('\n');
    return {value.substr(0, feed), value.substr(feed + 1)};
  }

 private:
  bool key_is_order() const { return !config_->comparator && !config_->mapper.empty(); }
  static void append_number(std::string& bytes, std::uint64_t number, std::size_t size) {
    number = htobe64(number);
    bytes.append(reinterpret_cast<const char*>(&number) + sizeof number - size, size);
  }

  const StreamConfig* config_;
  std::string key_;
  std::string value_;
};

class Mapper {
 public:
  explicit Mapper(Config config) : config_(std::move(config)), shuffled_(*config_) {}

  void setup(MapOutput& out) {
    partitions_ = out.partitions();
    combines_ = !config_->combiner.empty() && partitions_ > 0;
    room_ = std::make_shared<TaskRoom>(*config_, out);
    if (config_->mapper.empty()) return;
    script_ =
        std::make_shared<Script>("mapper", config_->mapper, *config_, *room_, out, [&](auto lines) {
          for_each_line(lines,
                        [&](std::string_view line) { take(config_->map_output(line), out); });
        });
  }

  void operator()(std::string_view block, MapOutput& out) {
    const auto& separator = config_->map_input_separator;
    const bool only_lines = script_ && !separator;
    if (only_lines && block.ends_with('\n') && block.find('\r') == std::string_view::npos)
      return script_->feed(block);
    for_each_line(block, [&](std::string_view line) {
      if (only_lines) return script_->add(line, "", "");
      const std::uint64_t offset =
          out.offset() + static_cast<std::uint64_t>(line.data() - block.data());
      const bool after_mark = std::exchange(first_line_, false) && out.split().first == 0;
      const std::string key = std::to_string(after_mark ? 0 : offset);
      script_ ? script_->add(key, *separator, line) : take({key, line}, out);
    });
  }

  void teardown(MapOutput& out) {
    if (script_) script_->finish();
    combine(out);
    room_->collect_side_files(out);
  }

 private:
  void take(KeyAndValue pair, MapOutput& out) {
    if (partitions_ == 0)
      return out.write(pair.first, config_->output_separator, pair.second, "\n");
    const auto [key, value] = shuffled_.encode(pair.first, pair.second, partitions_);
    if (!combines_) return out.emit(key, value);
    uncombined_.emplace_back(key, value);
    uncombined_bytes_ += key.size() + value.size() + 128;
    if (uncombined_bytes_ > std::min<std::uint64_t>(out.memory() / 8, 64 << 20)) combine(out);
  }

  void combine(MapOutput& out) {
    if (uncombined_.empty()) return;
    std::stable_sort(uncombined_.begin(), uncombined_.end(),
                     [](auto& left, auto& right) { return left.first < right.first; });
    Script combiner(
        "combiner", config_->combiner, *config_, *room_, out, [&](std::string_view lines) {
          for_each_line(lines, [&](std::string_view line) {
            const KeyAndValue pair = config_->combiner_output(line);
            const auto [key, value] = shuffled_.encode(pair.first, pair.second, partitions_);
            out.emit(key, value);
          });
        });
    for (const auto& [ordered, carried] : std::exchange(uncombined_, {})) {
      const auto [key, value] = shuffled_.decode(ordered, carried, partitions_);
      combiner.add(key, config_->reduce_input_separator, value);
    }
    combiner.finish();
    uncombined_bytes_ = 0;
  }

  Config config_;
  Shuffled shuffled_;
  std::uint32_t partitions_ = 0;
  bool combines_ = false;
  bool first_line_ = true;
  std::shared_ptr<TaskRoom> room_;
  std::shared_ptr<Script> script_;
  std::vector<std::pair<std::string, std::string>> uncombined_;
  std::size_t uncombined_bytes_ = 0;
};

class Reducer {
 public:
  explicit Reducer(Config config) : config_(std::move(config)), shuffled_(*config_) {}

  void setup(mr::ReduceOutput& out) {
    partitions_ = out.partitions();
    if (config_->reducer.empty()) return;
    room_ = std::make_shared<TaskRoom>(*config_, out);
    script_ = std::make_shared<Script>(
        "reducer", config_->reducer, *config_, *room_, out, [&](auto lines) {
          // Hadoop runs the reducer of an empty partition, and drops what it prints.
          if (!has_input_) return;
          for_each_line(lines, [&](std::string_view line) { write_printed(line, out); });
        });
  }

  void operator()(std::string_view ordered, auto& values, mr::ReduceOutput& out) {
    has_input_ = true;
    if (config_->aggregates) return aggregate(ordered, values, out);
    for (const std::string_view carried : values) {
      const KeyAndValue pair = shuffled_.decode(ordered, carried, partitions_);
      script_ ? script_->add(pair.first, config_->reduce_input_separator, pair.second)
              : write(pair, out);
    }
  }

  void teardown(mr::ReduceOutput& out) {
    if (!script_) return;
    script_->finish();
    room_->collect_side_files(out);
  }

 private:
  void write_printed(std::string_view line, mr::ReduceOutput& out) const {
    const KeyAndValue pair = config_->reduce_output(line);
    const bool unchanged = same_separators_ && pair.first.size() < line.size();
    unchanged ? out.write(line, "\n") : write(pair, out);
  }

  void write(KeyAndValue pair, mr::ReduceOutput& out) const {
    out.write(pair.first, config_->output_separator, pair.second, "\n");
  }

  void aggregate(std::string_view ordered, auto& values, mr::ReduceOutput& out) const {
    Aggregate total(shuffled_.decode(ordered, *values.begin(), partitions_).first,
                    out.memory() / 8);
    for (const std::string_view carried : values)
      total.add(shuffled_.decode(ordered, carried, partitions_).second);
    write({total.name(), total.result()}, out);
  }

  Config config_;
  Shuffled shuffled_;
  std::uint32_t partitions_ = 0;
  bool has_input_ = false;
  bool same_separators_ = config_->reduce_output.separator == config_->output_separator;
  std::shared_ptr<TaskRoom> room_;
  std::shared_ptr<Script> script_;
};

mr::AnyJob choose(mr::Options& options) {
  if (options.skip_bad_records > 0) {
    throw std::invalid_argument("--skip-bad-records cannot tell which record a script failed on");
  }
  const auto config = std::make_shared<const StreamConfig>(flags, options);
  mr::Job<std::string_view, std::string_view> job("stream");
  job.map(HadoopLines(streamed_format), Mapper(config));
  // As in Hadoop, where scripts count on getting all of such a file.
  if (options.split_size == 0) job.split_compressed(mr::SplitCompressed::never);
  for (const std::string& path : config->side_data()) job.side_data(path);
  if (config->lazy_output) job.omit_empty_parts();
  if (config->map_only) return job;
  if (options.reducers > 1)
    job.partition([](std::string_view key, auto) { return Shuffled::partition_of(key); });
  return job.reduce(Reducer(config));
}

}  // namespace

mr::AnyJob stream() {
  return mr::Job<>("stream", "Run Hadoop Streaming scripts; it takes Hadoop's own flags too")
      .example("--mapper ./map.py --reducer ./reduce.py --file map.py --file reduce.py logs -o out")
      .option("--mapper", flags.mapper, "A command (the identity)")
      .option("--reducer", flags.reducer, "A command, aggregate or NONE (the identity)")
      .option("--combiner", flags.combiner, "A command")
      .option("--file", flags.files, "PATH[#NAME] to copy into each task's directory")
      .option("--cmdenv", flags.environment, "NAME=VALUE for the scripts")
      .option("-D", flags.properties, "NAME=VALUE: a Hadoop property")
      .option("--lazy-output", flags.lazy_output, "Leave out empty parts")
      .option("--format", streamed_format,
              "csv or tsv: never split inside a row (by name); or lines")
      .rewrite_arguments(translate_hadoop_flags)
      .choose(choose);
}

}  // namespace mrapp
