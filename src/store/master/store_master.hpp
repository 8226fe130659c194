#pragma once

#include <cmath>

#include "base/executor.hpp"
#include "store/master/journal.hpp"
#include "store/switchboard.hpp"

namespace mr::detail::chunks {

struct MountOptions {
  std::string directory;
  double timeout = 30;
  bool accept_rollback = false;
  std::function<void(const std::string&)> notice;  // on rank 0, from any thread
  double deadline = HUGE_VAL;  // by steady_seconds(), for restoring replicas at the end
  // Tries to wake a lost rank at the end. If it was only frozen, it then leaves with the others.
  std::function<bool(Rank)> wake;
  // Also if the store did not come up. It is `intact` if no rank was ever taken for dead.
  std::function<void(bool intact, const std::vector<Rank>& lost)> on_closed;
};

// Rank 0's part of a store. All of it runs on one thread of its own, and no answer leaves before
// every change that it may reflect is in the log.
class StoreMaster {
 public:
  StoreMaster(MountOptions options, RpcEndpoint& board, Rank ranks);
  StoreMaster(const StoreMaster&) = delete;
  StoreMaster& operator=(const StoreMaster&) = delete;
  // Once the switchboard is closed.
  ~StoreMaster();

  // Any thread may call.
  void handle(Rank from, MasterRequest request, Respond then);

 private:
  enum class Phase { gather, serve, closed };

  // master.cpp: the launch
  void on_thread(Work work);
  void flush();
  void answer(Respond then, Reply reply) {
    answers_.emplace_back(std::move(then), std::move(reply));
  }
  void fail();
  void tick();
  bool all_living(const auto& has_asked) const;
  void lay_out();
  void hear_disks();
  void begin();
  void meet();
  void begin_closing();
  bool may_close();
  void close();

  // master_care.cpp: the disks
  Rank rank_for(DiskId disk) const;
  void ask(DiskId disk, Request request, std::function<void(const Reply&)> then);
  void note_who_lives();
  void note_failed_write(DiskId disk);
  void note_hung(DiskId disk, Rank server, const std::string& message);
  void visit_disks();
  void on_visited(DiskId disk, const Reply& reply);
  void carry_out_care();
  Health health() const;
  void tell_of_replicas() const;
  void write_inventory();

  // master_requests.cpp. Those with a Respond are answered later.
  void take(Rank from, const of_master::Join& join, Respond then);
  void take(Rank from, const of_master::Settle& settle, Respond then);
  void take(Rank from, const of_master::Barrier& barrier, Respond then);
  void take(Rank from, const of_master::Leave& leave, Respond then);
  Layout serve(const of_master::Hello& /*hello*/) const { return layout_; }
  std::optional<Entry> serve(const of_master::Find& find);
  std::vector<Entry> serve(const of_master::List& list);
  std::vector<Located> serve(const of_master::Locate& locate);
  ChunkRef serve(const of_master::Allocate& allocate);
  Nothing serve(const of_master::Create& create);
  Nothing serve(const of_master::Change& change);
  Nothing serve(const of_master::ReportBadReplica& complaint);
  AppendLease serve(const of_master::OpenAppend& open);
  Nothing serve(const of_master::Appended& appended);
  std::vector<ChunkRef> serve(const of_master::Holdings& holdings);
  Entry with_wholeness(Entry entry);
  std::vector<DiskId> place(std::uint32_t replicas, std::uint32_t size,
                            ReplicaManager::Preference preferred, std::span<const DiskId> taken);
  void end_leases_below(const std::string& path);
  Catalog& catalog() const { return journal_->catalog(); }

  const MountOptions options_;
  RpcEndpoint& board_;
  Phase phase_ = Phase::gather;
  std::optional<Reply> failure_;  // from then on, the answer to all
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<ReplicaManager> replicas_;
  Layout layout_;
  std::vector<std::vector<Rank>> ranks_of_disk_;
  std::map<std::string, AppendLease> leases_;
  std::map<ChunkId, ChunkRef> being_written_;  // with every disk that each was given

  std::map<Rank, std::pair<of_master::Join, Respond>> joining_;
  std::multimap<Rank, Respond> at_barrier_;
  std::map<Rank, Respond> leaving_;
  std::vector<Respond> settling_;
  of_master::Farewell farewell_;
  std::optional<double> closing_since_;
  std::vector<Rank> woken_;
  bool visited_last_ = false;  // the disks, after the last copy or removal

  std::vector<std::pair<Respond, Reply>> answers_;
  bool flush_queued_ = false;
  std::vector<Rank> lost_;
  struct DiskNotes {
    double failed_at = 0;
    bool reported = true;         // all that it holds
    std::optional<Rank> hung_at;  // the rank whose call it has not answered
    ChunkId erased_before = 0;    // chunks up to this one may have been written to it, and gone
  };
  std::vector<std::string> earlier_names_;  // of this launch's disks
  std::size_t removals_ = 0;                // under way
  std::vector<DiskNotes> disk_notes_;
  bool disks_are_distinct_ = true;
  std::set<DiskId> being_visited_;
  double began_ = 0;
  double last_visit_ = 0;
  bool balancing_ = false;
  bool checked_ = false;  // a caller has been told the health
  bool wrote_inventory_ = false;
  bool told_of_restoring_ = false;
  bool told_of_few_disks_ = false;

  Executor thread_{false};
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace mr::detail::chunks
