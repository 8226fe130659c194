#include "store/master/store_master.hpp"

#include <fmt/format.h>

#include <csignal>

#include "base/stop.hpp"
#include "base/text.hpp"

namespace mr::detail::chunks {
namespace {

constexpr double tick_seconds = 0.1;
constexpr double disk_heartbeat_seconds = 0.5;
// A short launch moves no chunk only to even out its nodes.
constexpr double balance_after_seconds = 10;
// So that a launch which is killed has noted what it found.
constexpr double inventory_after_seconds = 1;
// A launch that has failed is to end promptly.
constexpr double restore_after_failure_seconds = 5;
constexpr double waking_seconds = 2;

}  // namespace

template <class Request>
void StoreMaster::on(auto take) {
  service_.on<Request>([this, take](Request request, Call call) {
    on_thread([this, take, request = std::move(request), call = std::move(call)] {
      constexpr bool is_meeting =
          std::is_same_v<Request, of_master::Leave> || std::is_same_v<Request, of_master::Barrier>;
      if (phase_ == Phase::closed)
        return answer(call.respond, {Fault::unreachable, "the store has been closed"});
      failure_ && !is_meeting ? answer(call.respond, *failure_) : take(request, call);
    });
  });
}

template <class... Requests>
void StoreMaster::pass_to_file_service() {
  (on<Requests>([this](const Requests& request, const Call& call) {
     answer(call.respond, Reply::of([&] { return files_->serve(request); }));
   }),
   ...);
}

StoreMaster::StoreMaster(MountOptions options, Session& session)
    : options_(std::move(options)),
      session_(session),
      notice_([name = session.name](const std::string& text) { print_lines(name, text); }),
      layout_{.launch = fmt::format("{:016x}", random_number()),
              .timeout = session.membership().timeout(),
              .disk_of_rank = std::vector(session.size(), no_disk),
              .node_of_rank = std::vector<std::string>(session.size()),
              .directory = absolute_path(options_.directory)},
      ticker_(tick_seconds, [this] { on_thread([this] { tick(); }); }) {
  on_thread([this] {
    try {
      journal_.emplace(options_.directory, std::min(layout_.timeout, 10.0),
                       options_.accept_rollback);
    } catch (const IoError& error) {
      const bool full = error.code() == ENOSPC || error.code() == EDQUOT;
      refuse(error.what() + std::string(full ? "; even to read a store, a launch needs a little "
                                               "room in its directory"
                                             : ""));
    }
    for (const std::string& notice : journal_->notices()) notice_(notice);
    layout_.config = journal_->catalog().config;
  });

  using namespace of_master;
  pass_to_file_service<Find, List, Locate, Allocate, Create, Change, ReportBadReplica, OpenAppend,
                       Appended, ListReplicas>();
  on<GetConfig>([this](auto&, const Call& call) { answer(call.respond, {{}, to_bytes(layout_)}); });
  on<Join>([this](const Join& join, const Call& call) {
    // One that was taken for dead at the start is a client with no disk.
    if (phase_ == Phase::serve) return answer(call.respond, {{}, to_bytes(layout_)});
    joining_[call.from] = {join, call.respond};
  });
  on<Repair>([this](auto&, const Call& call) {
    disks_->replicas().set_balancing(balancing_ = true);
    disks_->replicas().survey();
    awaiting_repair_.push_back(call.respond);
  });
  on<Barrier>([this](auto&, const Call& call) { at_barrier_[call.from].push_back(call.respond); });
  on<Leave>([this](const Leave& leave, const Call& call) {
    if (!farewell_.failure) farewell_.failure = leave.failure;
    farewell_.hurry |= leave.hurry;
    leaving_[call.from] = call.respond;
  });
}

// All that is queued before the flush shares its sync.
void StoreMaster::on_thread(Work work) {
  thread_.run([this, work = std::move(work)] {
    attempt(work);
    if (!std::exchange(flush_queued_, true)) thread_.run([this] { flush(); });
  });
}

// If it throws, the store has failed.
void StoreMaster::attempt(const Work& work) {
  const Reply reply = Reply::of(work);
  if (!reply.fault) return;
  if (!failure_) failure_ = reply;
  for (auto& [then, held] : answers_) held = *failure_;
  for (auto& [rank, join] : std::exchange(joining_, {})) answer(std::move(join.second), *failure_);
  for (auto& then : std::exchange(awaiting_repair_, {})) answer(std::move(then), *failure_);
}

void StoreMaster::flush() {
  flush_queued_ = false;
  attempt([this] {
    if (!failure_ && phase_ == Phase::gather) lay_out();
    if (!serving()) return;
    journal_->flush();
    files_->end_leases_on(disks_->carry_out_orders());
    if (awaiting_repair_.empty() || !disks_->replicas().idle()) return;
    checked_ = true;
    for (auto& then : std::exchange(awaiting_repair_, {}))
      answer(std::move(then), {{}, to_bytes(disks_->health())});
  });
  meet();
  for (auto& [then, reply] : std::exchange(answers_, {})) then(std::move(reply));
}

// Whether every rank is among the `asked` ones, or lost.
bool StoreMaster::all_have_asked(std::size_t asked, const auto& has_asked) const {
  return asked + std::ranges::count_if(endpoint_.lost(), std::not_fn(has_asked)) >= session_.size();
}

void StoreMaster::lay_out() {
  if (!all_have_asked(joining_.size(), [&](Rank rank) { return joining_.contains(rank); })) return;
  // A disk that is full or read-only cannot be claimed, and is known by its node.
  std::map<std::string, Rank> first_on_node;
  for (const auto& [rank, entry] : joining_) {
    if (entry.first.first_on_disk)
      first_on_node.emplace(entry.first.node, *entry.first.first_on_disk);
  }
  std::map<Rank, DiskId> disks;
  std::map<std::string, std::string> problems;
  bool disks_are_distinct = true;
  for (const auto& [rank, entry] : joining_) {
    const of_master::Join& join = entry.first;
    layout_.node_of_rank[rank] = join.node;
    if (!join.problem.empty()) problems[join.node] = join.problem;
    if (!join.has_disk || disks.size() == no_disk) continue;
    disks_are_distinct &= join.first_on_disk.has_value();
    const Rank first =
        join.first_on_disk.value_or(first_on_node.emplace(join.node, rank).first->second);
    layout_.disk_of_rank[rank] = disks.try_emplace(first, disks.size()).first->second;
    layout_.ranks_of_disk.resize(disks.size());
    layout_.ranks_of_disk[layout_.disk_of_rank[rank]].push_back(rank);
  }
  if (disks.empty()) refuse("no node has a directory for chunks: " + problems.begin()->second);
  for (const auto& [node, problem] : problems)
    notice_(fmt::format("{} takes no chunks: {}", node, problem));

  disks_.emplace(
      endpoint_, *journal_, layout_, options_.accept_rollback, notice_,
      [this](const Work& work) { on_thread([=, this] { serving() ? work() : void(); }); });
  if (!disks_are_distinct) disks_->replicas().keep_all_replicas();
  files_.emplace(*journal_, *disks_, layout_, notice_);
  phase_ = Phase::serve;
  began_ = last_heartbeat_ = steady_seconds();
  const std::string layout = to_bytes(layout_);
  for (auto& [rank, join] : std::exchange(joining_, {}))
    answer(std::move(join.second), {{}, layout});
}

void StoreMaster::tick() {
  if (!serving()) return;
  const double now = steady_seconds();
  if (now - began_ > balance_after_seconds && !closing_since_ && !std::exchange(balancing_, true))
    disks_->replicas().set_balancing(true);
  disks_->follow_membership();
  if (now - began_ > inventory_after_seconds && !wrote_inventory_) write_inventory();
  if (now - last_heartbeat_ < disk_heartbeat_seconds) return;
  if (closing_since_ && disks_->replicas().idle()) return;
  last_heartbeat_ = now;
  // Repairs that are waited for would never end on a disk that fails again and again.
  disks_->send_heartbeats(!closing_since_ && awaiting_repair_.empty());
}

// A check takes its nodes for the whole store.
void StoreMaster::write_inventory() {
  wrote_inventory_ = true;
  disks_->write_inventory(files_->written_below(), checked_);
}

void StoreMaster::meet() {
  const auto is_leaving = [&](Rank rank) { return leaving_.contains(rank); };
  const auto waits = [&](Rank rank) { return at_barrier_.contains(rank) || is_leaving(rank); };
  if (!at_barrier_.empty() && all_have_asked(at_barrier_.size() + leaving_.size(), waits)) {
    for (auto& [rank, callers] : std::exchange(at_barrier_, {})) {
      for (Respond& then : callers) answer(std::move(then), {});
    }
  }
  if (leaving_.empty() || !all_have_asked(leaving_.size(), is_leaving)) return;
  if (!closing_since_) begin_closing();
  const bool waking = steady_seconds() < *closing_since_ + waking_seconds &&
                      !std::ranges::all_of(woken_, is_leaving);
  if (!waking && (!serving() || may_close())) close();
}

// A rank that was only frozen then leaves with the others.
void StoreMaster::begin_closing() {
  closing_since_ = steady_seconds();
  std::ranges::copy_if(endpoint_.lost(), std::back_inserter(woken_),
                       [&](Rank rank) { return session_.signal(rank, SIGCONT); });
  if (!serving()) return;
  disks_->replicas().set_balancing(false);
  files_->end_writes();
  on_thread([] {});  // for the flush that gives the orders
}

bool StoreMaster::may_close() {
  const double now = steady_seconds();
  const double waited = now - *closing_since_;
  // The rest of the limit is for the ranks to end.
  const double limit = options_.time_limit - std::clamp(options_.time_limit / 10, 0.5, 20.0);
  farewell_.hurry |=
      stop_request() != StopRequest::no ||
      (options_.time_limit > 0 && now > session_.started() + limit) ||
      (farewell_.failure && !disks_->is_removing() && waited > restore_after_failure_seconds);
  if (farewell_.hurry) return true;
  if (!disks_->replicas().idle()) {
    heard_last_ = false;
    if (waited > 1 && !disks_->is_removing() && !std::exchange(told_of_restoring_, true))
      notice_("restoring the store's missing replicas before ending; a signal cuts this short");
    return false;
  }
  if (disks_->awaits_heartbeats()) return false;
  if (std::exchange(heard_last_, true)) return true;
  disks_->send_heartbeats(false);
  return false;
}

void StoreMaster::close() {
  try {
    if (serving()) {
      disks_->follow_membership();
      if (!checked_) disks_->tell_of_replicas();
      write_inventory();
    }
  } catch (...) {
    notice_(current_exception_message());
  }
  phase_ = Phase::closed;
  files_.reset();
  disks_.reset();
  journal_.reset();
  std::ranges::copy(endpoint_.lost(), std::back_inserter(farewell_.lost));
  // Rank 0 last, since it then sends no more.
  while (!leaving_.empty())
    answer(leaving_.extract(std::prev(leaving_.end())).mapped(), {{}, to_bytes(farewell_)});
}

}  // namespace mr::detail::chunks
