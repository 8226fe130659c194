#include "task/task_executor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/read/cursor_reader.hpp"
#include "format/write/file_sink.hpp"
#include "sort/merge/grouped_keys.hpp"
#include "sort/merge/merge_passes.hpp"
#include "sort/merge/split_groups.hpp"
#include "task/part_output.hpp"

namespace mr::detail {
namespace {

// The engine's own exceptions pass through user code; any other is its failure.
template <class Call>
void call_user(Probe& probe, Step stage, Call call) {
  probe.enter(stage);
  try {
    call();
  } catch (const Cancelled&) {
    throw;
  } catch (const IoError&) {
    throw;
  } catch (const LostData&) {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const KeyFailure&) {
    throw;
  } catch (...) {
    const std::string_view key = stage == Step::reduce ? probe.subject.load()->key() : "";
    throw UserFailure{stage, std::string(key), current_exception_message()};
  }
  probe.enter(Step::engine);
}

// Runs a copy of the user's map or reduce from setup to teardown; returns the records it wrote.
template <class Make, class Body>
std::uint64_t run_user_task(const Make& make, TaskContext& context, Body body) {
  decltype(make(context)) task;
  call_user(context.probe(), Step::setup, [&] {
    task = make(context);
    task->setup();
  });
  body(*task);
  std::uint64_t written = 0;
  call_user(context.probe(), Step::teardown, [&] {
    written = task->teardown();
    task.reset();
  });
  return written;
}

std::vector<RecordSpan> without_skipped(const Records& records, std::uint32_t file,
                                        const std::vector<BadRecord>& skip) {
  std::vector<RecordSpan> spans(records.spans.begin(), records.spans.end());
  for (const BadRecord& bad : skip) {
    if (bad.file != file || bad.position - records.offset > records.bytes.size()) continue;
    std::erase_if(spans,
                  [&](RecordSpan span) { return records.offset + span.begin == bad.position; });
  }
  return spans;
}

const InputSpec& input_of(const JobSpec& job, const TaskOrder& order) {
  if (!order.pieces.empty()) return job.inputs[order.pieces[0].input.input];
  return job.inputs[job.inputs[0].make_mapper ? 0 : 1];
}

bool has_failed(const TaskOrder& order) { return order.failed_before || !order.skip.empty(); }

Unit map_unit(const JobSpec& job, const TaskOrder& order) {
  if (!input_of(job, order).maps_blocks) return Unit::record;
  // Blocks of one line show which line is at fault.
  return has_failed(order) ? Unit::line : Unit::block;
}

// A result may depend on where batches end, so they are broken up only in order to skip.
bool maps_singly(const TaskEnvironment& environment, const TaskOrder& order) {
  return environment.skips_bad_records && has_failed(order);
}

}  // namespace

const char* group_of_records(const TaskEnvironment& environment, const TaskOrder& order) {
  if (map_unit(environment.job, order) == Unit::block) return "block";
  const bool batches = input_of(environment.job, order).maps_batches;
  return batches && !maps_singly(environment, order) ? "batch" : nullptr;
}

TaskExecutor::TaskExecutor(const TaskEnvironment& environment)
    : environment_(environment),
      ranges_(environment.plan.boundaries),
      part_buffer_(environment.budget.transfer()),
      readers_(environment.job, environment.budget, environment.plan.delimiter,
               environment.plan.record_size) {}

void TaskExecutor::map_range(const TaskOrder& order, const MapPiece& piece, std::uint64_t begin,
                             std::uint64_t end, TaskContext& context, Mapper& mapper) {
  RecordReader& reader = readers_.of(piece.input);
  reader.open(piece.input, begin, end - begin, piece.piece.name);
  const Unit unit = map_unit(environment_.job, order);
  auto* const objects = order.skip.empty() ? dynamic_cast<CursorReader*>(&reader) : nullptr;
  Probe& probe = context.probe();
  std::uint64_t count = 0;
  while (auto records = reader.next(unit)) {
    count += reader.records_in_chunk();
    if (const Member* member = reader.member()) context.set_member(*member);
    std::vector<RecordSpan> kept;
    if (!order.skip.empty()) {
      kept = without_skipped(*records, piece.piece.file, order.skip);
      records->spans = kept;
    }
    if (collector_) collector_->set_input(records->bytes);
    call_user(probe, Step::map, [&] { mapper.process(*records); });
    if (collector_ && !records->bytes.empty()) collector_->drain();
    // A reader of objects gives one at a time, so the rest of its file has a loop of its own.
    if (objects == nullptr || reader.member() != nullptr) continue;
    while (objects->next_record(*records)) {
      count += objects->records_in_chunk();
      call_user(probe, Step::map, [&] { mapper.process(*records); });
    }
    break;
  }
  if (collector_) collector_->set_input({});
  if (const auto skipped = reader.members_skipped())
    context.count(counter::skipped_members, skipped);
  context.count(counter::input_records, count);
}

MapDigest TaskExecutor::map_pieces(const TaskOrder& order, TaskContext& context, Mapper& mapper) {
  const bool digested = input_of(environment_.job, order).traits.opens_file &&
                        std::ranges::any_of(order.pieces, [](const MapPiece& piece) {
                          return piece.input.changed_ns != 0;
                        });
  MapDigester digester;
  for (const MapPiece& piece : order.pieces) {
    if (digested) digester.begin_piece(piece.input, piece.piece, &piece == &order.pieces.back());
    context.set_piece(piece);
    const bool indexed = is_indexed(piece.piece, input_of(environment_.job, order).traits);
    context.count(counter::input_bytes,
                  indexed ? stored_share(piece.piece, piece.input).size : piece.piece.size);
    // Equal keys on either side of a boundary's position go to different partitions.
    const std::uint64_t end = piece.piece.offset + piece.piece.size;
    std::uint64_t begin = piece.piece.offset;
    do {
      const std::uint64_t position = piece.file_start + begin;
      std::uint64_t cut = std::min(end, ranges_.next_cut(position) - piece.file_start);
      if (cut < end && !readers_.of(piece.input).can_split(piece.input)) cut = end;
      if (collector_) collector_->set_position(indexed ? piece.file_start : position);
      map_range(order, piece, begin, cut, context, mapper);
      begin = cut;
    } while (begin < end);
    if (digested) digester.end_piece();
  }
  return digested ? digester.digest() : MapDigest{MapDigest::unknown};
}

void TaskExecutor::map_items(TaskContext& context, Mapper& mapper) const {
  const MemoryInput& input = *environment_.memory_input;
  const RecordSpan span;
  call_user(context.probe(), Step::map, [&] {
    for (std::size_t index = 0; index < input.count; ++index) {
      mapper.process(
          {{}, index, {&span, 1}, static_cast<const char*>(input.items) + index * input.item_size});
    }
  });
  context.count(counter::input_records, input.count);
}

// A name is never used twice, so an output is never taken for one that a wiped file had in its
// place.
void TaskExecutor::open_output(const TaskOrder& order) {
  if (environment_.plan.reduces == 0 || (outputs_ && (!order.is_rerun || exists(outputs_->path()))))
    return;
  outputs_.reset();
  first_output_ = order.attempt;
  outputs_ = std::make_unique<SpillFile>(environment_.space, map_output_name(order.attempt));
}

void TaskExecutor::end_output(const Location& output) {
  if (!outputs_) return;
  // A forked child may have moved on to the overflow directory, under the same name.
  const bool is_here = output.path == outputs_->path();
  try {
    outputs_->keep_to(is_here ? output.offset + output.size : 0);
  } catch (const IoError&) {
    outputs_.reset();
  }
  if (!is_here) outputs_.reset();
}

TaskResult TaskExecutor::map(const TaskOrder& order, Probe& probe) {
  const JobSpec& job = environment_.job;
  const LaunchPlan& plan = environment_.plan;
  merge_buffers_ = {};
  TaskContext context(plan, order, environment_.space, probe);
  context.set_maps_singly(maps_singly(environment_, order));
  const auto& make_mapper = input_of(job, order).make_mapper;
  const auto body = [&](Mapper& mapper) {
    environment_.memory_input != nullptr ? map_items(context, mapper)
                                         : context.set_digest(map_pieces(order, context, mapper));
  };

  if (plan.reduces == 0) {
    PartOutput part(job, plan, context, part_buffer_);
    const std::uint64_t written = run_user_task(make_mapper, context, body);
    context.count(counter::map_output_records, written);
    return part.finish(written);
  }

  if (!collector_) collector_ = std::make_unique<PairCollector>(environment_.budget);
  const auto combiner = job.make_combiner ? job.make_combiner() : nullptr;
  collector_->open({plan.reduces, job.partition, job.by_range ? &ranges_ : nullptr, job.group,
                    combiner.get(), &probe},
                   *outputs_);
  context.set_sinks(nullptr, collector_.get());
  run_user_task(make_mapper, context, body);
  const Location output = collector_->seal();
  context.count(counter::map_output_records, collector_->pairs_taken());
  TaskResult result = context.finish(0);
  result.output = output;
  result.output.attempt = first_output_;
  return result;
}

void TaskExecutor::preload(const TaskOrder& order) const {
  const JobSpec& job = environment_.job;
  const auto& load =
      environment_.plan.is_map(order.task) ? input_of(job, order).preload : job.preload_reducer;
  if (load) load();
}

void TaskExecutor::end_maps() {
  readers_.release();
  collector_.reset();
  outputs_.reset();
}

TaskResult TaskExecutor::reduce(const TaskOrder& order, std::vector<Segment> segments,
                                Probe& probe) {
  const MergeInput input(std::move(segments), environment_.budget, merge_buffers_,
                         environment_.space, fmt::format("merge-{}", order.attempt), probe);
  std::vector<std::uint64_t> skipped;
  for (const BadRecord& bad : order.skip) skipped.push_back(bad.position);

  TaskContext context(environment_.plan, order, environment_.space, probe);
  PartOutput part(environment_.job, environment_.plan, context, part_buffer_);
  std::uint64_t written = 0;
  const auto reduce_all = [&](auto& groups) {
    const auto body = [&](Reducer& reducer) {
      call_user(probe, Step::reduce, [&] { reducer.process(groups); });
    };
    written = run_user_task(environment_.job.make_reducer, context, body);
    context.count(counter::reduce_input_keys, groups.keys());
  };
  if (environment_.job.group) {
    const Grouping grouping{environment_.job.group, environment_.job.partition,
                            environment_.plan.reduces, order.task - environment_.plan.maps};
    std::optional<Merger> merger(std::in_place, input.segments(), environment_.budget,
                                 merge_buffers_, probe);
    GroupedKeys groups(*merger, grouping, probe, skipped);
    reduce_all(groups);
    merger.reset();  // which closes its files
    if (groups.may_have_split()) {
      require_whole_groups(input.segments(), grouping, environment_.budget, merge_buffers_,
                           environment_.space, fmt::format("groups-{}", order.attempt), probe,
                           [&](std::string_view key) {
                             StringSink text;
                             environment_.job.print_key(key, text);
                             return quote(text.take());
                           });
    }
  } else {
    Merger merger(input.segments(), environment_.budget, merge_buffers_, probe, skipped);
    reduce_all(merger);
  }
  return part.finish(written);
}

}  // namespace mr::detail
