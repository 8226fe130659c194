// A file of records that one writer adds to, and that a successor can seal. Commit logs and the
// manifest are such files.
#pragma once

#include <span>

#include "base/fs/file.hpp"
#include "mr/error.hpp"

namespace mr::detail::tables {

class LogWriter {
 public:
  explicit LogWriter(const std::string& path);
  // Goes on with one that has been synced, and has this size.
  LogWriter(const std::string& path, std::uint64_t size);

  // The record is the pieces joined.
  void append(std::span<const std::string_view> pieces);
  void append(std::string_view record) { append({&record, 1}); }
  // Sets the disk to work on a large amount, while the caller does something else.
  void start_sync();
  // When it returns, the records are durable and any successor will read them. If the log has been
  // sealed it throws ServiceError, as expired. After any failure it must not be used again.
  void sync();
  std::uint64_t size() const { return size_; }
  bool dirty() const { return synced_ != size_; }

 private:
  void write_pending();

  File file_;
  std::string pending_;
  std::uint64_t size_ = 0;
  std::uint64_t synced_ = 0;
};

// No sync() of its writer returns after this.
void seal_log(const std::string& path);

class DamagedLog : public Error {
 public:
  DamagedLog(const std::string& path, std::uint64_t at);
  std::uint64_t offset;
};

// It sees the records that were there when it was opened.
class LogReader {
 public:
  explicit LogReader(const std::string& path);

  // False at the end, or at a record that a crash has cut short. Throws DamagedLog.
  bool next(std::string& record);
  std::uint64_t offset() const { return offset_; }
  void seek(std::uint64_t offset) { offset_ = offset; }

 private:
  std::string read(std::uint64_t offset, std::uint64_t most) const;
  bool is_torn(std::uint64_t size) const;

  File file_;
  std::uint64_t end_;
  std::uint64_t offset_;
};

}  // namespace mr::detail::tables
