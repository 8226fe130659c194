#include "simulation/cluster.hpp"

#include <cmath>
#include <stdexcept>

#include "format/input/splits.hpp"
#include "master/history_recorder.hpp"
#include "rpc/membership.hpp"
#include "schedule/save_policy.hpp"
#include "simulation/shuffle.hpp"

namespace mr::test {
namespace {

using namespace detail;

// Tasks take their turns at a disk in pieces of this size.
constexpr double piece_bytes = 64e6;
// In map output, for a record of 100 bytes; and for each segment, its block's header and its index.
constexpr double pair_overhead = 1.03;
constexpr double segment_bytes = 36;

void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

Workload workload_of(const ClusterModel& model, const Machine& machine) {
  const auto input = static_cast<std::uint64_t>(model.input);
  const std::uint64_t maps =
      model.maps != 0 ? model.maps : (input - 1) / default_split_size(input, machine.workers()) + 1;
  std::vector<std::uint64_t> nodes(machine.workers());
  for (WorkerId worker = 0; worker < nodes.size(); ++worker)
    nodes[worker] = machine.node_of(worker);
  return {.map_bytes = std::vector(maps, input / maps),
          .reduces = model.reduces.value_or(default_reducers(input)),
          .workers = machine.workers(),
          .attempts = 1000,
          .backups = model.backups,
          .fetch_bytes = Budget{model.hardware.memory}.small_fetch(),
          .topology = Topology(nodes)};
}

class Cluster {
 public:
  explicit Cluster(const ClusterModel& model) : model_(model) {
    for (WorkerId id = 0; id < workers_.size(); ++id) scheduler_.join(id, machine_.node_of(id));
    for (const WorkerId id : pick(model.slow_workers, 0, machine_.workers()))
      workers_[id].slowness = 10;
    for (const NodeId node : pick(model.slow_disks, 0, hardware_.nodes))
      machine_.slow_down(node, 10);
  }

  ClusterResult run() {
    tick();
    while (!scheduler_.finished()) machine_.run_next();
    require(std::ranges::count(accepted_, 1) == reduces_, "each reduce is accepted once");
    return {machine_.now(),         maps_ended_,       scheduler_.maps(),
            scheduler_.reduces(),   shuffle_.messages, shuffle_.message_bytes,
            shuffle_.spilled,       copied_,           machine_.disk_operations,
            machine_.master.busy(), history_};
  }

 private:
  struct Queued : Assignment {
    bool adoption = false;
    AttemptId fetch = 0;  // until it has arrived
    double spilled = 0;
  };
  struct Worker {
    bool alive = true;
    double slowness = 1;
    AttemptId running = 0;
    std::deque<Queued> queue;
  };

  double uniform() { return static_cast<double>(random_() >> 11U) * 0x1p-53; }
  std::set<std::uint32_t> pick(std::uint32_t count, std::uint32_t first, std::uint32_t end) {
    std::set<std::uint32_t> picked;
    while (picked.size() < count)
      picked.insert(first + static_cast<std::uint32_t>(random_() % (end - first)));
    return picked;
  }

  // Rank 0's side. It does one thing at a time, and looks at what has come a few times a
  // millisecond.
  void tell_master(std::function<void()> news) {
    machine_.at(machine_.master.use(machine_.now(), hardware_.master_event) + hardware_.latency,
                [this, news = std::move(news)] {
                  last_news_ = machine_.now();
                  scheduler_.set_time(last_news_);
                  recorder_.set_time(last_news_, last_news_);
                  news();
                  if (!std::exchange(advance_due_, true))
                    machine_.at(last_news_ + 1e-3 + 200e-9 * machine_.workers(),
                                [this] { advance(); });
                });
  }

  void tick() {
    constexpr double interval = 0.05;
    // A heartbeat from and to each node, twice a second.
    machine_.master.use(machine_.now(), 4 * interval * hardware_.nodes * hardware_.master_event);
    require(machine_.now() - last_news_ < 3000, "the job stands still");
    if (machine_.now() >= next_heartbeat_) hear_heartbeats();
    advance();
    if (saves_.wants_save(machine_.now(), unsaved_bytes())) start_save();
    machine_.at(machine_.now() + interval, [this] { tick(); });
  }

