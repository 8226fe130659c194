#pragma once

#include "base/fs/file.hpp"
#include "base/fs/lease.hpp"
#include "store/master/metadata_files.hpp"

namespace mr::detail::chunks {

// A store's catalog in the hands of its one owner, and the log that makes changes to it durable.
class Journal {
 public:
  // Refuses while another launch owns the store. With `accept_damage` it gives up all that follows
  // damage to a log.
  Journal(std::string store, double quiet_seconds, bool accept_damage);

  const std::string& directory() const { return store_; }
  Catalog& catalog() { return metadata_.catalog; }
  const std::vector<std::string>& notices() const { return metadata_.notices; }
  LogPosition position() const { return {epoch_, metadata_.sequence}; }

  // Before any change. The epoch is later than `seen`, the latest that a disk knows.
  void begin(std::uint64_t seen);
  std::uint64_t new_number();

  // The change shows at once, and is durable after flush().
  Catalog::Freed apply(Operation operation);
  bool dirty() const { return !unflushed_.empty(); }
  // After a failure the journal must not be used again.
  void flush();
  // Throws if a later launch has taken the store over.
  void require_owner() const;
  // Replaces a file of the store's directory.
  void put(const std::string& path, std::string_view bytes);

 private:
  void checkpoint();

  std::string store_;
  std::unique_ptr<Lease> lease_;
  Metadata metadata_;
  std::uint64_t epoch_ = 0;
  std::uint64_t numbers_ = 0;
  std::vector<Operation> unflushed_;
  std::optional<File> log_;
  std::size_t logs_ = 0;  // since the checkpoint
};

}  // namespace mr::detail::chunks
