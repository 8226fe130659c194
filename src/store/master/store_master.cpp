// How a launch of the store begins and ends.
#include "store/master/store_master.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "store/client/client.hpp"

namespace mr::detail::chunks {
namespace {

constexpr double tick_seconds = 0.1;
constexpr double visit_seconds = 0.5;
// A short launch moves no chunk only to even out its nodes.
constexpr double balance_after_seconds = 10;
// So that a launch which is killed has noted what it found.
constexpr double inventory_after_seconds = 1;
// A launch that has failed is to end promptly.
constexpr double restore_after_failure_seconds = 5;
constexpr double waking_seconds = 2;

}  // namespace

StoreMaster::StoreMaster(MountOptions options, RpcEndpoint& board, Rank ranks)
    : options_(std::move(options)), board_(board) {
  layout_.disk_of_rank.assign(ranks, no_disk);
  layout_.node_of_rank.resize(ranks);
  on_thread([this] {
    try {
      journal_ = std::make_unique<Journal>(options_.directory, std::min(options_.timeout, 10.0),
                                           options_.accept_rollback);
    } catch (const IoError& error) {
      const bool full = error.code() == ENOSPC || error.code() == EDQUOT;
      refuse(error.what() + std::string(full ? "; even to read a store, a launch needs a little "
                                               "room in its directory"
                                             : ""));
    }
    for (const std::string& notice : journal_->notices()) options_.notice(notice);
    layout_.config = catalog().config;
    layout_.timeout = options_.timeout;
    layout_.launch = fmt::format("{:016x}", random_number());
  });
  ticker_ = std::make_unique<Ticker>(tick_seconds, [this] { on_thread([this] { tick(); }); });
}

StoreMaster::~StoreMaster() { ticker_.reset(); }

// All that is queued before the flush shares its sync.
void StoreMaster::on_thread(Work work) {
  thread_.run([this, work = std::move(work)] {
    try {
      work();
    } catch (...) {
      fail();
    }
    if (!std::exchange(flush_queued_, true)) thread_.run([this] { flush(); });
  });
}

void StoreMaster::fail() {
  if (!failure_) failure_ = Reply::of_failure();
  for (auto& [then, reply] : answers_) reply = *failure_;
  for (auto& [rank, join] : std::exchange(joining_, {})) answer(std::move(join.second), *failure_);
  for (auto& then : std::exchange(settling_, {})) answer(std::move(then), *failure_);
}

void StoreMaster::flush() {
  flush_queued_ = false;
  try {
    if (!failure_ && phase_ == Phase::gather) lay_out();
    if (!failure_ && phase_ == Phase::serve) {
      journal_->flush();
      carry_out_care();
    }
  } catch (...) {
    fail();
  }
  meet();
  for (auto& [then, reply] : std::exchange(answers_, {})) then(std::move(reply));
}

void StoreMaster::handle(Rank from, MasterRequest request, Respond then) {
  const auto dispatch = [this, from, then = std::move(then)]<class Kind>(const Kind& each) {
    constexpr bool is_meeting =
        std::is_same_v<Kind, of_master::Leave> || std::is_same_v<Kind, of_master::Barrier>;
    if (phase_ == Phase::closed)
      return answer(then, {Fault::unreachable, "the store has been closed"});
    if (failure_ && !is_meeting) return answer(then, *failure_);
    if constexpr (requires { take(from, each, then); }) {
      take(from, each, then);
    } else {
      try {
        answer(then, {{}, to_bytes(serve(each))});
      } catch (const Error&) {
        answer(then, Reply::of_failure());
      }
    }
  };
  on_thread([dispatch, request = std::move(request)] { std::visit(dispatch, request); });
}

bool StoreMaster::all_living(const auto& has_asked) const {
  for (Rank rank = 0; rank < layout_.disk_of_rank.size(); ++rank) {
    if (!has_asked(rank) && !board_.is_lost(rank)) return false;
  }
  return true;
}

void StoreMaster::lay_out() {
  if (!all_living([&](Rank rank) { return joining_.contains(rank); })) return;
  // A disk that is full or read-only cannot be claimed, and is known by its node.
  std::map<std::string, Rank> first_on_node;
  for (const auto& [rank, entry] : joining_) {
    if (entry.first.first_on_disk)
      first_on_node.emplace(entry.first.node, *entry.first.first_on_disk);
  }
  std::map<Rank, DiskId> disks;
  std::map<std::string, std::string> problems;
  for (const auto& [rank, entry] : joining_) {
    const of_master::Join& join = entry.first;
    layout_.node_of_rank[rank] = join.node;
    if (!join.problem.empty()) problems[join.node] = join.problem;
    if (!join.has_disk || disks.size() == no_disk) continue;
    disks_are_distinct_ &= join.first_on_disk.has_value();
    const Rank first =
        join.first_on_disk.value_or(first_on_node.emplace(join.node, rank).first->second);
    layout_.disk_of_rank[rank] = disks.try_emplace(first, disks.size()).first->second;
  }
  if (disks.empty()) refuse("no node has a directory for chunks: " + problems.begin()->second);
  for (const auto& [node, problem] : problems)
    options_.notice(fmt::format("{} takes no chunks: {}", node, problem));
  ranks_of_disk_ = ranks_by_disk(layout_);
  hear_disks();
  begin();
}

// Nothing else can be served yet, so this waits for the disks.
void StoreMaster::hear_disks() {
  const auto ask_all = [&](const DiskRequest& request) {
    std::vector<std::future<Reply>> replies;
    for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk)
      replies.push_back(board_.start(rank_for(disk), request));
    return replies;
  };
  auto visits = ask_all(of_disk::DiskHeartbeat{});
  std::vector<Reply> visited;
  std::uint64_t latest = 0;
  bool rolled_back = false;
  for (auto& visit : visits) {
    const Reply& reply = visited.emplace_back(visit.get());
    const LogPosition seen =
        reply.fault ? LogPosition{} : reply.as<of_disk::DiskReport>().mark.value_or(LogPosition{});
    latest = std::max(latest, seen.epoch);
    rolled_back |= !catalog().reaches(seen, journal_->mark().sequence);
  }
  journal_->begin(latest);
  const bool suspected = (rolled_back || catalog().rolled_back) && !options_.accept_rollback;
  if (suspected != catalog().rolled_back) journal_->apply(op::RolledBack{suspected});
  // Before the disks forget what they had seen.
  journal_->flush();
  if (suspected) {
    options_.notice(
        "the store's metadata is older than its chunks, so no chunk is collected; restore the "
        "later "
        "metadata, or run mrapp fs check --accept-rollback");
  }

