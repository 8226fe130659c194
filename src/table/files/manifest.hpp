#pragma once

#include <functional>

#include "table/files/catalog.hpp"
#include "table/files/log.hpp"

namespace mr::detail::tables {

// The catalog in the hands of the one master, and the log that makes its edits durable.
class Manifest {
 public:
  // Takes over from any earlier master, whose edits fail from then on. New files pass through
  // `launch_directory`, so a launch that has been taken over can make none. `is_master` is asked
  // just before the seal.
  Manifest(std::string metadata, std::string launch_directory,
           const std::function<bool()>& is_master, bool accept_loss = false);

  static void write_first(const std::string& metadata, const std::string& launch_directory);
  // For a reader, while a master may be at work.
  static Catalog read(const std::string& metadata);

  const Catalog& catalog() const { return catalog_; }
  // It shows at once, and is durable after sync().
  void apply(Edit edit);
  // Throws ServiceError, as expired, once a successor has taken over.
  void sync();

 private:
  void start_next_file();

  const std::string metadata_;
  const std::string launch_directory_;
  Catalog catalog_;
  std::uint64_t number_ = 0;
  std::optional<LogWriter> log_;
  std::uint64_t base_size_ = 0;
};

}  // namespace mr::detail::tables
