#include "lock/lock_table.hpp"

#include <algorithm>

namespace mr::detail::locks {

SessionId LockTable::open_session(double seconds, double now) {
  sessions_[++all_.revision] = {seconds, now};
  return all_.revision;
}

bool LockTable::keep_alive(SessionId session, double now) {
  const auto found = sessions_.find(session);
  if (found != sessions_.end()) found->second.renewed_at = now;
  return found != sessions_.end();
}

void LockTable::close_session(SessionId session) {
  const auto closed = sessions_.extract(session);
  if (!closed) return;
  for (const std::string& name : closed.mapped().files) {
    all_.files.erase(name);
    note_change(name);
  }
}

void LockTable::expire_sessions(double now) {
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    const auto& [id, session] = *next++;
    if (now - session.renewed_at > session.seconds) close_session(id);
  }
}

void LockTable::note_change(const std::string& name) {
  constexpr std::size_t most_remembered = 256;
  changes_.push_back(history_[++all_.revision] = name);
  if (history_.size() > most_remembered)
    forgotten_up_to_ = history_.extract(history_.begin()).key();
}

bool LockTable::change(const Guard& guard, const std::string& name,
                       const std::optional<std::string>& contents, SessionId session) {
  const auto guarding = all_.files.find(guard.name);
  if ((guarding == all_.files.end() ? 0 : guarding->second.created) != guard.created ||
      (session != 0 && !sessions_.contains(session))) {
    return false;
  }
  note_change(name);
  SmallFile& file = all_.files.try_emplace(name, SmallFile{{}, all_.revision}).first->second;
  if (file.session != 0) sessions_.at(file.session).files.erase(name);
  if (!contents) return all_.files.erase(name) != 0;
  file = {*contents, file.created, session};
  if (session != 0) sessions_.at(session).files.insert(name);
  return true;
}

Listing LockTable::list(const std::string& prefix) const {
  Listing listing{all_.revision};
  for (auto file = all_.files.lower_bound(prefix);
       file != all_.files.end() && file->first.starts_with(prefix); ++file)
    listing.files.insert(*file);
  return listing;
}

Listing LockTable::kept() const {
  Listing listing = all_;
  std::erase_if(listing.files, [](const auto& file) { return file.second.session != 0; });
  return listing;
}

bool LockTable::has_changed(const std::string& prefix, Revision after) const {
  return after < forgotten_up_to_ ||
         std::any_of(history_.upper_bound(after), history_.end(),
                     [&](const auto& change) { return change.second.starts_with(prefix); });
}

}  // namespace mr::detail::locks
