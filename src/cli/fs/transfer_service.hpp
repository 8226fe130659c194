#pragma once

#include "rpc/rpc_endpoint.hpp"
#include "store/client/client.hpp"

namespace mr::detail::fs {

// A range of a file outside the store, and the file in the store that it is, or is part of.
struct Transfer {
  std::string local;
  std::string stored;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t file_size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // of a source that is put in several pieces
  MR_FIELDS(local, stored, offset, size, file_size, modified_ns, changed_ns)

  FileStatus expected() const { return {.size = file_size, .modified_ns = modified_ns}; }
};

// One task of an fs command. The answer has the stored paths that `compare` found to differ.
struct TransferRequest {
  enum class Kind : std::uint8_t { put, get, compare, verify };
  Kind kind = Kind::put;
  std::vector<Transfer> transfers;
  std::uint64_t bytes = 0;
  std::vector<chunks::DiskId> disks;     // where it would best run; for `verify`, the one to read
  std::uint32_t replicas = 0;            // for `put`
  std::vector<chunks::ChunkRef> chunks;  // for `verify`
  MR_FIELDS(kind, transfers, bytes, disks, replicas, chunks)
};

// Runs such tasks on every rank, for rank 0. Destroy it only once the endpoint is closed.
class TransferService {
 public:
  TransferService(RpcEndpoint& endpoint, chunks::Client& client);
  ~TransferService() { stopping_ = true; }

 private:
  std::vector<std::string> run(const TransferRequest& request) const;
  void put(const TransferRequest& request) const;
  void get(const Transfer& transfer) const;
  bool is_same(const Transfer& transfer) const;
  void require_going() const;

  chunks::Client& client_;
  std::atomic<bool> stopping_{false};
  ExecutorPair threads_;
  RpcService service_;
};

}  // namespace mr::detail::fs
