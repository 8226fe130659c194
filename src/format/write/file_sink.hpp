#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "base/buffer.hpp"
#include "base/fs/file.hpp"
#include "format/codec/compression.hpp"
#include "mr/detail/sinks.hpp"
#include "mr/detail/string_sink.hpp"

namespace mr::detail {

// Buffered output to a file that is going to be synced.
class FileSink final : public ByteSink {
 public:
  // `buffer` is the caller's, and outlives the sink. A large file that is not read soon leaves the
  // page cache as it is written, so that it pushes out no scratch and reuses the same pages.
  FileSink(const std::string& path, const Buffer& buffer, Compression compression,
           bool is_read_soon = true);

  // Returns the file's size. Throws any earlier failure again, which user code may have caught.
  std::uint64_t close();

 private:
  void overflow(std::string_view bytes) override;
  void write_through(std::string_view bytes);
  void compress(std::string_view bytes);
  void write_to_file(std::string_view bytes);

  File file_;
  char* const begin_;
  std::optional<bool> frees_cache_;  // unknown until the file is large
  std::unique_ptr<Codec> compressor_;
  std::string packed_;
  std::uint64_t written_ = 0;
  std::uint64_t written_back_ = 0;
  std::exception_ptr failure_;
};

}  // namespace mr::detail
