#pragma once

#include "base/executor.hpp"
#include "base/host/machine.hpp"
#include "store/client/client.hpp"

namespace mr::detail::chunks {

// What a rank does for the others. Each kind of work has its own threads, and waits only for kinds
// further down: errands, then appends, then the disk.
class ChunkServer {
 public:
  // It serves its disk first, and the rest once it has a client.
  explicit ChunkServer(std::shared_ptr<WatchedDisk> disk) : disk_(std::move(disk)) {}
  void set_client(std::shared_ptr<Client> client) { client_.set_value(std::move(client)); }
  // Work that is waiting or under way ends soon.
  void stop() { stopping_ = true; }

  void handle(DiskRequest request, Bulk bulk, Respond then);
  void handle(Append append, Bulk bulk, Respond then);
  void handle(TransferRequest errand, const Bulk& bulk, Respond then);

 private:
  struct Record {
    Bulk bytes;
    Respond then;
  };
  struct Tail {
    AppendLease lease;  // with the length as it is now
    std::vector<Record> waiting;
    std::optional<Reply> ended;
  };

  Client& client() const;
  Reply serve(const DiskRequest& request, const Bulk& bulk) const;
  void append_waiting(Version lease);
  void extend(const AppendLease& lease, const Bulk& bytes) const;
  Reply run(const errand::Copy& copy) const;
  Reply run(const errand::Verify& verify) const;
  Reply run(const errand::Put& put) const;
  Reply run(const errand::Get& get) const;
  Reply run(const errand::Compare& compare) const;
  void require_going() const;

  std::shared_ptr<WatchedDisk> disk_;
  const std::uint64_t writer_ = random_number();
  std::promise<std::shared_ptr<Client>> client_;
  std::shared_future<std::shared_ptr<Client>> client_once_set_ = client_.get_future();
  std::atomic<bool> stopping_{false};
  std::atomic<unsigned> turn_{0};
  std::mutex tails_mutex_;
  std::map<Version, Tail> tails_;

  Executor reads_{false};
  std::array<Executor, 2> writes_{Executor(false), Executor(false)};
  Executor appends_{false};
  std::array<Executor, 2> errands_{Executor(false), Executor(false)};
};

}  // namespace mr::detail::chunks
