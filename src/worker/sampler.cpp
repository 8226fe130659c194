#include "worker/sampler.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/checksum.hpp"
#include "base/deferred_writes.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/shared.hpp"
#include "base/text.hpp"
#include "format/read/record_reader.hpp"
#include "job/messages.hpp"
#include "sort/spill_file.hpp"
#include "task/child_process.hpp"
#include "task/child_services.hpp"
#include "worker/scratch.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t longest_key = 16 * KiB;

using RecordPlace = std::pair<std::uint32_t, std::uint64_t>;  // file and offset

struct Sample {
  std::vector<Boundary> keys;
  std::string failure;  // of the map, as a verb phrase; the probe says on which record
  std::string cause;
  std::string error;  // of anything else, which no skipping would mend
  MR_FIELDS(keys, failure, cause, error)
};

struct MapThrew {
  std::string cause;
};

// Stands in for a map task. It keeps the keys, and nothing else that the map does.
class Sampler final : TaskHost, PairSink {
 public:
  Sampler(const JobSpec& job, const SampleRequest& request, const Options& options, Probe& probe,
          const std::set<RecordPlace>& skipped)
      : job_(job),
        request_(request),
        options_(options),
        probe_(probe),
        skipped_(skipped),
        readers_(job, Budget{request.memory}, request.delimiter, request.record_size),
        file_start_(request.first_file_start) {}

  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler() override {
    mapper_.reset();
    if (!space_.scratch.empty()) remove_tree(space_.scratch);
  }

  Sample run() {
    try {
      sample_windows();
      return {std::move(sample_)};
    } catch (const MapThrew& thrown) {
      return {.failure = "threw", .cause = ": " + thrown.cause};
    }
  }

 private:
  // One window in each equal stretch of the input, at a place that no period in the data follows.
  void sample_windows() {
    const std::uint64_t total = request_.end;
    const std::uint64_t stretch = request_.stretch;
    const std::uint64_t size = request_.window;
    std::uint64_t covered = 0;
    for (std::uint64_t first = request_.begin; first < total; first += stretch) {
      std::uint64_t begin = first + checksum(std::to_string(first)) % (stretch - size + 1);
      if (begin < covered) continue;
      allowance_ = static_cast<std::int64_t>(request_.allowance);
      // Where records are long, the window grows until one starts in it.
      bool found = false;
      for (std::uint64_t span = size; !found && begin < total; span *= 2) {
        covered = std::min(begin + span, total);
        while (begin < covered) found |= sample_file(begin, covered);
      }
    }
  }

  // Maps the records that start between `begin` and `end` or its file's end, and moves `begin`.
  bool sample_file(std::uint64_t& begin, std::uint64_t end) {
    while (begin >= file_start_ + request_.files[file_].extent()) {
      file_start_ += request_.files[file_++].extent();
    }
    const InputFile& file = request_.files[file_];
    const std::uint64_t offset = begin - file_start_;
    const std::uint64_t size = std::min(end - begin, file.extent() - offset);
    RecordReader& reader = readers_.of(file);
    reader.take_only_samples();
    if (std::exchange(opened_, file_) != file_) whole_ = !reader.can_split(file);
    if (whole_) {
      // Of a piece that cannot be cut, each window takes the next records from its start.
      const auto piece = std::ranges::partition_point(request_.pieces, [&](const Piece& each) {
        return std::pair(each.file, each.offset + each.size) <= std::pair(file_, offset);
      });
      if (piece == request_.pieces.end() || piece->file != file_) {
        begin += size;
        return true;
      }
      if (std::exchange(piece_, &*piece) != &*piece) {
        reader.open(file, piece->offset, piece->size, piece->name);
        chunk_ = {};
      }
    } else {
      reader.open(file, offset, size);
      chunk_ = {};
    }
    begin += size;
    probe_.file = request_.first_file + file_;
    const Unit unit = job_.inputs[file.input].maps_blocks ? Unit::line : Unit::record;
    std::size_t taken = 0;
    for (; allowance_ > 0 && (!whole_ || taken < 16); ++taken) {
      if (chunk_.spans.empty()) chunk_ = reader.next(unit).value_or(Records{});
      if (chunk_.spans.empty()) break;
      member_ = reader.member();
      probe_.member[0] = '\0';
      if (member_ != nullptr) member_->tell(probe_, file.path);
      Records record = chunk_;
      record.spans = chunk_.spans.first(1);
      chunk_.spans = chunk_.spans.subspan(1);
      if (!skipped_.contains({probe_.file, record.offset + record.spans[0].begin})) map_one(record);
    }
    return taken > 0 || whole_ || allowance_ <= 0;
  }

  void map_one(const Records& record) {
    try {
      const std::uint32_t input = request_.files[file_].input;
      if (std::exchange(mappers_input_, input) != input) {
        probe_.enter(Step::setup);
        mapper_.reset();
        mapper_ = job_.inputs[input].make_mapper(*this);
        mapper_->setup();
      }
      probe_.enter(Step::map);
      mapper_->process(record);
      drain();
    } catch (const Fatal&) {
      throw;
    } catch (...) {
      throw MapThrew{current_exception_message()};
    }
    probe_.enter(Step::engine);
  }

  void keep(std::string_view key) {
    if (allowance_ <= 0) return;
    if (job_.group) {
      job_.group(key, group_);
      key = group_;
    }
    const bool splittable = job_.splits_keys && key.size() <= longest_key;
    sample_.push_back({std::string(key.substr(0, longest_key)),
                       !splittable ? 0 : file_start_ + (whole_ ? 0 : probe_.position.load())});
    allowance_ -= static_cast<std::int64_t>(sizeof(Boundary) + sample_.back().key.size());
  }

