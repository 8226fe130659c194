#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "job/messages.hpp"
#include "schedule/shuffle_flow.hpp"
#include "shuffle/frames.hpp"
#include "sort/map_output.hpp"

namespace mr::detail {

// Reads a site's map outputs, and packs what reducers have asked for into messages.
//
// It serves several requests at once, each in a lane. The lanes go round the outputs together, so
// that one read serves them all. A lane whose reducer is slow falls behind, and holds up no other.
class MessagePacker {
 public:
  // These are called on the thread of work().
  struct Events {
    std::function<void(ShuffleFlow::Message)> packed;
    std::function<void(message::OutputsLost)> lost;
  };

  MessagePacker(WorkerId self, std::shared_ptr<const SiteOutputs> outputs, const Budget& budget,
                std::size_t sites, Events events);

  // For any thread. Have work() called after the first two.
  void request(WorkerId from, const FetchRequest& request);
  void release(const ShuffleFlow::Message& message);
  void stop() { stopped_ = true; }
  Buffer& memory() { return memory_; }
  // It changes with every read, so it stands still only if the disk hangs.
  std::uint64_t beats() const { return beats_; }
  message::Served take_served() {
    return {served_bytes_.exchange(0), served_microseconds_.exchange(0)};
  }

  // Packs until nothing is asked for, or no slot is free. It does not throw.
  void work();

 private:
  struct Lane : RequestQueue::Entry {
    std::uint64_t position = 0;  // counts on round the outputs
    std::uint64_t end = 0;
    std::optional<std::vector<IndexedSegment>> segments;  // left of that output, the next one last
    std::uint64_t sent = 0;                               // of the next
    std::uint64_t outputs = 0;
    std::uint32_t slot = none;
    std::size_t used = 0;  // of the slot
  };

  // The lanes that can move and are furthest behind.
  std::vector<Lane*> choose_lanes();
  void take_slot(Lane& lane);
  void pack_output(std::span<Lane*> lanes);
  void look_up(std::span<Lane*> lanes, const SiteOutputs::Output& output);
  void pack_segment(Lane& lane, const SiteOutputs::Output& output);
  void ship(Lane& lane, bool is_last);
  const Location& location_of(const SiteOutputs::Output& output);
  void report_loss(const SiteOutputs::Output& output, const std::string& cause);

  const WorkerId self_;
  const std::shared_ptr<const SiteOutputs> site_;
  const MessageSlots slots_;
  const std::size_t small_;
  const Events events_;
  Buffer memory_;
  std::atomic<bool> stopped_{false};
  std::atomic<std::uint64_t> beats_{0};
  std::atomic<std::uint64_t> served_bytes_{0};
  std::atomic<std::uint64_t> served_microseconds_{0};

  std::list<Lane> lanes_;
  std::uint64_t furthest_ = 0;
  // The last that was met in each output. With sorted input, most requests fall into it.
  std::vector<OutputIndex::Gap> gaps_{site_->outputs.size()};
  ReadCache cache_;
  Location location_;
  bool audited_ = false;

  std::mutex mutex_;  // for what follows
  RequestQueue waiting_;
  std::vector<std::pair<WorkerId, std::uint32_t>> cancelled_;
  std::vector<std::uint32_t> free_slots_;
  std::map<WorkerId, std::uint32_t> slots_of_;
};

}  // namespace mr::detail
