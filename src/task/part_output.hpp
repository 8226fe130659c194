#pragma once

#include <optional>

#include "format/write/file_sink.hpp"
#include "table/job/part_writer.hpp"
#include "task/task_context.hpp"

namespace mr::detail {

// Where one attempt's part goes: a staged file, or with no OUT a string.
class PartOutput {
 public:
  PartOutput(const JobSpec& job, const LaunchPlan& plan, TaskContext& context, const Buffer& buffer)
      : job_(job), context_(context) {
    if (plan.work_directory.empty()) {
      context.set_sinks(&memory_.emplace(), nullptr);
      return;
    }
    const Compression compression = compression_by_name(plan.part_suffix);
    context.stage_part();
    if (job.writer.opens_file) return;
    if (job.writes_cell_lines) {
      context.set_sinks(&cells_.emplace(context.part_path(), plan.memory), nullptr);
      return;
    }
    file_.emplace(context.part_path(), buffer, compression, plan.parts_are_read_soon);
    context.set_sinks(&*file_, nullptr);
  }

  TaskResult finish(std::uint64_t records) {
    context_.count(counter::output_records, records);
    std::string bytes = memory_ ? memory_->take() : "";
    std::uint64_t size = memory_  ? bytes.size()
                         : file_  ? file_->close()
                         : cells_ ? cells_->close()
                                  : status_of(context_.part_path()).size;
    if (records == 0 && job_.omits_empty_parts && !memory_) {
      context_.drop_part();
      size = 0;
    }
    TaskResult result = context_.finish(size);
    result.part = std::move(bytes);
    return result;
  }

 private:
  const JobSpec& job_;
  TaskContext& context_;
  std::optional<FileSink> file_;
  std::optional<tables::CellLineSink> cells_;
  std::optional<StringSink> memory_;
};

}  // namespace mr::detail
