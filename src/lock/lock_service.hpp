// Chubby's part: sessions, small files and watches, from which LockSession makes locks.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "base/wire.hpp"

namespace mr::detail::locks {

using SessionId = std::int64_t;  // never 0
using Revision = std::int64_t;   // it grows with every change

struct SmallFile {
  std::string contents;
  Revision created = 0;
  SessionId session = 0;  // with which it goes, if it is ephemeral
  MR_FIELDS(contents, created, session)
};

struct Listing {
  Revision revision = 0;
  std::map<std::string, SmallFile> files;
  MR_FIELDS(revision, files)
};

// It holds while the file of this name is the one that was created then; with 0, while there is
// none. That of a lock is its fencing number.
struct Guard {
  std::string name;
  Revision created = 0;
  MR_FIELDS(name, created)
};

// Any thread may call. A call that gets no answer throws ServiceError, as unreachable.
class LockService {
 public:
  virtual ~LockService() = default;

  // It ends no sooner than `seconds` after the last keep_alive() was called.
  virtual SessionId open_session(double seconds) = 0;
  // False once it has ended.
  virtual bool keep_alive(SessionId session) = 0;
  virtual void close_session(SessionId session) = 0;

  // These two return false, and change nothing, unless the guard holds and any session lasts.
  virtual bool write(const Guard& guard, const std::string& name, const std::string& contents,
                     SessionId session) = 0;
  virtual bool remove(const Guard& guard, const std::string& name) = 0;
  virtual Listing list(const std::string& prefix) = 0;
  // Returns once a file with this prefix has changed since `after`, or `stop` is set. It may return
  // sooner.
  virtual void watch(const std::string& prefix, Revision after, const std::atomic<bool>& stop) = 0;
};

// For so long a watch waits, so that one whose server has died is not kept for ever.
inline constexpr double longest_watch_seconds = 10;
inline constexpr double stop_noticed_within = 0.02;

}  // namespace mr::detail::locks