  void drain() override {
    for (const Pair& pair : std::span(batch_.data(), std::exchange(count_, 0))) keep(pair.key());
    staged_ = 0;
  }
  void add_large(std::string_view key, std::string_view /*value*/) override { keep(key); }

  Probe& probe() override { return probe_; }
  bool is_map() const override { return true; }
  std::uint32_t task_index() const override { return 0; }
  const std::string& input_path() const override {
    return member_ != nullptr ? member_->path : request_.files[file_].path;
  }
  std::uint64_t attempt() const override { return 0; }
  std::uint32_t partitions() const override { return request_.reduces; }
  std::uint64_t memory() const override { return request_.memory; }
  const std::string& work_directory() override {
    if (!work_directory_.empty()) return work_directory_;
    const ScratchRoot root = choose_scratch(options_.scratch, options_.worker_timeout);
    space_.scratch = join(root.path, fmt::format("mrapp-sample-{:016x}", random_number()));
    space_.label = scratch_label("");
    space_.make_scratch();
    make_directory(join(space_.scratch, "task"));
    return work_directory_ = join(space_.scratch, "task");
  }
  std::pair<std::uint64_t, std::uint64_t> split() const override {
    return {0, request_.files[file_].extent()};
  }
  const std::string& part_path() const override { refuse("a map that is sampled has no part"); }
  std::int64_t& counter(std::string_view /*name*/) override { return unused_counter_; }
  void write_side_file(std::string_view /*name*/, std::string_view /*bytes*/) override {}
  ByteSink* text() override { return nullptr; }
  PairSink* pairs() override { return this; }
  bool maps_singly() const override { return true; }
  bool is_sample() const override { return true; }

  const JobSpec& job_;
  const SampleRequest& request_;
  const Options& options_;
  Probe& probe_;
  const std::set<RecordPlace>& skipped_;
  const DeferredWrites::Scope dropped_writes_{""};
  Readers readers_;
  std::uint32_t opened_ = none;
  bool whole_ = false;
  const Piece* piece_ = nullptr;  // that is open, if the file cannot be cut
  Records chunk_;
  const Member* member_ = nullptr;  // that chunk_ is from
  std::uint32_t mappers_input_ = none;
  std::unique_ptr<Mapper> mapper_;
  std::uint32_t file_ = 0;
  std::uint64_t file_start_;
  std::int64_t allowance_ = 0;
  std::int64_t unused_counter_ = 0;
  std::string group_;
  SpillSpace space_;
  std::string work_directory_;
  std::vector<Boundary> sample_;
};

std::string explain_sampling(const Sample& sample, const SampleRequest& request,
                             const Probe& probe) {
  const std::string path = request.files.at(probe.file - request.first_file).path;
  if (probe.stage == Step::map) {
    return fmt::format("sampling failed: map {} on the record at {}{}", sample.failure,
                       place_of_record(probe, path), sample.cause);
  }
  return fmt::format("sampling failed: {} {}{}",
                     probe.stage == Step::setup ? "setup" : "the reader of " + quote(path),
                     sample.failure, sample.cause);
}

Sample sample_in_child(TaskWatch& watch, double timeout, const std::function<Sample()>& sample) {
  const ChildServices services;
  const ChildEnd end = run_in_child(watch, timeout, [&] {
    services.use_in_child();
    try {
      return to_bytes(sample());
    } catch (...) {
      return to_bytes(Sample{.error = current_exception_message()});
    }
  });
  auto result = end.answer ? from_bytes<Sample>(*end.answer) : Sample{.failure = end.otherwise};
  if (!result.error.empty()) refuse(result.error);
  return result;
}

}  // namespace

std::vector<Boundary> sample_keys(const JobSpec& job, const Options& options,
                                  const SampleRequest& request) {
  const Shared<TaskWatch> watch;
  watch->probe.file = request.first_file;
  std::set<RecordPlace> skipped;
  const auto sample = [&] { return Sampler(job, request, options, watch->probe, skipped).run(); };
  const auto sample_here = [&] {
    const WatchedThread watched(*watch, [&] {
      alarm(5);
      print_lines(job.name, explain_sampling({.failure = describe_crash(watch->crash)}, request,
                                             watch->probe));
      _exit(static_cast<int>(Status::failed));
    });
    return sample();
  };
  // Boundaries are final once they are saved, so none come from a sampling that failed.
  for (std::uint32_t failures = 0;;) {
    watch->crash = 0;
    watch->probe.enter(Step::engine);
    Sample result = isolates_tasks(options) ? sample_in_child(*watch, options.task_timeout, sample)
                                            : sample_here();
    if (result.failure.empty()) return std::move(result.keys);
    const bool skippable = watch->probe.stage == Step::map && options.skip_bad_records > 0;
    if (skippable && skipped.size() < options.skip_bad_records &&
        skipped.emplace(watch->probe.file, watch->probe.position).second) {
      continue;
    }
    if (!skippable && ++failures < options.attempts) continue;
    throw Error(Status::failed, explain_sampling(result, request, watch->probe) +
                                    (skippable ? fmt::format("; there are more bad records than "
                                                             "--skip-bad-records {} allows",
                                                             options.skip_bad_records)
                                               : ""));
  }
}

}  // namespace mr::detail
