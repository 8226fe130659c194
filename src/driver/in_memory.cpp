// mr::run_in_memory: the same map, exchange and merge, with every rank a worker and no master.
#include "mr/in_memory.hpp"

#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "rpc/callers_world.hpp"
#include "shuffle/shuffle.hpp"
#include "task/failure_report.hpp"
#include "worker/scratch.hpp"

namespace mr::detail {
namespace {

constexpr std::uint64_t default_memory = 256 * MiB;

void check(const JobSpec& job, const MemoryInput& input, const Options& options) {
  if (job.inputs.size() != 1 || job.inputs[0].format != input.type) {
    refuse("a job in memory needs one map, of mr::Items<T> with the items' own T");
  }
  if (job.by_range || job.writer.opens_file || job.choose || job.stages) {
    refuse("a job in memory cannot partition by range, write HDF5, choose, or have stages");
  }
  if (options.memory != 0 && options.memory < Budget::minimum)
    refuse("memory must be at least 1 MiB");
  if (options.reducers > max_reducers) refuse("there can be at most 100,000 reducers");
}

class MemoryJob {
 public:
  MemoryJob(const JobSpec& job, const MemoryInput& input, const Options& options, World& world)
      : world_(world),
        rank_(static_cast<TaskId>(world.rank())),
        ranks_(static_cast<TaskId>(world.size())) {
    const ScratchRoot root = choose_scratch(options.scratch, options.worker_timeout);
    environment_.job = job;
    environment_.memory_input = &input;
    environment_.plan.maps = ranks_;
    environment_.plan.reduces = !job.make_reducer       ? 0
                                : options.reducers != 0 ? options.reducers
                                                        : ranks_;
    environment_.budget.total = options.memory != 0 ? options.memory : default_memory;
    environment_.plan.memory = environment_.budget.total;
    environment_.space.scratch =
        join(root.path, fmt::format("mrapp-memory-{:016x}", random_number()));
    environment_.space.label = scratch_label("");
    environment_.space.overflow = environment_.space.scratch;
  }
  MemoryJob(const MemoryJob&) = delete;
  MemoryJob& operator=(const MemoryJob&) = delete;
  ~MemoryJob() { remove_tree(environment_.space.scratch); }

  MemoryResult run() {
    TaskExecutor executor(environment_);
    SiteOutputs held{rank_};
    TaskOrder map{.attempt = 1, .task = rank_};
    map.pieces.push_back({{fmt::format("the items of rank {}", rank_)}});
    attempt(map, [&] {
      executor.open_output(map);
      TaskResult result = executor.map(map, probe_);
      const Location& output = result.output;
      executor.end_output(output);
      held = {rank_, {output.path}, {{rank_, 0, 1, output.offset, output.size, output.checksum}}};
      return result;
    });
    agree();
    if (environment_.plan.reduces == 0) return std::move(result_);

    executor.end_maps();
    const auto input = exchange(std::move(held));
    for (std::uint32_t partition = rank_; partition < environment_.plan.reduces;
         partition += ranks_) {
      const TaskOrder reduce{.attempt = 2 + partition, .task = ranks_ + partition};
      attempt(reduce,
              [&] { return executor.reduce(reduce, input->take_segments(partition), probe_); });
    }
    agree();
    return std::move(result_);
  }

 private:
  template <class Work>
  void attempt(const TaskOrder& order, Work work) {
    if (!failure_.empty()) return;
    try {
      TaskResult result = work();
      if (result.output.path.empty()) result_.bytes.push_back(std::move(result.part));
      for (const auto& [name, value] : result.counters) counted_[name] += value;
    } catch (...) {
      failure_ = fmt::format("{} failed: {}", task_name(order.task, ranks_),
                             failure_from_exception(environment_, order, probe_).message);
    }
  }

  // All ranks add up the counters, or all throw the first failure.
  void agree() {
    using News = std::pair<std::string, Counters>;
    for (const auto& bytes :
         world_.gather_all(to_bytes(News{failure_, std::exchange(counted_, {})}))) {
      const auto [failure, counters] = from_bytes<News>(bytes);
      if (!failure.empty()) throw Error(Status::failed, failure);
      for (const auto& [name, value] : counters) result_.counters[name] += value;
    }
  }

  // Null if this rank has no partition.
  std::shared_ptr<FetchBuffer> exchange(SiteOutputs held) {
    const std::uint32_t reduces = environment_.plan.reduces;
    bool fetched = rank_ >= reduces;
    const auto report = [&](const ToMaster& news) {
      if (std::holds_alternative<message::ColumnBroken>(news))
        throw Error(Status::failed, "MPI reported an error in the exchange");
      fetched |= std::holds_alternative<message::Fetched>(news);
    };
    Mailbox mailbox;
    Shuffle shuffle({rank_, ranks_, environment_.budget, world_.everyone(), true, report},
                    environment_.space, mailbox);
    std::vector<WorkerId> all(ranks_);
    std::iota(all.begin(), all.end(), 0);
    shuffle.begin_epoch({1, true, all, all}, std::move(held));
    auto input = fetched
                     ? nullptr
                     : shuffle.fetch({1, rank_, (reduces - rank_ + ranks_ - 1) / ranks_, ranks_});
    while (!fetched || shuffle.is_in_flight()) {
      if (fetched) shuffle.leave_when_all_are_done();
      const bool posted = mailbox.run_posted();
      if (!shuffle.poll(steady_seconds()) && !posted) std::this_thread::yield();
    }
    return input;
  }

  World& world_;
  const TaskId rank_;
  const TaskId ranks_;
  TaskEnvironment environment_;
  Probe probe_;
  std::string failure_;
  Counters counted_;
  MemoryResult result_;
};

}  // namespace

MemoryResult run_in_memory(const JobSpec& job, const MemoryInput& input, MPI_Comm comm,
                           const Options& options) {
  check(job, input, options);
  World world = callers_world(comm, "mr::run_in_memory");
  try {
    MemoryResult result = MemoryJob(job, input, options, world).run();
    world.close();
    return result;
  } catch (const Error&) {
    world.close();  // every rank is here
    throw;
  }
}

}  // namespace mr::detail
