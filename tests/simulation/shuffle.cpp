#include "simulation/shuffle.hpp"

#include <cmath>

#include "shuffle/frames.hpp"
#include "sort/map_output.hpp"

namespace mr::test {

using namespace detail;

SimulatedShuffle::SimulatedShuffle(Machine& machine, const ShufflePlan& plan,
                                   const KeyDistribution& keys, double runs_of_a_map,
                                   Fetched fetched)
    : machine_(machine),
      plan_(plan),
      keys_(keys),
      runs_of_a_map_(runs_of_a_map),
      fetched_(std::move(fetched)),
      budget_{machine.hardware.memory},
      slots_(budget_.messages(), plan.topology().sites.size()),
      alive_(machine.workers(), true) {}

void SimulatedShuffle::begin_epoch() {
  ++epoch_;
  members_.clear();
  columns_.clear();
  const auto sites = static_cast<double>(plan_.topology().sites.size());
  for (WorkerId worker = 0; worker < machine_.workers(); ++worker)
    members_.push_back(
        {ShuffleFlow(slots_.count), RequestQueue(site_of(worker) / sites), slots_.count});
  for (const ColumnPlan& column : plan_.columns()) columns_.push_back({column});
  due_.assign(members_.size(), HUGE_VAL);
}

void SimulatedShuffle::set_alive(WorkerId worker, bool alive) { alive_[worker] = alive; }

void SimulatedShuffle::fetch(WorkerId worker, const FetchRequest& request, bool is_reducing) {
  const auto& sources = columns_.at(column_of(worker)).plan.sources;
  Member& member = members_[worker];
  member.fetch = request;
  member.sources_left = sources.size() - std::ranges::count(sources, none);
  const double held = is_reducing ? member.arrival.bytes - member.arrival.spilled : 0;
  member.room = std::min(static_cast<double>(share_of_a_fetch(budget_.partitions())),
                         static_cast<double>(budget_.partitions()) - held);
  member.arrival = {};
  member.requests.push_back(request);
  due_[worker] = 0;
  wake(column_of(worker));
}

void SimulatedShuffle::cancel(WorkerId worker) {
  if (members_.empty() || members_[worker].fetch.id == 0) return;
  members_[worker].requests.push_back({std::exchange(members_[worker].fetch.id, 0)});
  due_[worker] = 0;
  wake(column_of(worker));
}

// Rounds in which nobody has anything to say are left out, but for the pause that they would have
// reached.
void SimulatedShuffle::wake(std::uint32_t number) {
  Column& column = columns_[number];
  if (std::exchange(column.running, true)) return;
  const double pause =
      pause_between_rounds(machine_.now() - column.last_active, column.plan.members.size());
  machine_.at(machine_.now() + (column.plan.collective ? pause : 0),
              [this, number, epoch = epoch_] {
                if (epoch == epoch_) run_round(number);
              });
}

void SimulatedShuffle::ask(WorkerId source, WorkerId from, const FetchRequest& request) {
  Member& member = members_[source];
  if (request.count > 0) {
    member.waiting.push({from, request});
  } else {
    member.waiting.cancel(from, request.id);
    std::erase_if(member.lanes, [&](const Lane& lane) {
      return lane.from == from && lane.request.id == request.id;
    });
  }
  due_[source] = 0;
  wake(column_of(source));
}

void SimulatedShuffle::run_round(std::uint32_t number) {
  const ColumnPlan& plan = columns_[number].plan;
  const double now = machine_.now();
  // A collective call waits for ever on a dead member.
  if (plan.collective &&
      !std::ranges::all_of(plan.members, [&](WorkerId worker) { return alive_[worker]; }))
    return;
  std::vector<WorkerId> awake;
  for (const WorkerId worker : plan.members) {
    if (alive_[worker] && due_[worker] <= now) awake.push_back(worker);
  }
  std::ranges::for_each(awake, [&](WorkerId worker) { settle(worker); });

  double control_end = now + machine_.hardware.latency;
  for (const WorkerId worker : plan.members) {
    if (plan.collective)
      control_end = std::max(control_end, machine_.send_words(worker, plan.members.size()));
  }
  double end = control_end;
  bool active = false;
  const auto rouse = [&](WorkerId worker, double time) {
    active = true;
    due_[worker] = std::min(due_[worker], time);
    wake(column_of(worker));
  };
  // Grants answer the offers of earlier rounds.
  for (const WorkerId worker : awake) {
    for (const Message& grant : members_[worker].flow.take_grants()) {
      if (!alive_[grant.peer]) continue;
      const Message sent = members_[grant.peer].flow.on_grant(worker);
      if (!plan.collective) machine_.send_words(worker, 2);  // the offer and the grant
      const double arrived = std::max(machine_.send(grant.peer, worker, sent.size),
                                      control_end + sent.size / machine_.hardware.network);
      ++messages;
      message_bytes += sent.size;
      members_[grant.peer].sending.push_back({arrived, sent});
      rouse(grant.peer, arrived);
      unpack(worker, arrived, grant, sent.slot);
      if (plan.collective) end = std::max(end, arrived);
    }
  }
  for (const WorkerId worker : awake) {
    Member& member = members_[worker];
    for (const Message& offer : member.flow.take_offers()) {
      members_[offer.peer].flow.on_offer(worker, offer.size);
      rouse(offer.peer, 0);
    }
    if (member.requests.empty()) continue;
    active = true;
    for (std::uint32_t site = 0; site < plan.sources.size(); ++site) {
      if (plan.sources[site] != none)
        ask(site == site_of(worker) ? worker : plan.sources[site], worker, member.requests.front());
    }
    member.requests.pop_front();
  }

  double due = HUGE_VAL;
  for (const WorkerId worker : awake) {
    if (members_[worker].flow.has_news() || !members_[worker].requests.empty()) due_[worker] = 0;
  }
  for (const WorkerId worker : plan.members) {
    if (alive_[worker]) due = std::min(due, due_[worker]);
  }
  Column& column = columns_[number];
  if (active) column.last_active = now;
  column.running = due != HUGE_VAL;
  if (!column.running) return;
  // Point to point there are no rounds, but a worker polls only so often.
  const double pause =
      plan.collective
          ? pause_between_rounds(std::max(due, now) - column.last_active, plan.members.size())
          : 2e-3;
  machine_.at(std::max({end, control_end + pause, due}), [this, number, epoch = epoch_] {
    if (epoch == epoch_) run_round(number);
  });
}

// Takes in all that a worker's threads have finished by now.
void SimulatedShuffle::settle(WorkerId worker) {
  Member& member = members_[worker];
  const auto take_due = [&](std::deque<Timed>& queue, const auto& take) {
    for (; !queue.empty() && queue.front().time <= machine_.now(); queue.pop_front())
      take(queue.front());
  };
  take_due(member.sending, [&](const Timed& sent) { release(member, sent.message); });
  take_due(member.packing, [&](const Timed& packed) {
    packed.message.peer == worker ? unpack(worker, packed.time, packed.message, packed.message.slot)
                                  : member.flow.packed(packed.message);
  });
  take_due(member.unpacking, [&](const Timed& done) {
    done.message.peer == worker ? release(member, done.message)
                                : member.flow.unpacked(done.message.slot);
    if (done.label != label(member.fetch.id, true) || --member.sources_left > 0) return;
    machine_.at(0, [this, worker, request = member.fetch, arrival = member.arrival] {
      fetched_(worker, request, arrival);
    });
    member.fetch.id = 0;
  });
  if (member.packing.empty()) pack(worker);
  due_[worker] = HUGE_VAL;
  for (const auto* queue : {&member.sending, &member.packing, &member.unpacking}) {
    if (!queue->empty()) due_[worker] = std::min(due_[worker], queue->front().time);
  }
}

void SimulatedShuffle::release(Member& member, const Message& message) {
  ++member.free_slots;
  const auto lane = std::ranges::find(member.lanes, message.peer, &Lane::from);
  if (lane != member.lanes.end() && lane->slots > 0) --lane->slots;
}

SimulatedShuffle::Lane SimulatedShuffle::open_lane(WorkerId source,
                                                   const RequestQueue::Entry& entry) const {
  const std::uint32_t site = site_of(source);
  const double runs = keys_.maps_at(site) * runs_of_a_map_;
  double bytes = 0;
  double segments = 0;
  Lane lane{entry};
  for (std::uint32_t partition = entry.request.first; partition < entry.request.end();
       ++partition) {
    const double here = keys_.bytes_at(site, partition);
    const double pieces = keys_.is_everywhere(partition)
                              ? runs
                              : std::ceil(here / static_cast<double>(budget_.sort()) * 5);
    bytes += here;
    segments += pieces;
    lane.reads = std::max(lane.reads, pieces);
    lane.index_entries += pieces;
    // An output without it is known to have a gap there.
    lane.look_ups =
        std::max(lane.look_ups, keys_.is_everywhere(partition) ? keys_.maps_at(site) : pieces);
  }
  bytes += segments * sizeof(Frame);
  lane.left = lane.messages =
      static_cast<std::uint32_t>(bytes / static_cast<double>(slots_.size)) + 1;
  lane.message_size = bytes / lane.messages + sizeof(MessageHead);
  return lane;
}

// Each lane that has a slot packs one message. Those of neighbouring partitions share their reads.
void SimulatedShuffle::pack(WorkerId worker) {
  Member& member = members_[worker];
  while (member.lanes.size() < slots_.lanes) {
    const auto next = member.waiting.pop();
    if (!next) break;
    member.lanes.push_back(open_lane(worker, *next));
  }
  std::ranges::sort(member.lanes, {}, [](const Lane& lane) { return lane.request.first; });
  double bytes = 0;
  double reads = 0;
  double tails = 0;
  double pages = 0;
  double read_to = -HUGE_VAL;
  for (Lane& lane : member.lanes) {
    if (member.free_slots == 0 || lane.slots >= slots_.share(member.lanes.size())) continue;
    --member.free_slots;
    ++lane.slots;
    const double gap = (lane.request.first - read_to) * lane.message_size / lane.request.count;
    const bool shares = gap * lane.messages <= widest_gap * lane.reads;
    bytes += lane.message_size + (shares ? gap : 0);
    reads += shares ? 0 : lane.reads / lane.messages;
    // Each output's tail is read once for all lanes, and a page of its index for each group of
    // them.
    const double outputs = lane.look_ups / lane.messages;
    tails = std::max(tails, outputs);
    if (lane.request.first - read_to > widest_gap_in_partitions) pages += outputs;
    bytes += lane.index_entries / lane.messages * sizeof(IndexEntry);
    read_to = lane.request.end();
    member.packing.push_back({0,
                              {lane.from, label(lane.request.id, --lane.left == 0),
                               static_cast<std::uint32_t>(lane.message_size)}});
  }
  std::erase_if(member.lanes, [](const Lane& lane) { return lane.left == 0; });
  if (member.packing.empty()) return;
  if (!std::exchange(member.knows_gaps, true)) {
    tails = keys_.maps_at(site_of(worker));
    pages = std::max(pages, tails);
  }
  const double operations =
      std::max(reads, 2 * bytes / static_cast<double>(slots_.size)) + tails + pages;
  bytes +=
      tails * OutputIndex::tail_size +
      pages * static_cast<double>(OutputIndex::page_size(keys_.segments_of_a_map(runs_of_a_map_)));
  const double done = machine_.use_disk(
      worker, machine_.now() + bytes / machine_.hardware.copy_rate, bytes, operations);
  for (Timed& packed : member.packing) packed.time = done;
}

void SimulatedShuffle::unpack(WorkerId worker, double arrived, const Message& message,
                              std::uint32_t label) {
  Member& member = members_[worker];
  Arrival& arrival = member.arrival;
  double done = std::max(arrived, member.unpacking.empty() ? 0 : member.unpacking.back().time) +
                message.size / machine_.hardware.copy_rate;
  if (label / 2 == member.fetch.id) {
    // When its memory is full, it merges what it holds into a file.
    if (const double held = arrival.bytes - arrival.spilled; held + message.size > member.room) {
      done = std::max(machine_.compute(worker, done, held / machine_.hardware.merge_rate),
                      machine_.use_disk(worker, done, held, held / 1e6));
      arrival.spilled += held;
      spilled += held;
    }
    arrival.bytes += message.size;
  }
  member.unpacking.push_back({done, message, label});
  due_[worker] = std::min(due_[worker], done);
}

}  // namespace mr::test
