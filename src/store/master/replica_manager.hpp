#pragma once

#include <deque>
#include <set>

#include "store/master/catalog.hpp"

namespace mr::detail::chunks {

// Where the replicas are and should be, as a state machine with no MPI, files or clock: events go
// in through the calls below, and orders come out of advance().
class ReplicaManager {
 public:
  struct DiskState {
    bool alive = true;
    bool writable = true;
    std::uint64_t chunks = 0;
    std::uint64_t used = 0;
    std::uint64_t promised = 0;  // to chunks that are being written
    std::uint64_t leaving = 0;   // in chunks that are being moved away
    std::uint64_t free = UINT64_MAX / 2;
    unsigned copies = 0;  // on their way to it
  };
  struct Copy {
    ChunkRef chunk;
    DiskId to = no_disk;
    DiskId instead_of = no_disk;
  };
  struct Orders {
    std::vector<Copy> copies;
    std::map<DiskId, std::vector<ChunkName>> removals;
  };
  enum class Copied { done, no_source, failed };
  struct Tally {
    std::uint64_t damaged = 0;
    std::uint64_t stale = 0;
    std::uint64_t copied = 0;
    std::uint64_t moved = 0;
    std::uint64_t collected = 0;
    std::uint64_t spared = 0;  // orphans, after a rollback
    MR_FIELDS(damaged, stale, copied, moved, collected, spared)
  };

  // Chunks of `epoch` that no file has may be being written.
  ReplicaManager(Catalog& catalog, std::size_t disks, std::uint64_t epoch)
      : catalog_(catalog), disks_(disks), epoch_(epoch) {}

  // All that the disk holds.
  void report(DiskId disk, std::span<const ChunkName> held);
  void set_alive(DiskId disk, bool alive);
  void set_free(DiskId disk, std::uint64_t bytes) { disks_[disk].free = bytes; }
  void set_writable(DiskId disk, bool writable) { disks_[disk].writable = writable; }

  struct Preference {
    std::span<const DiskId> disks;
    std::uint64_t slack = 0;  // how many bytes more than the others they may hold
  };
  // Up to `count` disks for new replicas of `size`, none of them in `taken`: those that are
  // preferred, and then the emptiest.
  std::vector<DiskId> place(std::size_t count, std::uint32_t size, Preference preferred,
                            std::span<const DiskId> taken);
  void keep_promise(std::span<const DiskId> disks, std::uint32_t size);
  // These hold the chunk as it now is, and no other does. It was `length_before` long.
  void written(ChunkId id, std::span<const DiskId> disks, std::uint32_t length_before);
  void freed(const Catalog::Freed& chunks);
  // A chunk that was placed, and that no file will have.
  void discard(const ChunkRef& chunk);
  void found_bad(ChunkId id, DiskId disk, bool absent);

  // From now on it looks after all chunks, and not only those that it is told of.
  void survey();
  // Whether it moves chunks from full disks to empty ones, when none is to be restored.
  void set_balancing(bool balancing);
  // It trims and moves none: a replica may hold more than is known, or two disks may be one.
  void keep_all_replicas() { keeps_all_ = true; }
  Orders advance();
  void copied(const Copy& copy, Copied outcome);
  void removed(std::span<const ChunkName> chunks);
  bool idle() const;

  // On the disks that are alive, with the damaged replicas last.
  ChunkRef locate(ChunkId id) const;
  bool is_damaged(ChunkId id, DiskId disk) const { return damaged_.contains({id, disk}); }
  std::size_t good_replicas(ChunkId id) const;
  // As many as it should have and can have, with no work under way.
  bool is_settled(ChunkId id) const;
  std::size_t attainable(std::size_t wanted) const;
  const std::vector<DiskState>& disks() const { return disks_; }
  const Tally& tally() const { return tally_; }

 private:
  std::uint64_t load_of(DiskId disk) const;
  bool has_room(DiskId disk, std::uint32_t size) const;
  void add_place(Chunk& chunk, DiskId disk);
  void drop_place(ChunkId id, Chunk& chunk, DiskId disk);
  void remove(const ChunkName& chunk, DiskId disk);
  void collect(const ChunkName& chunk, DiskId disk);
  void look_at(ChunkId id);
  bool mend(ChunkId id);
  void trim(ChunkId id, Chunk& chunk);
  void start_copy(ChunkId id, DiskId to, DiskId instead_of);
  void balance();
  void end_work(ChunkId id);

  Catalog& catalog_;
  std::vector<DiskState> disks_;
  std::uint64_t epoch_;
  std::size_t turn_ = 0;

  std::set<std::pair<ChunkId, DiskId>> damaged_;
  std::set<ChunkId> hopeless_;                                // no replica could be read
  std::array<std::deque<ChunkId>, most_replicas + 1> needy_;  // by their good replicas
  std::multiset<ChunkId> at_work_;
  bool keeps_all_ = false;
  bool balancing_ = false;
  bool balanced_ = true;
  std::vector<ChunkId> movable_;
  Orders orders_;
  Tally tally_;
};

}  // namespace mr::detail::chunks