  void hear_heartbeats() {
    next_heartbeat_ += membership_.heartbeat_interval();
    for (WorkerId id = 0; id < workers_.size(); ++id) {
      if (workers_[id].alive) membership_.heard(id + 1, machine_.now());
    }
    membership_.set_impatient(scheduler_.is_fetching());
    membership_.check(machine_.now());
    for (const Membership::Loss& loss : membership_.take_losses()) {
      tell_master([this, id = loss.rank - 1] {
        if (workers_[id].alive) return;
        recorder_.worker_lost(id);
        scheduler_.lose(id);
      });
    }
  }

  void advance() {
    advance_due_ = false;
    scheduler_.set_time(machine_.now());
    const auto done = static_cast<double>(scheduler_.maps().done + scheduler_.reduces().done);
    if (done >= model_.kill_at * (maps_ + reduces_) && !std::exchange(struck_, true)) {
      for (const NodeId node : pick(model_.killed, 1, hardware_.nodes)) kill(node);
    }
    for (const Command& command : scheduler_.advance()) {
      double seconds = hardware_.master_event;
      if (const auto* announce = std::get_if<command::AnnounceShuffle>(&command))
        seconds = announce_shuffle(announce->worker);
      machine_.at(
          machine_.master.use(machine_.now(), seconds) + hardware_.latency,
          [this, command] { std::visit([this](const auto& each) { obey(each); }, command); });
    }
    require(!scheduler_.given_up(), "the scheduler gave up");
  }

  // Returns how long rank 0 takes: each worker gets its site's outputs and its column's plan.
  double announce_shuffle(WorkerId only) {
    const Topology& topology = scheduler_.shuffle().topology();
    const auto sites = static_cast<double>(topology.sites.size());
    const double each =
        2 * hardware_.master_event + (40.0 * maps_ / sites + 8 * sites) / hardware_.copy_rate;
    if (only != none) return each;
    std::vector<std::uint32_t> site_of_map(maps_);
    for (TaskId map = 0; map < maps_; ++map)
      site_of_map[map] = topology.site_of[scheduler_.holder_of(map)];
    keys_.place_maps(std::move(site_of_map), topology.sites.size());
    shuffle_.begin_epoch();
    if (maps_ended_ == 0) maps_ended_ = machine_.now();
    return each * machine_.workers();
  }

  std::uint64_t unsaved_bytes() const {
    return reduces_ == 0
               ? 0
               : static_cast<std::uint64_t>(static_cast<double>(unsaved_.size()) * map_output_);
  }

  void start_save() {
    saves_.save_started(machine_.now());
    const auto maps = std::make_shared<std::vector<TaskId>>(std::exchange(unsaved_, {}));
    savers_ = hardware_.nodes;
    for (NodeId node = 0; node < hardware_.nodes; ++node)
      save_next(maps, std::min(node * hardware_.ranks_per_node, machine_.workers() - 1));
  }

  void save_next(const std::shared_ptr<std::vector<TaskId>>& maps, WorkerId saver) {
    if (maps->empty()) {
      if (--savers_ == 0) saves_.save_ended(machine_.now());
      return;
    }
    const TaskId map = maps->back();
    maps->pop_back();
    copied_ += map_output_;
    machine_.at(std::max(machine_.use_disk(saver, machine_.now(), map_output_, 1),
                         machine_.use_files(saver, map_output_, true)),
                [=, this] {
                  saved_[map] = true;
                  saves_.saved(machine_.now(), static_cast<std::uint64_t>(map_output_));
                  save_next(maps, saver);
                });
  }

  // The workers' side.
  void kill(NodeId node) {
    for (WorkerId id = node * hardware_.ranks_per_node - 1;
         id < (node + 1) * hardware_.ranks_per_node - 1; ++id) {
      workers_[id] = {.alive = false, .slowness = workers_[id].slowness};
      shuffle_.set_alive(id, false);
    }
    if (model_.back_after >= 0)
      machine_.at(machine_.now() + model_.back_after, [this, node] { revive(node); });
  }

