// A worker's part of the shuffle's plan, as state machines with no MPI, files or clock.
//
// A reducer asks one source at each site for some partitions. A source packs them into messages,
// and offers each. The reducer grants an offer when it has room, and only then is the message sent.
// So memory is bounded, messages are large at any number of ranks, and a slow worker holds up only
// what is for it or from it.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "schedule/commands.hpp"

namespace mr::detail {

struct FetchRequest {
  std::uint32_t id = 0;     // among its worker's; 0 for no request
  std::uint32_t first = 0;  // partition
  std::uint32_t count = 0;  // 0 takes the request back
  std::uint32_t stride = 1;

  std::uint32_t end() const { return first + (count - 1) * stride + 1; }
  bool has(std::uint32_t partition) const {
    return partition >= first && partition < end() && (partition - first) % stride == 0;
  }
  MR_FIELDS(id, first, count, stride)
};

// How a worker's memory for messages is divided, in each direction. It is the same on all.
struct MessageSlots {
  MessageSlots(std::size_t memory, std::size_t sites);

  // The most that one reducer gets, since it may be slow to take its messages.
  std::size_t share(std::size_t open_lanes) const {
    return std::max<std::size_t>(2, count / (open_lanes + 1));
  }

  std::size_t size;
  std::uint32_t count;
  std::uint32_t lanes;  // how many requests a source serves at once
};

// How long a member with nothing to say waits before it joins the next round of its column, when
// nobody has said anything for `quiet` seconds. A round costs each member a word to each other.
double pause_between_rounds(double quiet, std::size_t members);

// The requests that wait at a source. Neighbouring partitions come one after another, so that they
// share reads. Each source starts at another place, so that they do not all send to one reducer.
class RequestQueue {
 public:
  struct Entry {
    WorkerId from = 0;
    FetchRequest request;
  };

  // `start` is from 0 to 1.
  explicit RequestQueue(double start) : start_(start) {}
  void push(const Entry& entry) { later_.emplace(entry.request.first, entry); }
  void cancel(WorkerId from, std::uint32_t id);
  std::optional<Entry> pop();

 private:
  double start_;
  std::deque<Entry> current_;  // all are served before any that came later
  std::multimap<std::uint32_t, Entry> later_;
};

class ShuffleFlow {
 public:
  struct Message {
    WorkerId peer = 0;
    std::uint32_t slot = 0;
    std::uint32_t size = 0;
  };

  explicit ShuffleFlow(std::uint32_t slots);

  // As a source. Each take gives at most one message for a peer.
  void packed(const Message& message) { packed_.push_back(message); }
  std::vector<Message> take_offers();
  // The message to send.
  Message on_grant(WorkerId peer);

  // As a reducer. A grant has the slot into which its message will come.
  void on_offer(WorkerId peer, std::uint32_t size) { offers_.push_back({peer, 0, size}); }
  std::vector<Message> take_grants();
  void unpacked(std::uint32_t slot) { free_.push_back(slot); }

  bool has_news() const { return !packed_.empty() || (!offers_.empty() && !free_.empty()); }

 private:
  std::deque<Message> packed_;
  std::deque<Message> offered_;
  std::deque<Message> offers_;
  std::vector<std::uint32_t> free_;  // the last used is used next, as it is in the cache
};

}  // namespace mr::detail
