#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace mr::detail {

using Rank = std::uint32_t;

// Which ranks are alive. This is the only failure detector: jobs, pipelines and the store all act
// on its verdict. Rank 0 watches every other rank and tells them what it finds, and they watch only
// rank 0. It is a state machine with no MPI or clock.
class Membership {
 public:
  enum class Reason {
    silent,
    died,  // MPI reported it
    left,  // it said goodbye
  };
  struct Loss {
    Rank rank = 0;
    Reason reason = Reason::silent;
    bool operator==(const Loss&) const = default;
  };

  Membership(Rank self, Rank ranks, double timeout);

  // Silence is counted anew from `now`.
  void set_timeout(double timeout, double now);
  double timeout() const { return timeout_; }
  // Enough heartbeats fit into one timeout for a rank to get round a relay that has fallen silent.
  double heartbeat_interval() const { return std::min(0.5, timeout_ / 10); }

  // A silent worker that is heard again is back. Any other loss is final.
  void heard(Rank rank, double now);
  void lose(Rank rank, Reason reason);
  // While the shuffle runs, all wait for one that is silent, so little is lost by redoing its work.
  // A few ranks are then given up after a sixth of the timeout. Many would mean a network fault.
  void set_impatient(bool impatient) { impatient_ = impatient; }
  // Declares lost the watched ranks that have been silent for longer than the timeout.
  void check(double now);
  // On a worker: what rank 0 has found.
  void adopt(std::set<Rank> lost);

  const std::set<Rank>& lost() const { return lost_; }
  // Whether it is lost, and did not say goodbye.
  bool has_failed(Rank rank) const { return lost_.contains(rank) && !left_.contains(rank); }
  // Whether collective calls are safe: no rank ever failed, and no call was left unfinished.
  bool intact() const { return intact_; }
  void give_up_collectives() { intact_ = false; }
  // Those since the last call, even if the rank is back by now.
  std::vector<Loss> take_losses() { return std::exchange(losses_, {}); }

 private:
  bool watches(Rank rank) const { return (self_ == 0) != (rank == 0); }

  const Rank self_;
  double timeout_;
  std::vector<double> last_heard_;  // by rank, up to the last that is watched
  std::set<Rank> lost_;
  std::set<Rank> dead_;
  std::set<Rank> left_;
  std::vector<Loss> losses_;
  bool intact_ = true;
  bool impatient_ = false;
};

}  // namespace mr::detail