  void revive(NodeId node) {
    tell_master([this, node] {
      for (WorkerId id = node * hardware_.ranks_per_node - 1;
           id < (node + 1) * hardware_.ranks_per_node - 1; ++id) {
        scheduler_.lose(id);  // if nobody has noticed
        workers_[id].alive = true;
        shuffle_.set_alive(id, true);
        scheduler_.join(id, node);
      }
    });
  }

  void enqueue(const Queued& attempt) {
    if (!workers_[attempt.worker].alive) return;
    workers_[attempt.worker].queue.push_back(attempt);
    start_next(attempt.worker);
  }

  void start_next(WorkerId id) {
    Worker& worker = workers_[id];
    if (worker.running != 0 || worker.queue.empty() || worker.queue.front().fetch != 0) return;
    const Queued& next = worker.queue.front();
    worker.running = next.attempt;
    const double bytes = next.task >= maps_  ? keys_.size_of(next.task - maps_)
                         : !next.adoption    ? model_.input / maps_
                         : saved_[next.task] ? map_output_
                                             : 0;
    const double pieces = std::ceil(bytes / piece_bytes + 1e-9);
    work(next, static_cast<std::uint32_t>(pieces), bytes / pieces,
         worker.slowness * (0.8 + 0.4 * uniform()));
  }

  // Reading, computing and writing overlap.
  void work(const Queued& attempt, std::uint32_t pieces, double bytes, double slowness) {
    const WorkerId id = attempt.worker;
    if (workers_[id].running != attempt.attempt) return;
    if (pieces == 0) return end(attempt);
    const bool is_map = attempt.task < maps_;
    const double on_scratch = attempt.adoption || reduces_ == 0 ? 0
                              : is_map ? bytes * map_output_ * maps_ / model_.input
                                       : bytes * attempt.spilled;
    const double now = machine_.now();
    const double done = std::max(
        {machine_.use_files(id, is_map ? bytes : bytes / pair_overhead, !is_map),
         machine_.use_disk(id, now, on_scratch, on_scratch / 256e3),
         machine_.compute(
             id, now,
             attempt.adoption
                 ? 0
                 : slowness * bytes / (is_map ? hardware_.map_rate : hardware_.merge_rate))});
    machine_.at(done, [=, this] { work(attempt, pieces - 1, bytes, slowness); });
  }

  void end(const Queued& attempt) {
    workers_[attempt.worker].running = 0;
    workers_[attempt.worker].queue.pop_front();
    const bool fails = attempt.adoption ? !saved_[attempt.task] : uniform() < model_.failure_chance;
    tell_master([=, this] {
      if (fails)
        return scheduler_.fail(attempt.attempt, attempt.adoption ? Cause::not_found : Cause::task);
      if (!scheduler_.finish(attempt.attempt, static_cast<std::uint64_t>(map_output_)) ||
          attempt.adoption)
        return;
      if (attempt.task >= maps_) return void(++accepted_[attempt.task - maps_]);
      saves_.map_finished(machine_.now(), static_cast<std::uint64_t>(model_.input / maps_));
      unsaved_.push_back(attempt.task);
    });
    start_next(attempt.worker);
  }

  void on_fetched(WorkerId id, const FetchRequest& request,
                  const SimulatedShuffle::Arrival& arrival) {
    std::vector<std::uint64_t> bytes;
    for (std::uint32_t partition = request.first; partition < request.end(); ++partition)
      bytes.push_back(static_cast<std::uint64_t>(keys_.size_of(partition)));
    require(arrival.bytes >= static_cast<double>(std::reduce(bytes.begin(), bytes.end())),
            "a fetch gets all of its partitions");
    const auto damaged =
        uniform() < model_.failure_chance / 10 ? static_cast<TaskId>(random_() % maps_) : none;
    for (Queued& queued : workers_[id].queue) {
      if (queued.fetch != request.id) continue;
      queued.fetch = 0;
      queued.spilled = arrival.spilled / arrival.bytes;
    }
    tell_master([=, this] {
      if (damaged != none) scheduler_.lose_output(damaged, scheduler_.attempt_of(damaged));
      scheduler_.fetched(request.id, bytes);
    });
    start_next(id);
  }

