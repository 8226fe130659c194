#include "lock/lock_session.hpp"

#include "base/clock.hpp"
#include "rpc/rpc_channel.hpp"

namespace mr::detail::locks {

LockSession::LockSession(LockService& service, double seconds, Work on_expiry)
    : service_(service),
      seconds_(seconds),
      renewed_at_(boot_seconds()),
      id_(service.open_session(seconds)),
      on_expiry_(std::move(on_expiry)),
      ticker_(std::make_unique<Ticker>(seconds / 6, [this] { renew(); })) {}

LockSession::~LockSession() {
  ticker_.reset();
  // If the service does not hear of it, the session runs out.
  if (is_valid()) Reply::of([&] { service_.close_session(id_); });
}

void LockSession::renew() try {
  const double asked = boot_seconds();
  if (!expired_ && service_.keep_alive(id_)) {
    renewed_at_ = asked;
  } else if (!expired_.exchange(true)) {
    on_expiry_();
  }
} catch (const Error&) {
  return;  // it is not valid meanwhile, and may outlast the service's absence
}

// The margin is for clocks that run at different rates.
bool LockSession::is_valid() const {
  return !expired_ && boot_seconds() < renewed_at_ + 0.9 * seconds_;
}

// The file is read either way, since an earlier try may have got the lock and lost the answer.
std::optional<Guard> LockSession::try_lock(const std::string& name, const std::string& contents) {
  service_.write({name}, name, contents, id_);
  const Listing listing = service_.list(name);
  const auto lock = listing.files.find(name);
  if (lock == listing.files.end() || lock->second.session != id_) return std::nullopt;
  return Guard{name, lock->second.created};
}

}  // namespace mr::detail::locks
