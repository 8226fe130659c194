#include "rpc/membership.hpp"

namespace mr::detail {

Membership::Membership(Rank self, Rank ranks, double timeout)
    : self_(self), timeout_(timeout), last_heard_(self == 0 ? ranks : 1) {}

void Membership::set_timeout(double timeout, double now) {
  timeout_ = timeout;
  std::ranges::fill(last_heard_, now);
}

void Membership::heard(Rank rank, double now) {
  if (!watches(rank)) return;
  last_heard_[rank] = now;
  if (rank != 0 && !dead_.contains(rank) && !left_.contains(rank)) lost_.erase(rank);
}

void Membership::check(double now) {
  constexpr double shortest_patience = 5;
  const double early = std::min(timeout_, std::max(timeout_ / 6, shortest_patience));
  // Counted over a shorter time, so that those who are about to follow are among them.
  const auto quiet = [&](double heard) { return now - heard > early / 2; };
  const bool hurries = impatient_ && self_ == 0 &&
                       4 * std::count_if(last_heard_.begin() + 1, last_heard_.end(), quiet) <
                           std::ssize(last_heard_);
  for (Rank rank = 0; rank < last_heard_.size(); ++rank) {
    if (now - last_heard_[rank] > (hurries ? early : timeout_)) lose(rank, Reason::silent);
  }
}

void Membership::lose(Rank rank, Reason reason) {
  if (!watches(rank)) return;
  if (reason == Reason::died) dead_.insert(rank);
  if (!lost_.insert(rank).second) return;
  if (reason == Reason::left) left_.insert(rank);
  intact_ &= reason == Reason::left;
  losses_.push_back({rank, reason});
}

void Membership::adopt(std::set<Rank> lost) {
  if (!lost_.contains(0)) lost_ = std::move(lost);
}

}  // namespace mr::detail
