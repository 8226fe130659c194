// Rank 0's side of the fs commands that run on all ranks.
#pragma once

#include "cli/fs/transfer_service.hpp"
#include "status/console.hpp"

namespace mr::detail::fs {

using OnDone = std::function<void(const TransferRequest&, const std::vector<std::string>& answer)>;

// Runs the requests as the maps of a job, through the scheduler. If one fails, it throws once the
// others that are under way have ended.
void run_transfers(chunks::Client& client, Console& console,
                   const std::vector<TransferRequest>& requests, const OnDone& on_done = {});

// Cuts files at their chunks, and packs neighbours into requests.
class Batches {
 public:
  explicit Batches(chunks::Client& client) : client_(client) {}

  std::vector<Transfer> cut(const Transfer& whole) const;
  void add(Transfer transfer);
  // Each is at most a chunk, and small enough that every disk gets some.
  std::vector<TransferRequest> take(TransferRequest::Kind kind, std::uint32_t replicas = 0);
  // Of a whole put or get: "3 files (1.5 GiB) in 2.0 s; 64 MiB was there already"
  std::string summary() const;
  void count_file(std::uint64_t size) { ++files_, file_bytes_ += size; }

 private:
  chunks::Client& client_;
  const double started_ = steady_seconds();
  std::int64_t files_ = 0;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t bytes_ = 0;  // that were added
  std::vector<Transfer> transfers_;
};

// Files that have the size and time of their copies, and may yet have other bytes.
class Comparisons {
 public:
  explicit Comparisons(chunks::Client& client) : client_(client), batches_(client) {}
  void add(const Transfer& whole, std::function<void()> if_different);
  // Reads both sides, on all ranks.
  void run(Console& console);

 private:
  chunks::Client& client_;
  Batches batches_;
  std::map<std::string, std::function<void()>> if_different_;  // by stored path
};

// Differs for another file, or another version of it.
std::string stamp_of(const std::string& name, std::uint64_t size, std::int64_t time_ns);
void stop_if_asked();

}  // namespace mr::detail::fs
