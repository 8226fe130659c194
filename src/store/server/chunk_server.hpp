#pragma once

#include "base/host/machine.hpp"
#include "rpc/rpc_endpoint.hpp"
#include "store/server/append_sequencer.hpp"

namespace mr::detail::chunks {

// Serves this node's disk to the other ranks. Each kind of work has its own threads, and waits only
// for kinds further down: copies and checks, then appends, then the disk.
class ChunkServer {
 public:
  ChunkServer(RpcEndpoint& endpoint, std::shared_ptr<WatchedDisk> watched);
  // Starts on the requests for which it is itself a client of other ranks.
  void set_client(std::shared_ptr<Client> client);
  // Work that is waiting or under way ends soon.
  void stop() { stopping_ = true; }

 private:
  // `thread_of` chooses the thread on which `work` takes the request and its bulk.
  template <class Request>
  void serve(auto thread_of, auto work);
  // The same, where `work` is one watched call that takes the Disk first.
  template <class Request>
  void serve_on_disk(auto thread_of, auto work);
  ReplicaManager::Copied copy(const ChunkRef& chunk) const;
  void verify(const std::vector<ChunkRef>& chunks) const;
  void require_going() const;

  std::shared_ptr<WatchedDisk> disk_;
  std::shared_ptr<Client> client_;
  std::atomic<bool> stopping_{false};
  std::size_t whole_writes_ = 0;
  Executor reads_{false};
  std::array<Executor, 2> writes_{Executor(false), Executor(false)};
  std::optional<AppendSequencer> appends_;
  ExecutorPair repairs_;
  RpcService service_;
};

}  // namespace mr::detail::chunks
