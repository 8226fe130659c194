#pragma once

#include <map>
#include <string>

#include "base/deferred_writes.hpp"
#include "base/fs/file.hpp"
#include "format/codec/file_contents.hpp"
#include "job/attempt.hpp"
#include "mr/detail/job_spec.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

inline constexpr std::size_t max_counters = 10'000;

// The engine's side of one attempt: its counters and the files that it stages. What it staged is
// removed on destruction, unless finish() has been called.
class TaskContext final : public TaskHost {
 public:
  TaskContext(const LaunchPlan& plan, const TaskOrder& order, const SpillSpace& space,
              Probe& probe);
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;
  ~TaskContext() override;

  Probe& probe() override { return probe_; }
  bool is_map() const override { return plan_.is_map(order_.task); }
  std::uint32_t task_index() const override;
  std::uint64_t attempt() const override { return order_.attempt; }
  std::uint32_t partitions() const override { return plan_.reduces; }
  std::uint64_t memory() const override { return plan_.memory; }
  const std::string& work_directory() override;
  const std::string& input_path() const override {
    return member_path_.empty() ? file_name_ : member_path_;
  }
  std::pair<std::uint64_t, std::uint64_t> split() const override {
    return {piece_.piece.offset, piece_.piece.size};
  }
  const std::string& part_path() const override { return part_path_; }
  std::int64_t& counter(std::string_view name) override;
  void write_side_file(std::string_view name, std::string_view bytes) override;
  ByteSink* text() override { return text_; }
  PairSink* pairs() override { return pairs_; }
  bool maps_singly() const override { return maps_singly_; }

  void set_digest(MapDigest digest) { result_.digest = digest; }
  void set_maps_singly(bool singly) { maps_singly_ = singly; }
  void set_piece(const MapPiece& piece);
  void set_member(const Member& member);
  void set_sinks(ByteSink* text, PairSink* pairs);
  void count(const char* built_in, std::uint64_t amount);

  // Sets part_path().
  void stage_part();
  void drop_part();
  TaskResult finish(std::uint64_t part_size);

 private:
  struct SideFile {
    std::size_t index = 0;  // in the result's files
    std::string pending;
  };

  std::string staged_name(std::string_view which) const;
  std::size_t stage(std::string name);
  void append(SideFile& file, std::string_view bytes);
  void flush_side_files();

  const LaunchPlan& plan_;
  const TaskOrder& order_;
  const SpillSpace& space_;
  Probe& probe_;
  MapPiece piece_;
  std::string file_name_;
  std::string member_path_;
  std::string part_path_;
  std::string work_directory_;
  ByteSink* text_ = nullptr;
  PairSink* pairs_ = nullptr;
  bool maps_singly_ = false;

  std::optional<DeferredWrites::Scope>
      writes_;  // unless the job has no OUT, and so no second attempt
  TaskResult result_;
  Counters user_counters_;
  std::map<std::string, SideFile, std::less<>> side_files_;
  std::size_t pending_bytes_ = 0;
  std::exception_ptr failure_;  // of a side file: user code may have caught it
};

}  // namespace mr::detail
