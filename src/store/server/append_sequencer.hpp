#pragma once

#include "base/executor.hpp"
#include "store/client/client.hpp"

namespace mr::detail::chunks {

// Orders the records of the chunks whose leases this rank holds, and sends them to the replicas.
class AppendSequencer {
 public:
  static constexpr std::size_t most_leases = 1024;

  explicit AppendSequencer(Client& client) : client_(client) {}
  // Any thread may call. The answer is the record's offset in the chunk.
  void append(AppendLease lease, Bulk record, Respond then);

 private:
  struct Tail {
    AppendLease lease;  // with the length as it is now
    std::vector<std::pair<Bulk, Respond>> waiting;
    std::size_t turns = 0;  // that the thread has yet to finish
    std::optional<Reply> ended;
  };

  void write_waiting(Tail& tail);
  void extend(AppendLease& lease, const Bulk& bytes) const;

  Client& client_;
  std::mutex mutex_;
  std::map<Version, Tail> tails_;
  // A client's copy of a lease has the length at which it was granted. So a lease that may have
  // been forgotten is never taken up again: the client must get a new one.
  Version forgotten_up_to_ = 0;
  Executor thread_{false};
};

}  // namespace mr::detail::chunks
