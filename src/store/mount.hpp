#pragma once

#include "rpc/world.hpp"
#include "store/master/store_master.hpp"
#include "store/server/chunk_server.hpp"

namespace mr::detail::chunks {

// One rank's part of a store that is up. While it lasts, paths that start with store:/ work in this
// process. Main thread only, which must keep polling the switchboard.
class Mount {
 public:
  // All ranks call it. If the store does not come up, each throws the same Error.
  Mount(World& world, const MountOptions& options);
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount();

  RpcEndpoint& board() { return *board_; }
  Client& client() { return *client_; }

  // Runs `work` on another thread, and polls meanwhile. Then it closes, and throws the first
  // failure of any rank. Returns the ranks that were lost.
  std::vector<Rank> run_and_close(const Work& work);
  // Waits for all ranks that live.
  of_master::Farewell close(const of_master::Leave& leave);

 private:
  void join(Rank rank);
  void take_down();

  std::shared_ptr<RpcEndpoint> board_;
  std::unique_ptr<StoreMaster> master_;
  std::unique_ptr<ChunkServer> server_;
  std::shared_ptr<Client> client_;
  std::shared_ptr<WatchedDisk> disk_;
  bool cleans_disk_ = false;
  decltype(MountOptions::on_closed) on_closed_;
};

}  // namespace mr::detail::chunks