  void obey(const command::RunMap& map) { enqueue({map}); }
  void obey(const command::AdoptMap& map) { enqueue({map, true}); }
  void obey(const command::AnnounceShuffle& /*announce*/) {}

  void obey(const command::RunReduces& reduces) {
    if (!workers_[reduces.worker].alive) return;
    shuffle_.fetch(
        reduces.worker,
        {static_cast<std::uint32_t>(reduces.attempt), reduces.task - maps_, reduces.count},
        !workers_[reduces.worker].queue.empty());
    for (std::uint32_t index = 0; index < reduces.count; ++index)
      enqueue({{reduces.worker, reduces.attempt + index, reduces.task + index},
               false,
               reduces.attempt});
  }

  void obey(const command::Cancel& cancel) {
    Worker& worker = workers_[cancel.worker];
    if (std::erase_if(worker.queue, [&](auto& each) { return each.attempt == cancel.attempt; }) ==
        0)
      return;
    if (worker.running == cancel.attempt) worker.running = 0;
    if (std::ranges::none_of(worker.queue, &Queued::fetch)) shuffle_.cancel(cancel.worker);
    tell_master([=, this] { scheduler_.fail(cancel.attempt, Cause::cancelled); });
    start_next(cancel.worker);
  }

  const ClusterModel& model_;
  const Hardware& hardware_ = model_.hardware;
  std::mt19937_64 random_{model_.seed};
  Machine machine_{hardware_};
  const Workload workload_ = workload_of(model_, machine_);
  const std::uint32_t maps_ = static_cast<std::uint32_t>(workload_.map_bytes.size());
  const std::uint32_t reduces_ = workload_.reduces;
  // A pair takes a third more memory than its bytes while it is sorted.
  const double runs_ =
      std::ceil(model_.input / maps_ * model_.output_share * 4 / 3 /
                static_cast<double>(Budget{hardware_.memory, false, reduces_}.sort()));
  const double map_output_ = model_.input / maps_ * model_.output_share * pair_overhead +
                             (model_.keys == Keys::sorted ? 0 : runs_ * reduces_ * segment_bytes);
  History history_;
  HistoryRecorder recorder_{history_, "", workload_};
  Scheduler scheduler_{workload_,
                       [this](const AttemptRecord& attempt) { recorder_.attempt_ended(attempt); }};
  SavePolicy saves_{180, 0};
  Membership membership_{0, machine_.workers() + 1, model_.worker_timeout};
  double next_heartbeat_ = 0;
  KeyDistribution keys_{model_.keys, maps_, reduces_,
                        model_.input* model_.output_share* pair_overhead, random_};
  SimulatedShuffle shuffle_{machine_, scheduler_.shuffle(), keys_, runs_,
                            std::bind_front(&Cluster::on_fetched, this)};
  std::vector<Worker> workers_{machine_.workers()};
  std::vector<int> accepted_ = std::vector<int>(reduces_);
  std::vector<TaskId> unsaved_;
  std::vector<bool> saved_ = std::vector<bool>(maps_);
  std::uint32_t savers_ = 0;
  double copied_ = 0;
  double maps_ended_ = 0;
  double last_news_ = 0;
  bool advance_due_ = false;
  bool struck_ = false;
};

}  // namespace

double ClusterModel::least_seconds() const {
  const double disks = hardware.disk * hardware.nodes;
  const double network = hardware.network * hardware.nodes;
  const double remote = 1 - 1.0 / hardware.nodes;
  if (hardware.file_system == 0) {
    return 2 * input / disks + input * std::max((1 + hardware.output_replicas) / disks,
                                                (remote + hardware.output_replicas - 1) / network);
  }
  const double slower = std::min(hardware.file_system, disks);
  return input / std::min(slower, network) + input / std::min(slower, network / (1 + remote));
}

ClusterResult simulate(const ClusterModel& model) { return Cluster(model).run(); }

}  // namespace mr::test
