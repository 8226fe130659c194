// The chunk store, for programs. docs/store.md says what it promises.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mr/error.hpp"
#include "mr/reader.hpp"

namespace mr {

// Any thread may use it, and it is cheap to copy. A path is store:/a/b, or just /a/b. Whatever
// fails throws mr::Error.
class Store {
 public:
  struct Entry {
    std::string path;
    bool directory = false;
    std::uint64_t size = 0;
    unsigned replicas = 0;
  };

  // A file as it was when it was opened. For one thread at a time.
  class File {
   public:
    virtual ~File() = default;
    virtual std::uint64_t size() const = 0;
    // Shorter only at the end of the file.
    virtual std::string read(std::uint64_t offset, std::size_t size) = 0;
  };

  // It holds one chunk in memory. The file appears, whole, on close(); without that, never.
  class Writer {
   public:
    virtual ~Writer() = default;
    virtual void write(std::string_view bytes) = 0;
    virtual void close() = 0;
  };

  // The store of the running job's --store, or of with_store().
  static Store current();

  std::vector<Entry> list(const std::string& path) const;
  std::unique_ptr<File> open(const std::string& path) const;
  // These replace a file that is there. With 0 replicas it has the store's default.
  std::unique_ptr<Writer> create(const std::string& path, unsigned replicas = 0) const;
  void write(const std::string& path, std::string_view bytes, unsigned replicas = 0) const;
  void rename(const std::string& from, const std::string& to) const;
  // A file, or a directory with all below it, if it is there.
  void remove(const std::string& path) const;

  // Adds a record of at most a quarter of a chunk, whole and at least once, and returns an offset
  // at which its bytes are. It creates the file. mr::AppendedRecords reads it. A task may run
  // twice, so there it returns `deferred`, and the winning attempt's records are added when the job
  // commits.
  static constexpr std::uint64_t deferred = UINT64_MAX;
  std::uint64_t append(const std::string& path, std::string_view record) const;

  int rank() const;
  int ranks() const;
  // In with_store(): waits for every rank that is neither lost nor done.
  void barrier() const;

 private:
  struct Mounted;
  explicit Store(std::shared_ptr<const Mounted> mounted) : mounted_(std::move(mounted)) {}

  std::shared_ptr<const Mounted> mounted_;
};

// Brings the store up on the ranks of `comm`, all of which must call this, and runs `body` on
// each. That is on another thread, and must not call MPI. A rank that is silent for `timeout`
// seconds is dead; the others go on, and its number is returned. If any rank's body throws, every
// rank throws the same mr::Error once all have ended.
std::vector<int> with_store(const std::string& directory, MPI_Comm comm,
                            const std::function<void(const Store&)>& body, double timeout = 30);

// The records of Store::append, without padding, and each once. A file is one task.
class AppendedRecords : public Reader<std::string_view> {
 public:
  ReaderTraits traits() const override { return {.splittable = false}; }
  void start(Cursor& in) override;
  bool read(Cursor& in, std::string_view& record) override;

 private:
  std::map<std::uint64_t, std::uint64_t> last_of_writer_;
};

}  // namespace mr
