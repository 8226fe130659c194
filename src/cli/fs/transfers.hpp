#pragma once

#include "status/console.hpp"
#include "store/client/client.hpp"

namespace mr::detail::fs {

struct Assigned {
  chunks::TransferRequest errand;
  std::uint64_t bytes = 0;
  std::vector<chunks::DiskId> disks;  // where it would best run
  bool only_there = false;
};

using OnDone = std::function<void(const Assigned&, const chunks::Reply&)>;

// Keeps every rank busy until all are done. What a lost rank had goes to the others. If one fails,
// it throws once the others that are under way have ended.
void run_errands(chunks::Client& client, Console& console, const std::vector<Assigned>& errands,
                 const OnDone& on_done = {});

// Cuts files at their chunks, and packs neighbours into errands.
class Batches {
 public:
  struct Batch {
    std::vector<chunks::Transfer> transfers;
    std::uint64_t bytes = 0;
  };

  explicit Batches(const chunks::Client& client)
      : chunk_size_(client.chunk_size()), disks_(client.ranks_of_disks().size()) {}
  std::vector<chunks::Transfer> cut(const chunks::Transfer& whole) const;
  void add(chunks::Transfer transfer);
  // Each is at most a chunk, and small enough that every disk gets some.
  std::vector<Batch> take();
  std::uint64_t bytes() const { return bytes_; }

 private:
  std::uint64_t chunk_size_;
  std::size_t disks_;
  std::uint64_t bytes_ = 0;
  std::vector<chunks::Transfer> transfers_;
};

// Files that have the size and time of their copies, and may yet have other bytes.
class Comparisons {
 public:
  explicit Comparisons(chunks::Client& client) : client_(client), batches_(client) {}
  void add(const chunks::Transfer& whole, std::function<void()> if_different);
  // Reads both sides, on all ranks.
  void run(Console& console);

 private:
  chunks::Client& client_;
  Batches batches_;
  std::map<std::string, std::function<void()>> if_different_;  // by stored path
};

// Where the first of them is stored.
std::vector<chunks::DiskId> disks_of(chunks::Client& client, const Batches::Batch& batch);

// Differs for another file, or another version of it.
std::string stamp_of(const std::string& name, std::uint64_t size, std::int64_t time_ns);

void stop_if_asked();
// "3 files (1.5 GiB) in 2.0 s; 64 MiB was there already"
std::string transfer_summary(std::size_t files, std::uint64_t bytes, std::uint64_t copied,
                             double seconds);

}  // namespace mr::detail::fs