  replicas_ =
      std::make_unique<ReplicaManager>(catalog(), ranks_of_disk_.size(), journal_->mark().epoch);
  if (suspected || !disks_are_distinct_) replicas_->keep_all_replicas();
  disk_notes_.resize(ranks_of_disk_.size());
  auto marks = ask_all(of_disk::DiskHeartbeat{journal_->mark()});
  auto reports = ask_all(of_disk::Report{});
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk) {
    const Reply report = reports[disk].get();
    const Reply marked = marks[disk].get();
    const Reply& problem = visited[disk].fault ? visited[disk] : report;
    if (marked.fault || problem.fault) replicas_->set_writable(disk, false);
    disk_notes_[disk].reported = !problem.fault;
    if (problem.fault == Fault::hung || marked.fault == Fault::hung) {
      note_hung(disk, rank_for(disk), (problem.fault ? problem : marked).answer);
    } else if (problem.fault) {
      options_.notice(fmt::format("{} holds no chunks: {}", layout_.node_of_rank[rank_for(disk)],
                                  problem.answer));
    }
    if (problem.fault) continue;
    const auto first_visit = visited[disk].as<of_disk::DiskReport>();
    earlier_names_.push_back(first_visit.node);
    replicas_->set_free(disk, first_visit.free);
    replicas_->report(disk, report.as<std::vector<ChunkName>>());
  }
  replicas_->survey();
}

void StoreMaster::begin() {
  phase_ = Phase::serve;
  began_ = last_visit_ = steady_seconds();
  const std::string layout = to_bytes(layout_);
  for (auto& [rank, join] : std::exchange(joining_, {}))
    answer(std::move(join.second), {{}, layout});
}

void StoreMaster::tick() {
  if (failure_ || phase_ != Phase::serve) return;
  const double now = steady_seconds();
  if (now - began_ > balance_after_seconds && !closing_since_ && !std::exchange(balancing_, true))
    replicas_->set_balancing(true);
  note_who_lives();
  if (now - began_ > inventory_after_seconds && !wrote_inventory_) write_inventory();
  if (now - last_visit_ < visit_seconds || (closing_since_ && replicas_->idle())) return;
  last_visit_ = now;
  visit_disks();
}

void StoreMaster::meet() {
  if (!at_barrier_.empty() && all_living([&](Rank rank) {
        return at_barrier_.contains(rank) || leaving_.contains(rank);
      })) {
    for (auto& [rank, then] : std::exchange(at_barrier_, {})) answer(std::move(then), {});
  }
  if (leaving_.empty() || !all_living([&](Rank rank) { return leaving_.contains(rank); })) return;
  if (!closing_since_) begin_closing();
  const bool waking =
      steady_seconds() < *closing_since_ + waking_seconds &&
      std::ranges::any_of(woken_, [&](Rank rank) { return !leaving_.contains(rank); });
  if (!waking && (failure_ || phase_ != Phase::serve || may_close())) close();
}

void StoreMaster::begin_closing() {
  closing_since_ = steady_seconds();
  if (options_.wake) std::ranges::copy_if(board_.lost(), std::back_inserter(woken_), options_.wake);
  if (failure_ || phase_ != Phase::serve) return;
  replicas_->set_balancing(false);
  for (const auto& [id, chunk] : std::exchange(being_written_, {})) replicas_->discard(chunk);
  on_thread([] {});  // for the flush that gives the orders
}

bool StoreMaster::may_close() {
  const double now = steady_seconds();
  const double waited = now - *closing_since_;
  farewell_.hurry |=
      stop_request() != StopRequest::no || now > options_.deadline ||
      (farewell_.failure && removals_ == 0 && waited > restore_after_failure_seconds);
  if (farewell_.hurry) return true;
  if (!replicas_->idle()) {
    visited_last_ = false;
    if (waited > 1 && removals_ == 0 && !std::exchange(told_of_restoring_, true))
      options_.notice(
          "restoring the store's missing replicas before ending; a signal cuts this short");
    return false;
  }
  if (!being_visited_.empty()) return false;
  if (std::exchange(visited_last_, true)) return true;
  visit_disks();
  return false;
}

void StoreMaster::close() {
  try {
    if (!failure_ && phase_ == Phase::serve) {
      note_who_lives();
      if (!checked_) tell_of_replicas();
      write_inventory();
    }
  } catch (...) {
    options_.notice(current_exception_message());
  }
  phase_ = Phase::closed;
  replicas_.reset();
  journal_.reset();
  farewell_.lost = board_.lost();
  // Rank 0 last, since it then sends no more.
  while (!leaving_.empty())
    answer(leaving_.extract(std::prev(leaving_.end())).mapped(), {{}, to_bytes(farewell_)});
}

}  // namespace mr::detail::chunks
