#pragma once

#include <deque>

#include "base/budget.hpp"
#include "schedule/shuffle_flow.hpp"
#include "schedule/shuffle_plan.hpp"
#include "simulation/hardware.hpp"
#include "simulation/keys.hpp"

namespace mr::test {

// The real RequestQueue and ShuffleFlow of every worker, in rounds. What MessagePacker and
// FetchBuffer do with the bytes is only charged for.
class SimulatedShuffle {
 public:
  struct Arrival {
    double bytes = 0;
    double spilled = 0;
  };
  using Fetched =
      std::function<void(detail::WorkerId, const detail::FetchRequest&, const Arrival&)>;

  SimulatedShuffle(Machine& machine, const detail::ShufflePlan& plan, const KeyDistribution& keys,
                   double runs_of_a_map, Fetched fetched);

  void begin_epoch();
  void fetch(detail::WorkerId worker, const detail::FetchRequest& request, bool is_reducing);
  void cancel(detail::WorkerId worker);
  void set_alive(detail::WorkerId worker, bool alive);

  // Between different workers.
  std::uint64_t messages = 0;
  double message_bytes = 0;
  double spilled = 0;

 private:
  using Message = detail::ShuffleFlow::Message;
  // A message's `slot` at its source tells its fetch, and whether it is the last.
  static std::uint32_t label(std::uint32_t fetch, bool is_last) {
    return 2 * fetch + (is_last ? 1 : 0);
  }

  struct Lane : detail::RequestQueue::Entry {
    double message_size = 0;
    std::uint32_t messages = 0;
    std::uint32_t left = 0;
    double reads = 0;
    double index_entries = 0;
    double look_ups = 0;
    std::uint32_t slots = 0;
  };
  struct Timed {
    double time;
    Message message;
    std::uint32_t label = 0;
  };
  struct Member {
    detail::ShuffleFlow flow;
    detail::RequestQueue waiting;
    std::uint32_t free_slots;
    std::vector<Lane> lanes;
    std::deque<Timed> packing, sending, unpacking;
    std::deque<detail::FetchRequest> requests;
    detail::FetchRequest fetch;
    std::size_t sources_left = 0;
    bool knows_gaps = false;
    Arrival arrival;
    double room = 0;  // for it in memory
  };
  struct Column {
    detail::ColumnPlan plan;
    bool running = false;
    double last_active = 0;
  };

  void wake(std::uint32_t number);
  void run_round(std::uint32_t number);
  void settle(detail::WorkerId worker);
  void pack(detail::WorkerId worker);
  Lane open_lane(detail::WorkerId source, const detail::RequestQueue::Entry& entry) const;
  void release(Member& member, const Message& message);
  void unpack(detail::WorkerId worker, double arrived, const Message& message, std::uint32_t label);
  void ask(detail::WorkerId source, detail::WorkerId from, const detail::FetchRequest& request);
  std::uint32_t site_of(detail::WorkerId worker) const { return plan_.topology().site_of[worker]; }
  std::uint32_t column_of(detail::WorkerId worker) const {
    return plan_.topology().column_of[worker];
  }

  Machine& machine_;
  const detail::ShufflePlan& plan_;
  const KeyDistribution& keys_;
  const double runs_of_a_map_;
  const Fetched fetched_;
  const detail::Budget budget_;
  const detail::MessageSlots slots_;
  std::vector<Member> members_;
  std::vector<Column> columns_;
  std::vector<bool> alive_;
  std::vector<double> due_;  // when each member next has something to do
  std::uint32_t epoch_ = 0;
};

}  // namespace mr::test
