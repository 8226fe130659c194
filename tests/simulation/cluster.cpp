#include "simulation/cluster.hpp"
#include "master/history_recorder.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

namespace mr::test {
namespace {

using namespace detail;

// The master looks at its messages this often.
constexpr double tick = 0.05;

void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

Workload workload_of(const ClusterModel& model) {
  return {.map_bytes = std::vector<std::uint64_t>(model.maps, 1),
          .reduces = model.reduces,
          .workers = model.workers,
          .attempts = 1000,
          .backups = model.backups};
}

class Cluster {
 public:
  explicit Cluster(const ClusterModel& model)
      : model_(model),
        random_(model.seed),
        recorder_(history_, "", workload_of(model)),
        scheduler_(workload_of(model),
                   [this](const AttemptRecord& attempt) { recorder_.attempt_ended(attempt); }),
        workers_(model.workers),
        accepted_(model.reduces) {
    for (WorkerId id = 0; id < model.workers; ++id) scheduler_.join(id, id);
    for (const WorkerId id : pick(model.stragglers)) workers_[id].slowness = model.straggler_factor;
  }

  ClusterResult run() {
    bool struck = model_.killed == 0;
    for (double last_event = 0; !scheduler_.finished(); now_ += tick) {
      scheduler_.set_time(now_);
      recorder_.set_time(now_, now_);
      for (; !events_.empty() && events_.begin()->first <= now_; last_event = now_) {
        events_.extract(events_.begin()).mapped()();
      }
      const auto done = static_cast<double>(scheduler_.maps().done + scheduler_.reduces().done);
      if (!struck && done >= model_.kill_at * (model_.maps + model_.reduces)) {
        struck = true;
        for (const WorkerId id : pick(model_.killed)) kill(id);
      }
      for (const Command& command : scheduler_.advance()) {
        std::visit([this](const auto& each) { obey(each); }, command);
      }
      require(!scheduler_.given_up(), "the scheduler gave up");
      require(!events_.empty() || now_ - last_event < 100, "the scheduler stands still");
    }
    require(std::ranges::count(accepted_, 1) == model_.reduces, "each reduce is accepted once");
    return {now_, scheduler_.maps(), scheduler_.reduces(), history_};
  }

 private:
  struct Queued : Assignment {
    bool ready = true;
    bool adoption = false;
    bool has_input = true;
  };
  struct Worker {
    bool alive = true;
    double slowness = 1;
    AttemptId running = 0;
    std::deque<Queued> queue;
    std::map<TaskId, AttemptId> held;
  };

  double uniform() { return static_cast<double>(random_() >> 11U) * 0x1p-53; }
  void after(double seconds, std::function<void()> event) {
    events_.emplace(now_ + seconds, std::move(event));
  }
  std::set<WorkerId> pick(std::uint32_t count) {
    std::set<WorkerId> picked;
    while (picked.size() < count) picked.insert(static_cast<WorkerId>(random_() % model_.workers));
    return picked;
  }

  void kill(WorkerId id) {
    workers_[id] = {.alive = false, .slowness = workers_[id].slowness};
    after(model_.noticed_after, [this, id] {
      recorder_.worker_lost(id);
      scheduler_.lose(id);
    });
    if (model_.back_after < 0) return;
    after(model_.back_after, [this, id] {
      workers_[id].alive = true;
      scheduler_.join(id, id);
    });
  }

  void enqueue(const Queued& attempt) {
    if (!workers_[attempt.worker].alive) return;
    workers_[attempt.worker].queue.push_back(attempt);
    start_next(attempt.worker);
  }

  void start_next(WorkerId id) {
    Worker& worker = workers_[id];
    if (worker.running != 0 || worker.queue.empty() || !worker.queue.front().ready) return;
    const Queued next = worker.queue.front();
    worker.running = next.attempt;
    const double usual = next.task < model_.maps ? model_.map_seconds : model_.reduce_seconds;
    const bool works = !next.adoption && next.has_input;
    after(works ? usual * worker.slowness * (0.8 + 0.4 * uniform()) : 0,
          [this, next] { end(next); });
  }

  void end(const Queued& attempt) {
    Worker& worker = workers_[attempt.worker];
    if (worker.running != attempt.attempt) return;
    worker.running = 0;
    worker.queue.pop_front();
    if (attempt.adoption || !attempt.has_input) {
      scheduler_.fail(attempt.attempt, attempt.adoption ? Cause::not_found : Cause::input_lost);
    } else if (uniform() < model_.failure_chance) {
      scheduler_.fail(attempt.attempt, Cause::task);
    } else if (scheduler_.finish(attempt.attempt, 1) && attempt.task >= model_.maps) {
      ++accepted_[attempt.task - model_.maps];
    }
    start_next(attempt.worker);
  }

  void obey(const command::RunMap& map) { enqueue({map}); }
  void obey(const command::AdoptMap& map) { enqueue({map, true, true}); }
  void obey(const command::DropOutput& drop) { workers_[drop.worker].held.erase(drop.task); }
  void obey(const command::AbandonWave& /*abandon*/) { wave_ = 0; }

  void obey(const command::HoldOutput& hold) {
    if (workers_[hold.worker].alive) workers_[hold.worker].held[hold.task] = hold.attempt;
  }

  void obey(const command::Cancel& cancel) {
    Worker& worker = workers_[cancel.worker];
    if (std::erase_if(worker.queue, [&](auto& each) { return each.attempt == cancel.attempt; }) ==
        0) {
      return;
    }
    if (worker.running == cancel.attempt) worker.running = 0;
    scheduler_.fail(cancel.attempt, Cause::cancelled);
    start_next(cancel.worker);
  }

  void obey(const command::StartWave& wave) {
    require(wave_ == 0, "there is one wave at a time");
    require(!wave.collective || wave.members.size() == model_.workers, "a collective needs all");
    wave_ = wave.wave;
    for (const Assignment& reduce : wave.reduces) enqueue({reduce, false});
    after(model_.wave_seconds, [this, wave] { end_wave(wave); });
  }

  void end_wave(const command::StartWave& wave) {
    std::size_t outputs = 0;
    for (const WorkerId id : wave.members) {
      if (wave_ != wave.wave || !workers_[id].alive) return;
      outputs += workers_[id].held.size();
    }
    require(outputs == model_.maps, "a wave finds each map's output exactly once");
    wave_ = 0;
    const auto& held = workers_[wave.members[random_() % wave.members.size()]].held;
    const bool damaged = !held.empty() && uniform() < model_.failure_chance / 4;
    if (damaged) scheduler_.lose_output(held.begin()->first, held.begin()->second);
    for (const WorkerId id : wave.members) {
      for (Queued& queued : workers_[id].queue) {
        if (!std::exchange(queued.ready, true)) queued.has_input = !damaged;
      }
      scheduler_.wave_done(id, wave.wave, {});
      start_next(id);
    }
  }

  const ClusterModel& model_;
  std::mt19937_64 random_;
  History history_;
  HistoryRecorder recorder_;
  Scheduler scheduler_;
  std::vector<Worker> workers_;
  std::vector<int> accepted_;
  std::multimap<double, std::function<void()>> events_;
  double now_ = 0;
  std::uint32_t wave_ = 0;
};

}  // namespace

ClusterResult simulate(const ClusterModel& model) { return Cluster(model).run(); }

}  // namespace mr::test
