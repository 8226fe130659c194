#pragma once

#include <cmath>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "rpc/membership.hpp"

namespace mr::detail {

// Where heartbeats go. The first worker of a site speaks for the others: it tells rank 0 whom it
// has heard, and passes on rank 0's heartbeats. So rank 0 hears once from each node. If that relay
// falls silent, the others and rank 0 speak directly, long before any timeout. It is a state
// machine with no MPI or clock.
class HeartbeatRelay {
 public:
  // `site` is empty on rank 0.
  HeartbeatRelay(Rank self, Rank ranks, std::span<const Rank> site)
      : self_(self), relayed_at_(self == 0 ? ranks : 1, -HUGE_VAL) {
    if (site.size() < 3) return;
    is_relay_ = site[0] == self;
    neighbours_.insert(site.begin() + (is_relay_ ? 1 : 0),
                       is_relay_ ? site.end() : site.begin() + 1);
  }

  bool is_relay() const { return is_relay_; }
  // The rest of its site, for a relay; for those, the relay. It leaves out any that has said
  // goodbye.
  const std::set<Rank>& neighbours() const { return neighbours_; }
  void neighbour_left(Rank rank) { neighbours_.erase(rank); }

  // On a relay.
  void heard_neighbour(Rank rank) { heard_.push_back(rank); }
  std::vector<Rank> take_heard() { return std::exchange(heard_, {}); }

  // A heartbeat of this rank has come, through a relay or not.
  void heard(Rank rank, bool relayed, double now) {
    if (relayed || self_ == 0) relayed_at_.at(rank) = relayed ? now : -HUGE_VAL;
  }
  // Whether a heartbeat to this rank must go directly.
  bool is_direct(Rank rank, double now, double interval) const {
    return now - relayed_at_.at(rank) > 2.5 * interval;
  }

 private:
  Rank self_;
  bool is_relay_ = false;
  std::set<Rank> neighbours_;
  std::vector<Rank> heard_;
  std::vector<double> relayed_at_;  // by watched rank
};

}  // namespace mr::detail
