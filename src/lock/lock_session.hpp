#pragma once

#include <optional>

#include "base/executor.hpp"
#include "lock/lock_service.hpp"

namespace mr::detail::locks {

// A session that a thread keeps alive for as long as this object lasts. Any thread may call.
class LockSession {
 public:
  // `on_expiry` is called on that thread, once the service has said that the session has ended.
  LockSession(LockService& service, double seconds, Work on_expiry);
  LockSession(const LockSession&) = delete;
  LockSession& operator=(const LockSession&) = delete;
  ~LockSession();

  // Whether the service is sure not to have ended it yet. What was done before this call returned
  // true was done under the session's locks.
  bool is_valid() const;

  // An exclusive lock, which is an ephemeral file. Empty if another holds it.
  std::optional<Guard> try_lock(const std::string& name, const std::string& contents);
  bool write_ephemeral(const Guard& guard, const std::string& name, const std::string& contents) {
    return service_.write(guard, name, contents, id_);
  }
  LockService& service() const { return service_; }

 private:
  void renew();

  LockService& service_;
  const double seconds_;
  std::atomic<double> renewed_at_;  // when the request left that was last granted
  const SessionId id_;
  const Work on_expiry_;
  std::atomic<bool> expired_{false};
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace mr::detail::locks
