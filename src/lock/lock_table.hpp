#pragma once

#include <set>
#include <vector>

#include "lock/lock_service.hpp"

namespace mr::detail::locks {

// The embedded service's sessions and files, as a state machine with no MPI, files or clock.
class LockTable {
 public:
  // `kept` has the files that are not ephemeral. All revisions will be above its own.
  explicit LockTable(Listing kept) : all_(std::move(kept)) {}

  SessionId open_session(double seconds, double now);
  bool keep_alive(SessionId session, double now);
  void close_session(SessionId session);
  void expire_sessions(double now);

  // With no contents, it removes the file.
  bool change(const Guard& guard, const std::string& name,
              const std::optional<std::string>& contents, SessionId session);
  Listing list(const std::string& prefix) const;
  Listing kept() const;
  // The names that have changed since the last call.
  std::vector<std::string> take_changes() { return std::exchange(changes_, {}); }
  // It may say true of one that has not, if `after` is long ago.
  bool has_changed(const std::string& prefix, Revision after) const;

 private:
  struct Session {
    double seconds = 0;
    double renewed_at = 0;
    std::set<std::string> files;
  };

  void note_change(const std::string& name);

  Listing all_;
  std::map<SessionId, Session> sessions_;
  std::map<Revision, std::string> history_;
  Revision forgotten_up_to_ = all_.revision;
  std::vector<std::string> changes_;
};

}  // namespace mr::detail::locks
