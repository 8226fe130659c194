#pragma once

#include "store/master/store_master.hpp"
#include "store/server/chunk_server.hpp"

namespace mr::detail::chunks {

// One rank's part of a store that is up. While it lasts, paths that start with store:/ work in this
// process. Main thread only, which must keep polling the session's endpoint.
class Mount {
 public:
  // All ranks call it. If the store does not come up, each throws the same Error.
  Mount(Session& session, const MountOptions& options);
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount() { take_down(); }

  Client& client() { return *client_; }
  // Waits for all ranks that are alive, and closes the session too. A `status` of stopped leaves
  // missing replicas for a later launch.
  of_master::Farewell close(Status status, const std::string& message = {});
  // Runs `work` on another thread. Then it closes, and throws the first failure of any rank.
  // Returns the ranks that were lost.
  std::vector<Rank> run_and_close(const Work& work);

 private:
  void join();
  void take_down();

  Session& session_;
  std::optional<StoreMaster> master_;
  std::optional<ChunkServer> server_;
  std::shared_ptr<Client> client_;
  std::shared_ptr<WatchedDisk> disk_;
  bool cleans_disk_ = false;
};

}  // namespace mr::detail::chunks
