#include "master/task_coordinator.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/budget.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "task/failure_report.hpp"

namespace mr::detail {
namespace {

// Only nodes with workers count.
Locality locality_of(const InputLocations& locations, const WorkerRegistry& workers) {
  Locality locality;
  if (locations.of_task.empty()) return locality;
  for (const WorkerRegistry::Member& member : workers.members()) {
    if (member.node == none) continue;
    locality.switches.resize(std::max<std::size_t>(locality.switches.size(), member.node + 1));
    locality.switches[member.node] = member.hello.switches;
  }
  for (const auto& names : locations.of_task) {
    auto& nodes = locality.homes.emplace_back();
    for (const std::uint32_t name : names) nodes.push_back(workers.node_id(locations.nodes[name]));
    std::erase(nodes, none);
  }
  return locality;
}

}  // namespace

Workload workload_of(const JobRecord& job, const Options& options, std::uint64_t memory,
                     const InputLocations& locations, const TaskResults& results,
                     const WorkerRegistry& workers) {
  return {.map_bytes = task_sizes(job.inputs, job.pieces),
          .reduces = job.reduces,
          .earlier_results = results.earlier_results(
              [&](const std::string& node) { return workers.node_id(node); }),
          .workers = workers.size(),
          .attempts = options.attempts,
          .backups = options.backups,
          .fetch_bytes = Budget{memory}.small_fetch(),
          .locality = locality_of(locations, workers)};
}

TaskTally to_tally(const PhaseTally& phase) {
  return {phase.total, phase.done, phase.run, phase.reused, phase.backups, phase.failed};
}

TaskCoordinator::TaskCoordinator(const JobRecord& job, const Options& options, Workload workload,
                                 TaskResults& results, WorkerRegistry& workers, Console& console,
                                 History& history)
    : job_(job),
      options_(options),
      results_(results),
      workers_(workers),
      console_(console),
      recorder_(history, job.name, workload),
      scheduler_(std::move(workload),
                 [this](const AttemptRecord& attempt) { recorder_.attempt_ended(attempt); }),
      saves_(options.flush_interval, options.time_limit) {
  for (WorkerId worker = 0; worker < workers.size(); ++worker) {
    if (workers[worker].state != WorkerRegistry::State::present) {
      scheduler_.lose(worker);
      continue;
    }
    scheduler_.join(worker, workers[worker].node);
    const message::Hello& hello = workers[worker].hello;
    if (!hello.scratch_notice.empty()) {
      console_.warn(fmt::format("{} uses {}, since {}", workers.name(worker), quote(hello.scratch),
                                hello.scratch_notice));
    }
    const std::string& problem = hello.scratch_problem;
    if (problem.empty()) continue;
    scheduler_.retire(worker);
    console_.warn(fmt::format("{} is given no tasks: {}", workers.name(worker), problem));
  }
}

void TaskCoordinator::set_time(double awake, double elapsed, double in_all_launches) {
  now_ = awake;
  elapsed_ = elapsed;
  scheduler_.set_time(awake);
  recorder_.set_time(awake, in_all_launches);
}

void TaskCoordinator::handle(WorkerId worker, const message::Progress& progress) {
  scheduler_.set_moving(worker, progress.task_moving);
  if (progress.shuffle_moved) shuffle_moved_at_ = now_;
}

void TaskCoordinator::handle(WorkerId /*worker*/, const message::Computed& computed) {
  scheduler_.computed(computed.attempt);
}

void TaskCoordinator::handle(WorkerId worker, const TaskResult& result) {
  if (const auto attempt = scheduler_.live_attempt(result.attempt)) {
    try {
      results_.accept(attempt->task, workers_[worker].hello.node, result);
    } catch (const Fatal& clash) {
      if (!failure_) failure_ = clash.what();
      return scheduler_.fail(result.attempt, Cause::cancelled);
    }
    if (!result.adopted) count_result(*attempt, result);
    last_failures_.erase(attempt->task);
  }
  scheduler_.finish(result.attempt, result.output.size);
}

void TaskCoordinator::count_result(const Assignment& attempt, const TaskResult& result) {
  WorkerRegistry::Member& member = workers_[attempt.worker];
  ++(attempt.task < job_.maps ? member.tally.map_tasks : member.tally.reduce_tasks);
  const auto count = [&](const char* name) {
    const auto found = result.counters.find(name);
    return found == result.counters.end() ? 0 : static_cast<std::uint64_t>(found->second);
  };
  if (attempt.task < job_.maps) saves_.map_finished(elapsed_, count(counter::input_bytes));
  recorder_.traffic().input += count(counter::input_bytes);
  recorder_.traffic().output += count(counter::output_bytes);
  locality_.local_bytes += result.read.local;
  locality_.remote_bytes += result.read.remote;
  locality_.hinted_tasks += scheduler_.locality().has_home(attempt.task) ? 1U : 0U;
  locality_.local_tasks += scheduler_.locality().is_home(attempt.task, member.node) ? 1U : 0U;
}

void TaskCoordinator::handle(WorkerId worker, const TaskFailure& failure) {
  const auto attempt = scheduler_.live_attempt(failure.attempt);
  const bool was_retired = scheduler_.is_retired(worker);
  scheduler_.fail(failure.attempt, attempt ? judge(*attempt, failure) : failure.cause);
  if (failure.lost) scheduler_.lose_output(failure.lost->task, failure.lost->attempt);
  if (failure.lost && failure.lost->attempt != 0) last_loss_ = failure.message;
  if (was_retired || !scheduler_.is_retired(worker)) return;
  last_retirement_ =
      attempt ? fmt::format("{} failed: {}", task_name(attempt->task, job_.maps), failure.message)
              : failure.message;
  untold_retirements_.emplace_back(
      attempt ? attempt->task : none,
      fmt::format("{} is given no more tasks, since {}", workers_.name(worker), last_retirement_));
}

void TaskCoordinator::tell_of_retirements() {
  std::erase_if(untold_retirements_, [&](const auto& entry) {
    if (last_failures_.contains(entry.first)) return false;
    console_.warn(entry.second);
    return true;
  });
}

Cause TaskCoordinator::judge(const Assignment& attempt, const TaskFailure& failure) {
  if (failure.cause == Cause::not_found) results_.forget_output(attempt.task);
  if (failure.message.empty()) return failure.cause;
  last_failures_[attempt.task] = failure.message;
  recorder_.task_failed(task_name(attempt.task, job_.maps), workers_.name(attempt.worker),
                        failure.message);
  results_.note_failure(attempt.task);
  if (failure.fatal && !failure_) failure_ = failure.message;
  if (!failure.culprit || options_.skip_bad_records == 0) return failure.cause;

  const TaskResults::Blame blame =
      results_.blame(*failure.culprit, failure.skips_given, options_.skip_bad_records);
  if (blame == TaskResults::Blame::over_limit && !failure_) {
    failure_ =
        fmt::format("there are more bad records than --skip-bad-records {} allows; in {}, {}",
                    options_.skip_bad_records, task_name(attempt.task, job_.maps), failure.message);
  }
  return blame == TaskResults::Blame::unsure ? failure.cause : Cause::bad_record;
}

void TaskCoordinator::handle(WorkerId /*worker*/, const message::Fetched& fetched) {
  shuffle_moved_at_ = now_;
  const auto bytes = std::accumulate(fetched.bytes.begin(), fetched.bytes.end(), std::uint64_t{0});
  shuffle_bytes_ += bytes;
  recorder_.traffic().shuffle += bytes;
  scheduler_.fetched(fetched.attempt, fetched.bytes);
}

void TaskCoordinator::handle(WorkerId worker, const message::Served& served) {
  if (!scheduler_.served(worker, served.bytes, static_cast<double>(served.microseconds) / 1e6))
    return;
  console_.warn(
      fmt::format("the node of {} is given no more tasks, since its scratch is far slower than the "
                  "others'; its maps are redone",
                  workers_.name(worker)));
}

void TaskCoordinator::handle(WorkerId /*worker*/, const message::OutputsLost& loss) {
  for (const Origin& origin : loss.lost) scheduler_.lose_output(origin.task, origin.attempt);
  last_loss_ = loss.cause;
}

void TaskCoordinator::handle(WorkerId worker, const message::ColumnBroken& /*broken*/) {
  scheduler_.break_column_of(worker);
}

void TaskCoordinator::handle(WorkerId worker, const message::Saved& saved) {
  for (const auto& [map, copy] : saved.copies) {
    results_.saved(map, copy);
    saves_.saved(elapsed_, copy.size);
  }
  if (!saved.problem.empty() && saved.problem != std::exchange(last_save_problem_, saved.problem) &&
      !failure_) {
    console_.warn("map output was not saved for a restart: " + saved.problem);
  }
  if (saved.last) end_save(worker);
}

void TaskCoordinator::handle(WorkerId worker, const message::ScratchHung& hung) {
  hung.of_store ? scheduler_.retire(worker) : scheduler_.pass_over(worker);
  if (!hung.of_store) end_save(worker);
  last_retirement_ =
      fmt::format("on {}, {}; {}", workers_.name(worker), hung.problem,
                  hung.of_store ? "launch on other nodes" : "name another with --scratch");
  console_.warn(
      fmt::format("{} is given no more tasks, since {}", workers_.name(worker), hung.problem));
}

void TaskCoordinator::handle(WorkerId worker, const message::Rejoin& /*rejoin*/) {
  workers_[worker].state = WorkerRegistry::State::present;
  scheduler_.join(worker, workers_[worker].node);
  console_.warn(workers_.name(worker) + " is back");
}

void TaskCoordinator::lose(WorkerId worker) {
  recorder_.worker_lost(worker);
  scheduler_.lose(worker);
  end_save(worker);
}

void TaskCoordinator::end_save(WorkerId worker) {
  if (saving_.erase(worker) != 0 && saving_.empty()) saves_.save_ended(elapsed_);
}

// One worker of each site copies all of its outputs, so that there are few packs.
void TaskCoordinator::start_save() {
  const Topology& topology = scheduler_.shuffle().topology();
  std::vector<WorkerId> saver_of_site(topology.sites.size(), none);
  std::map<std::string, std::vector<WorkerId>> on_node;
  for (const bool retired : {false, true}) {
    for (WorkerId worker = 0; worker < workers_.size(); ++worker) {
      WorkerId& saver = saver_of_site[topology.site_of[worker]];
      if (saver != none || workers_[worker].state != WorkerRegistry::State::present ||
          scheduler_.is_retired(worker) != retired)
        continue;
      saver = worker;
      on_node[workers_[worker].hello.node].push_back(worker);
      on_node[""].push_back(worker);
    }
  }
  std::map<WorkerId, message::Save> orders;
  for (auto& output : results_.unsaved()) {
    // Any worker can try what no node here claims: that scratch may be shared.
    const auto& able = on_node[on_node.contains(output.node) ? output.node : ""];
    if (able.empty()) continue;
    const WorkerId holder = scheduler_.holder_of(output.task);
    orders[holder != none ? saver_of_site[topology.site_of[holder]]
                          : able[output.task % able.size()]]
        .outputs.emplace_back(output.task, std::move(output.location));
  }
  saves_.save_started(elapsed_);
  for (const auto& [worker, order] : orders) {
    workers_.send(worker, order);
    saving_.insert(worker);
  }
  if (saving_.empty()) saves_.save_ended(elapsed_);
}

void TaskCoordinator::advance() {
  // Longer than it takes to find a dead worker, which is the usual reason.
  if (scheduler_.is_fetching() && now_ - shuffle_moved_at_ > 1.5 * options_.worker_timeout)
    scheduler_.shuffle_stalled();
  for (const Command& command : scheduler_.advance()) carry_out(command);
  if (scheduler_.given_up() && !failure_) failure_ = explain(*scheduler_.given_up());
}

void TaskCoordinator::carry_out(const Command& command) {
  const auto send = [&]<class Kind>(const Kind& each) {
    if constexpr (std::is_same_v<Kind, command::RunReduces>) {
      message::Reduces order{each};
      for (std::uint32_t index = 0; index < each.count; ++index) {
        if (results_.has_skips(each.task + index))
          order.orders.push_back(
              results_.order({each.worker, each.attempt + index, each.task + index}, false));
      }
      shuffle_moved_at_ = now_;
      workers_.send(each.worker, order);
    } else if constexpr (std::is_same_v<Kind, command::AnnounceShuffle>) {
      announce_shuffle(each.worker);
    } else if constexpr (std::is_same_v<Kind, command::RunMap> ||
                         std::is_same_v<Kind, command::AdoptMap>) {
      workers_.send(each.worker, results_.order(each, std::is_same_v<Kind, command::AdoptMap>));
    } else {
      workers_.send(each.worker, each);
    }
  };
  std::visit(send, command);
}

// Each site's list and each column's plan is encoded once, for all who get it.
void TaskCoordinator::announce_shuffle(WorkerId only) {
  const Topology& topology = scheduler_.shuffle().topology();
  const auto tell = [&](std::vector<WorkerId> workers, const ToWorker& message) {
    std::erase_if(workers, [&](WorkerId worker) {
      return (only != none && worker != only) ||
             workers_[worker].state != WorkerRegistry::State::present;
    });
    if (!workers.empty()) workers_.send(workers, message);
  };
  std::vector<std::vector<Origin>> held(topology.sites.size());
  for (TaskId map = 0; map < job_.maps; ++map) {
    const std::uint32_t site = topology.site_of[scheduler_.holder_of(map)];
    if (only == none || site == topology.site_of[only])
      held[site].push_back({map, scheduler_.attempt_of(map)});
  }
  for (std::uint32_t site = 0; site < held.size(); ++site)
    tell(topology.sites[site], results_.site_outputs(site, held[site]));
  for (const ColumnPlan& column : scheduler_.shuffle().columns()) tell(column.members, column);
}

std::string TaskCoordinator::explain(const GiveUp& reason) const {
  if (reason.reason == GiveUp::Reason::no_workers) {
    return last_retirement_.empty() ? lost_workers_message : last_retirement_;
  }
  const auto last = last_failures_.find(reason.task);
  const std::string task = task_name(reason.task, job_.maps);
  if (reason.reason == GiveUp::Reason::attempts_used && last != last_failures_.end()) {
    return fmt::format("{} failed {}: {}", task,
                       options_.attempts == 1 ? "once" : fmt::format("{} times", options_.attempts),
                       last->second);
  }
  const std::string& cause =
      !last_loss_.empty() || last == last_failures_.end() ? last_loss_ : last->second;
  return fmt::format("{} keeps being lost{}; check the nodes' memory, scratch and network", task,
                     cause.empty() ? "" : ": " + cause);
}

void TaskCoordinator::describe(JobReport& report) const {
  report.maps = to_tally(scheduler_.maps());
  report.reduces = to_tally(scheduler_.reduces());
  report.shuffle_bytes = shuffle_bytes_;
  report.locality = locality_;
  for (const WorkerRegistry::Member& member : workers_.members())
    report.workers.push_back(member.tally);
  results_.describe(report);
}

void TaskCoordinator::describe(Snapshot& snapshot) const {
  describe(snapshot.report);
  recorder_.describe(scheduler_, snapshot);
}

}  // namespace mr::detail
