// mr::run_in_memory: the same map, exchange and merge, with every rank a worker and no master.
#include "mr/in_memory.hpp"

#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "rpc/callers_world.hpp"
#include "shuffle/exchange.hpp"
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
    auto held = std::make_shared<HeldOutputs>();
    TaskOrder map{.attempt = 1, .task = rank_};
    map.pieces.push_back({{fmt::format("the items of rank {}", rank_)}});
    attempt(map, [&] {
      TaskResult result = executor.map(map, probe_);
      if (environment_.plan.reduces > 0) {
        held->push_back(std::make_shared<const StoredOutput>(Origin{rank_, 1}, result.output));
      }
      return result;
    });
    agree();
    if (environment_.plan.reduces == 0) return std::move(result_);

    for (const auto& entry : exchange(held)) {
      const TaskOrder reduce{.attempt = 2 + entry.first, .task = ranks_ + entry.first};
      attempt(reduce,
              [&] { return executor.reduce(reduce, entry.second->take_segments(), probe_); });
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

  std::map<std::uint32_t, std::shared_ptr<PartitionBuffer>> exchange(
      std::shared_ptr<const HeldOutputs> held) {
    const auto pages = std::make_shared<PagePool>(environment_.budget);
    ShuffleStreams::Plan plan{.self = rank_, .maps = ranks_, .held = std::move(held)};
    plan.partitions.resize(ranks_);
    for (std::uint32_t partition = 0; partition < environment_.plan.reduces; ++partition) {
      plan.partitions[partition % ranks_].push_back(partition);
      if (partition % ranks_ != rank_) continue;
      plan.inputs[partition] = std::make_shared<PartitionBuffer>(
          pages, environment_.space, fmt::format("partition-{}", partition));
    }
    auto inputs = plan.inputs;
    command::StartWave wave{.members = std::vector<WorkerId>(ranks_)};
    std::iota(wave.members.begin(), wave.members.end(), 0);

    Mailbox mailbox;
    Exchange rounds(world_.everyone(), mailbox, true, [](const message::WaveDone& done) {
      if (done.broken) throw Error(Status::failed, "MPI reported an error in the exchange");
    });
    rounds.start(wave, std::move(plan), environment_.budget.round());
    while (rounds.active()) {
      if (!mailbox.run_posted()) std::this_thread::yield();
      rounds.poll();
    }
    return inputs;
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
