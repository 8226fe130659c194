#include "task/task_context.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "format/input/input.hpp"
#include "format/output_names.hpp"
#include "table/job/deferred_commit.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t max_name_size = 200;
constexpr std::size_t max_side_files = 10'000;
constexpr std::size_t side_file_buffer = 1 * MiB;

void check_name(const char* what, const std::string& name) {
  if (name.empty() || name.size() > max_name_size || escape_controls(name) != name ||
      !is_utf8(name)) {
    throw std::invalid_argument(
        fmt::format("the name of a {} must be 1 to {} bytes of UTF-8 with no control character, "
                    "and {} is not",
                    what, max_name_size, quote(name.substr(0, max_name_size))));
  }
}

void check_side_file_name(const std::string& name) {
  check_name("side file", name);
  if (name.find('/') != std::string::npos || name.starts_with('.') || is_reserved_name(name) ||
      tables::is_deferred_name(name)) {
    throw std::invalid_argument("a side file cannot be named " + quote(name) +
                                ": it has a slash or a leading dot, or is the job's own");
  }
}

}  // namespace

TaskContext::TaskContext(const LaunchPlan& plan, const TaskOrder& order, const SpillSpace& space,
                         Probe& probe)
    : plan_(plan), order_(order), space_(space), probe_(probe) {
  if (!order.pieces.empty()) set_piece(order.pieces[0]);
  result_.attempt = order.attempt;
  if (!plan.work_directory.empty())
    writes_.emplace(join(plan.work_directory, staged_name("writes")));
}

TaskContext::~TaskContext() {
  for (const OutputFile& file : result_.files) try_remove(join(plan_.work_directory, file.staged));
  if (!work_directory_.empty()) remove_tree(work_directory_);
}

void TaskContext::set_piece(const MapPiece& piece) {
  piece_ = piece;
  const std::string_view path = piece.input.path;
  file_name_ = path.substr(path.rfind('/') + 1) == standard_input_name ? standard_input_name : path;
  probe_.file = piece.piece.file;
  probe_.member[0] = '\0';
  member_path_.clear();
}

void TaskContext::set_member(const Member& member) {
  if (!member_path_.empty() && probe_.member_offset == member.offset) return;
  member_path_ = member.path;
  member.tell(probe_, piece_.input.path);
}

const std::string& TaskContext::work_directory() {
  if (work_directory_.empty()) {
    space_.make_scratch();
    const std::string path = join(space_.scratch, fmt::format("task-{}", order_.attempt));
    make_directory(path);
    work_directory_ = path;
  }
  return work_directory_;
}

std::uint32_t TaskContext::task_index() const {
  return plan_.is_map(order_.task) ? order_.task : order_.task - plan_.maps;
}

void TaskContext::set_sinks(ByteSink* text, PairSink* pairs) {
  text_ = text;
  pairs_ = pairs;
}

std::int64_t& TaskContext::counter(std::string_view name) {
  if (const auto found = user_counters_.find(name); found != user_counters_.end()) {
    return found->second;
  }
  check_name("counter", std::string(name));
  if (name.starts_with("mr.") && !name.starts_with(field_counter_prefix)) {
    throw std::invalid_argument("counters that start with 'mr.' are built in; rename " +
                                quote(name));
  }
  if (user_counters_.size() == max_counters) {
    throw std::length_error(
        fmt::format("a job may have {} counters; emit these as keys", format_count(max_counters)));
  }
  return user_counters_[std::string(name)];
}

void TaskContext::count(const char* built_in, std::uint64_t amount) {
  result_.counters[built_in] += static_cast<std::int64_t>(amount);
}

std::string TaskContext::staged_name(std::string_view which) const {
  return fmt::format("{}-{}-{}", plan_.token, order_.attempt, which);
}

std::size_t TaskContext::stage(std::string name) {
  const std::size_t index = result_.files.size();
  result_.files.push_back({order_.task, std::move(name), staged_name(std::to_string(index))});
  return index;
}

// The part is the first file, since it is staged before user code runs.
void TaskContext::stage_part() {
  stage(part_name(task_index(), plan_.reduces == 0 ? plan_.maps : plan_.reduces) +
        plan_.part_suffix);
  part_path_ = join(plan_.work_directory, result_.files[0].staged);
}

void TaskContext::drop_part() { try_remove(std::exchange(part_path_, {})); }

void TaskContext::write_side_file(std::string_view name, std::string_view bytes) {
  probe_.beat();
  if (plan_.work_directory.empty()) throw std::logic_error("a job with no OUT has no side files");
  auto file = side_files_.find(name);
  if (file == side_files_.end()) {
    check_side_file_name(std::string(name));
    if (side_files_.size() == max_side_files) {
      throw std::length_error(
          fmt::format("a task may write {} side files", format_count(max_side_files)));
    }
    file = side_files_.emplace(name, SideFile{stage(std::string(name))}).first;
  }
  if (pending_bytes_ + bytes.size() <= side_file_buffer) {
    file->second.pending += bytes;
    pending_bytes_ += bytes.size();
    return;
  }
  flush_side_files();
  append(file->second, bytes);
}

// Opened for each write, so that any number fit under `ulimit -n`.
void TaskContext::append(SideFile& file, std::string_view bytes) {
  if (failure_) std::rethrow_exception(failure_);
  OutputFile& staged = result_.files[file.index];
  if (bytes.empty() && staged.size > 0) return;
  try {
    File opened = File::append(join(plan_.work_directory, staged.staged));
    opened.write(bytes);
    opened.close();
    staged.size += bytes.size();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void TaskContext::flush_side_files() {
  for (auto& [name, file] : side_files_) append(file, std::exchange(file.pending, {}));
  pending_bytes_ = 0;
}

TaskResult TaskContext::finish(std::uint64_t part_size) {
  flush_side_files();
  if (!result_.files.empty() && is_part_name(result_.files[0].name)) {
    result_.files[0].size = part_size;
    if (part_path_.empty()) result_.files.erase(result_.files.begin());
  }
  if (const std::uint64_t size = writes_ ? writes_->finish() : 0)
    result_.files.push_back(
        {order_.task, tables::deferred_name(order_.task), staged_name("writes"), size});
  count(counter::output_bytes, part_size);
  count(counter::skipped_records, order_.skip.size());
  result_.counters.merge(user_counters_);
  return std::exchange(result_, {});
}

}  // namespace mr::detail
