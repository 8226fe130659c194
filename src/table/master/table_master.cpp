#include "table/master/table_master.hpp"

#include "base/host/machine.hpp"
#include "format/output_names.hpp"
#include "table/files/snapshot.hpp"
#include "table/master/administration.hpp"

namespace mr::detail::tables {
namespace {

// So long the first assignment waits for all servers, so that few tablets have to move.
constexpr double gathering_seconds = 2;
constexpr double poke_again_seconds = 0.5;

}  // namespace

TableMaster::TableMaster(const Launch& launch, RpcChannel& channel, locks::LockSession& session,
                         locks::Guard lock, Work on_deposed)
    : launch_(launch),
      channel_(channel),
      session_(session),
      lock_(std::move(lock)),
      on_deposed_(std::move(on_deposed)),
      manifest_(launch.directory.metadata, launch.launch_directory,
                [&] { return session.is_valid(); }),
      collector_(launch.directory, catalog(), std::min(launch.timeout, 10.0)),
      assignments_(catalog(), std::bind_front(&TableMaster::apply, this)),
      locations_(channel, lock_.created, [failed = locations_failed_] { *failed = true; }),
      ticker_(0.05, [this] { on_thread([] {}); }) {
  on_thread([this] {
    untidy_ = !catalog().totals.tidy;
    set_tidy(false);
    forget_ended_jobs();
    if (untidy_) collector_.sweep();
  });
  watcher_ = std::jthread([this] { watch_servers(); });
}

TableMaster::~TableMaster() {
  stopping_ = true;
  run_and_wait(thread_, [this] {
    if (!failure_.fault) failure_ = elsewhere("the master has stopped");
    settle();
  });
}

// All that is queued before settle() shares its sync.
void TableMaster::on_thread(Work work, Respond respond) {
  thread_.run([this, work = std::move(work), respond = std::move(respond)] {
    if (failure_.fault && respond) respond(failure_);
    attempt(work);
    if (!std::exchange(settle_queued_, true)) thread_.run([this] { settle(); });
  });
}

// If it throws, the master has failed.
void TableMaster::attempt(const Work& work) {
  if (failure_.fault) return;
  failure_ = Reply::of(work);
  if (failure_.fault == Fault::expired || failure_.fault == Fault::unreachable) {
    failure_ = elsewhere("the master has been replaced");
    on_deposed_();
  } else if (failure_.fault) {
    failure_.fault = Fault::failed;
  }
}

void TableMaster::apply(Edit edit) {
  collector_.note(edit);
  manifest_.apply(std::move(edit));
}

void TableMaster::set_tidy(bool tidy) {
  Totals totals = catalog().totals;
  totals.tidy = tidy;
  apply({.totals = std::move(totals)});
}

void TableMaster::take(of_master::GetOrders request, const Call& call) {
  on_thread(
      [this, request = std::move(request), respond = call.respond] {
        poked_at_.erase(request.server);
        answers_.emplace_back(respond, Reply::of([&] { return assignments_.orders(request); }));
      },
      call.respond);
}

void TableMaster::take(of_master::Commit commit, const Call& call) {
  on_thread(
      [this, commit = std::move(commit), respond = call.respond] {
        Reply& answer = answers_.emplace_back(respond, Reply{}).second;
        try {
          assignments_.commit(commit);
        } catch (const ServiceError& error) {
          answer = {error.fault(), error.what()};
        }
        if (!answer.fault && !commit.failure.empty()) throw Error(Status::failed, commit.failure);
      },
      call.respond);
}

void TableMaster::take(of_master::Administer request, const Call& call) {
  on_thread(
      [this, request = std::move(request), respond = call.respond] {
        pending_.push_back({request, respond});
      },
      call.respond);
}

void TableMaster::watch_servers() {
  const double began = steady_seconds();
  while (!stopping_) {
    const Reply watched = Reply::of([&] {
      const locks::Listing listing = session_.service().list(server_files);
      std::map<ServerId, Rank> alive;
      bool has_strangers = false;
      for (const auto& [name, file] : listing.files) {
        const auto address = from_bytes<Address>(file.contents);
        has_strangers |= address.launch != launch_.id;
        alive[std::stoull(name.substr(name.find('/') + 1), nullptr, 16)] = address.rank;
      }
      // A server of an earlier launch may answer reads until its session has run out.
      if (!has_strangers) {
        on_thread([this, began, alive = std::move(alive)] {
          untidy_ |= std::ranges::any_of(catalog().servers,
                                         [&](auto& each) { return !alive.contains(each.first); });
          if (alive.size() >= std::max<Rank>(launch_.ranks - 1, 1))
            plan_at_ = std::min(plan_at_.value_or(0), steady_seconds());
          if (!plan_at_) plan_at_ = began + gathering_seconds;
          assignments_.set_servers(alive);
        });
      }
      session_.service().watch(server_files, listing.revision, stopping_);
    });
    if (watched.fault) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

// One whose OUT has been removed would keep its snapshots for ever.
void TableMaster::forget_ended_jobs() {
  Edit edit;
  for (const auto& [metadata, job] : catalog().jobs) {
    try {
      if (job.launch != launch_.id &&
          (!exists(join(metadata, checkpoint_name)) || exists(join(metadata, success_name))))
        edit.jobs[metadata] = std::nullopt;
    } catch (const IoError&) {
      continue;  // it is out of this user's reach
    }
  }
  if (!edit.jobs.empty()) apply(std::move(edit));
}

void TableMaster::settle() {
  settle_queued_ = false;
  attempt([this] {
    while (!pending_.empty() && advance(pending_.front())) pending_.pop_front();
    if (locations_failed_->exchange(false)) {
      locations_.forget();
      assignments_.changed = true;
      plan_at_ = steady_seconds() + 0.1;
    }
    const double began = steady_seconds();
    const bool plans = plan_at_ && began >= *plan_at_ && !closed_ &&
                       (assignments_.changed || (!root_ && !assignments_.servers().empty()));
    if (plans) assignments_.plan();
    const double planning = steady_seconds() - began;
    manifest_.sync();
    poke_servers();
    if (plans) publish_locations();
    // With many tablets, changes are left to gather.
    if (plans && planning > 0.005) plan_at_ = steady_seconds() + 10 * planning;
    publish_schemas();
    collector_.collect();
  });
  if (failure_.fault) {
    for (Pending& pending : std::exchange(pending_, {}))
      answers_.emplace_back(std::move(pending.respond), failure_);
    if (failure_.fault == Fault::failed && !told_of_failure_) {
      told_of_failure_ =
          !Reply::of([this] {
             session_.write_ephemeral(lock_, failure_file,
                                      to_bytes(Address{launch_.id, 0, failure_.bytes}));
           }).fault;
    }
  }
  for (auto& [respond, reply] : std::exchange(answers_, {}))
    respond(failure_.fault ? failure_ : std::move(reply));
}

// True once it has been answered.
bool TableMaster::advance(Pending& pending) {
  using Phase = Pending::Phase;
  const of_master::Administer& request = pending.request;
  while (pending.phase != Phase::publishing) {
    if (!assignments_.is_met()) return false;
    OperationPlan plan;
    const Reply planned = Reply::of(
        [&] { plan = plan_operation(catalog(), request, launch_.id, wall_microseconds()); });
    if (planned.fault) {
      assignments_.set_demand({});
      answers_.emplace_back(pending.respond, planned);
      return true;
    }
    if (plan.compacts && pending.phase < Phase::compacting) {
      const auto* const compact = std::get_if<of_master::Compact>(&request.operation);
      assignments_.set_demand(
          {request.table, random_number() | 1U, compact == nullptr || compact->major, plan.pauses});
      pending.phase = Phase::compacting;
    } else if (plan.unloads && pending.phase < Phase::unloading) {
      assignments_.set_demand({.table = request.table, .paused = true, .unloaded = true});
      pending.phase = Phase::unloading;
    } else {
      const auto* const snapshot = std::get_if<of_master::TakeSnapshot>(&request.operation);
      if (snapshot != nullptr && plan.unloads) {
        write_snapshot(launch_.directory, catalog(), catalog().jobs.at(request.job), snapshot->name,
                       readable_schema(catalog().schema(request.table), request.role));
      }
      schemas_published_ &= plan.edit.tables.empty();
      apply(std::move(plan.edit));
      assignments_.set_demand({});
      pending.phase = Phase::publishing;
    }
  }
  manifest_.sync();
  if (!publish_schemas()) return false;
  const auto job = catalog().jobs.find(request.job);
  TableJob answer = job == catalog().jobs.end() ? TableJob{} : job->second;
  answer.files.clear();
  answers_.emplace_back(pending.respond, Reply{{}, to_bytes(answer)});
  return true;
}

// The manifest has them too, so that a database is whole without its lock service.
bool TableMaster::publish_schemas() {
  if (schemas_published_) return true;
  const Reply published = Reply::of([this] {
    locks::LockService& service = session_.service();
    auto stale = service.list(schema_files).files;
    bool holds_lock = true;
    for (const auto& [name, schema] : catalog().tables) {
      const auto there = stale.extract(schema_files + name);
      if (!there || there.mapped().contents != to_bytes(schema))
        holds_lock &= service.write(lock_, schema_files + name, to_bytes(schema), 0);
    }
    for (const auto& [name, file] : stale) holds_lock &= service.remove(lock_, name);
    schemas_published_ = holds_lock;
  });
  if (published.fault != Fault::unreachable) published.check();
  return schemas_published_;
}

// The root's file comes last, so a client that finds it also finds the schemas.
void TableMaster::publish_locations() {
  if (assignments_.servers().empty()) return;
  const Rank root = locations_.write(catalog(), assignments_.servers());
  if (std::exchange(root_, root) == root) return;
  bool written = false;
  if (publish_schemas())
    Reply::of([&] {
      written = session_.write_ephemeral(lock_, root_file, to_bytes(Address{launch_.id, root}));
    });
  if (!written) root_.reset();
}

void TableMaster::poke_servers() {
  const double now = steady_seconds();
  for (const ServerId server : assignments_.unaware) {
    double& last = poked_at_[server];
    if (now - last < poke_again_seconds) continue;
    last = now;
    channel_.call(assignments_.servers().at(server), of_server::Poke{}, [](const Reply&) {});
  }
}

Reply TableMaster::close() {
  return run_and_wait(thread_, [this] {
    attempt([this] {
      closed_ = true;
      manifest_.sync();
      if (untidy_) collector_.sweep();
      collector_.collect(true);
      set_tidy(catalog().servers.empty());
      manifest_.sync();
    });
    return failure_;
  });
}

}  // namespace mr::detail::tables
