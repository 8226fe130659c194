#pragma once

#include <atomic>

#include "base/fs/file.hpp"
#include "table/files/catalog.hpp"

namespace mr::detail::tables {

// Where a database's files are. In the chunk store only its SSTables are, and all else is in the
// store's own directory, on the shared file system.
struct Directory {
  std::string root;      // in full
  std::string metadata;  // the same, unless that is in the store
  MR_FIELDS(root, metadata)

  // Refuses what is no database, or is of a later format.
  static Directory open(const std::string& path);
  // Makes it, private to its owner, unless it is there.
  static Directory create(const std::string& path);

  std::string data(std::string_view file = {}) const { return join(join(root, "data"), file); }
  std::string log(std::string_view name = {}) const { return join(join(metadata, "logs"), name); }
  std::string job(std::uint64_t number) const {
    return join(metadata, "jobs/" + std::to_string(number));
  }
  void make_data_directory(const std::string& name) const;
  void remove_data(const std::string& file) const noexcept;
};

// The names of a server's SSTables and logs, and of those that a job has loaded, tell who made
// them.
std::string file_name(ServerId server, std::uint64_t number, const char* suffix);
std::string load_directory(std::uint64_t job);
std::uint64_t maker_of(std::string_view file);

// Files of SSTables that one server writes, which are removed again unless keep() is called.
class NewFiles {
 public:
  NewFiles(const Directory& directory, ServerId server, std::atomic<std::uint64_t>& counter)
      : directory_(directory), server_(server), counter_(counter) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  // The next one, and its name.
  std::pair<File, std::string> create();
  // Makes those that have been closed durable, and keeps them.
  void keep();

 private:
  const Directory& directory_;
  const ServerId server_;
  std::atomic<std::uint64_t>& counter_;
  std::map<std::string, std::string> written_;  // where each is so far, by name
  std::set<std::string> directories_;
};

}  // namespace mr::detail::tables
