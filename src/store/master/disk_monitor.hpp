#pragma once

#include "rpc/rpc_endpoint.hpp"
#include "store/master/journal.hpp"
#include "store/protocol.hpp"

namespace mr::detail::chunks {

using Notice = std::function<void(const std::string&)>;

// The master's dealings with the disks: it sends them heartbeats, tells the ReplicaManager what
// they answer, and carries out its orders. It belongs to the master's thread.
class DiskMonitor {
 public:
  // It waits for every disk to say what it holds, and begins the journal's epoch. `on_thread`
  // brings later replies to the master's thread.
  DiskMonitor(RpcEndpoint& endpoint, Journal& journal, const Layout& layout, bool accept_rollback,
              Notice notice, std::function<void(Work)> on_thread);

  ReplicaManager& replicas() { return replicas_; }
  Rank rank_for(DiskId disk) const;
  // A disk is alive while a rank that has it is.
  void follow_membership();
  void note(const of_master::ReportBadReplica& report);
  // Has a new chunk checked on each disk that was erased while it was being written.
  void verify_if_erased(const ChunkRef& chunk);

  // With `retry`, a disk that has failed or hung is given another chance.
  void send_heartbeats(bool retry);
  bool awaits_heartbeats() const { return !awaited_.empty(); }
  // Returns the chunks whose replicas are about to change.
  std::set<ChunkId> carry_out_orders();
  bool is_removing() const { return removals_ > 0; }

  Health health() const;
  void tell_of_replicas() const;
  // Chunks from `known_below` on may still be written. Unless `complete`, it keeps what earlier
  // launches found on other nodes.
  void write_inventory(std::uint64_t known_below, bool complete);

 private:
  struct Notes {
    double failed_at = 0;
    bool reported = true;         // all that it holds
    std::optional<Rank> hung_at;  // the rank whose call it has not answered
    ChunkId erased_before = 0;    // chunks up to this one may have been written to it, and gone
  };

  std::vector<Reply> ask_all(const auto& request);
  std::uint64_t begin_epoch(bool accept_rollback);
  void ask(DiskId disk, const auto& request, const std::function<void(const Reply&)>& then);
  void note_failed_write(DiskId disk);
  void note_hung(DiskId disk, Rank server, const std::string& message);
  void on_heartbeat(DiskId disk, const Reply& reply, bool retry);

  RpcEndpoint& endpoint_;
  Journal& journal_;
  Catalog& catalog_ = journal_.catalog();
  const Layout& layout_;
  const Notice notice_;
  const std::function<void(Work)> on_thread_;
  std::vector<Notes> notes_;
  std::vector<Reply> first_heartbeats_;
  ReplicaManager replicas_;
  std::vector<std::string> earlier_names_;  // of this launch's disks
  std::set<Rank> lost_;
  std::set<DiskId> awaited_;
  std::size_t removals_ = 0;  // under way
};

}  // namespace mr::detail::chunks
