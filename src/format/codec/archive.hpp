#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/budget.hpp"
#include "format/codec/input_stream.hpp"

struct archive;

namespace mr::detail {

enum class ArchiveFormat { plain, tar, zip };

// Going by the name alone, a compressed archive's included.
ArchiveFormat archive_by_name(std::string_view path);
// Text counts as an archive by its first bytes; for binary data the name must say so too.
ArchiveFormat archive_format_of(const InputStream& stream, bool text);

// The entries of a tar or zip archive, in the order in which they are stored. Damage throws Fatal.
class ArchiveReader {
 public:
  struct Entry {
    enum class Kind { file, directory, other };  // other: a link or a device
    std::string name;                            // relative, with no . in it
    Kind kind = Kind::file;
  };

  ArchiveReader(std::unique_ptr<InputStream> stream, ArchiveFormat format, const Budget& budget);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  const InputStream& stream() const { return *stream_; }
  // Empty at the end, when all of the stream has been read.
  std::optional<Entry> next();
  // The next bytes of the entry, as ReadNext. Its checksum is verified when they end.
  std::size_t read(std::span<char> out);

 private:
  std::int64_t supply(const void** bytes) noexcept;
  std::int64_t seek(std::int64_t offset, int whence) noexcept;
  void check_end();
  std::string library_error() const;
  [[noreturn]] void fail(const std::string& why) const;

  std::unique_ptr<InputStream> stream_;
  ArchiveFormat format_;
  bool has_directory_;  // a zip that is read by the list at its end, and not as a stream
  Buffer buffer_;
  std::uint64_t position_ = 0;
  std::string tail_;  // the last bytes of a zip that is read as a stream
  std::uint64_t entries_ = 0;
  std::exception_ptr stream_failure_;  // kept here, since it must not pass through libarchive
  std::unique_ptr<::archive, int (*)(::archive*)> archive_;

  std::string name_;  // of the entry whose data is next
  bool encrypted_ = false;
  bool data_ended_ = false;
  std::uint64_t bytes_left_ = 0;  // by the size in a tar header
};

}  // namespace mr::detail
