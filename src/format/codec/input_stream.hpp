#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/budget.hpp"
#include "format/codec/indexed_stream.hpp"
#include "format/input/input.hpp"

namespace mr::detail {

// The bytes of an input file, or of a member of an archive, decompressed. What is wrong with the
// file throws Fatal.
class InputStream {
 public:
  static constexpr std::uint64_t unknown_size = INT64_MAX;
  static constexpr std::size_t head_size = 4096;

  // Text counts as compressed by its first bytes. Binary data may start with anything, so there
  // the name must say so too.
  InputStream(InputFile input, bool text, const Budget& budget);
  // `member` gives its bytes as `archive` stores them.
  InputStream(const InputStream& archive, std::string path, ReadNext member, bool text,
              const Budget& budget);
  InputStream(const InputStream&) = delete;
  InputStream& operator=(const InputStream&) = delete;

  const std::string& path() const { return input_.path; }
  // Its bytes are to be taken as they are, whatever they look like.
  bool raw() const { return input_.raw; }
  Compression compression() const { return compression_; }
  bool compressed() const { return compression_ != Compression::plain; }
  // If not, and until enter(), it is read from start to end, and its size is unknown until a read
  // has reached that.
  bool seekable() const { return file_ && !compressed(); }
  std::uint64_t size() const { return size_; }
  std::string_view head() const { return head_; }

  // For a compressed file that has been indexed. Its length is then its size.
  void enter(IndexedStream::Split split, const Budget& budget);
  // Returns less than `size` only at the end.
  std::size_t read_at(std::uint64_t offset, char* to, std::size_t size);
  // Reads what has not been read yet, so that every checksum is verified.
  void read_to_end();
  void require_unchanged() const;

 private:
  void start_decompressing(ReadNext rest, bool text, const Budget& budget);
  std::size_t read_next(std::span<char> out);
  [[noreturn]] void fail(const CodecError& error) const;

  InputFile input_;
  std::unique_ptr<OpenFile> file_;
  const InputStream* archive_ = nullptr;
  ReadNext member_;
  Compression compression_ = Compression::plain;
  std::optional<Decompressor> decompressor_;
  std::optional<IndexedStream> indexed_;

  std::uint64_t size_;
  std::string head_;
  std::uint64_t read_to_ = 0;  // if it is not seekable
};

[[noreturn]] void fail_decompression(const std::string& path, Compression compression,
                                     const CodecError& error);
// For a file whose name promises a format that its first bytes lack.
[[noreturn]] void fail_misnamed(const InputStream& stream, const char* format);

}  // namespace mr::detail
