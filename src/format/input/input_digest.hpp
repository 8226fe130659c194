// Checksums of what a job has read. They tell a copy of an input from another file of the same size
// and modification time.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/checksum.hpp"
#include "base/fs/file.hpp"
#include "format/input/splits.hpp"

namespace mr::detail {

// Of the bytes that one map task's records came from.
struct MapDigest {
  static constexpr std::uint64_t unfinished = 0;
  static constexpr std::uint64_t unknown = 1;

  std::uint64_t checksum = unfinished;
  std::uint64_t overrun = 0;  // how far it read past its last piece
  MR_FIELDS(checksum, overrun)
};

struct InputDigests {
  std::vector<MapDigest> maps;
  // Of whole files that user code or a library reads for itself: for each input and then each file
  // of side data, or 0. Empty if there is none.
  std::vector<std::uint64_t> files;
};

// Sums a task's pieces as this thread reads them, and reads what the task passes over. The sum does
// not depend on how they are read.
class MapDigester final : ReadObserver {
 public:
  // With `thorough`, it reads any amount.
  explicit MapDigester(bool thorough = false) : thorough_(thorough) {}
  MapDigester(const MapDigester&) = delete;
  MapDigester& operator=(const MapDigester&) = delete;
  ~MapDigester() override { observe_reads(nullptr); }

  // `file` must last until end_piece(). What is read past a piece counts only for the task's last.
  void begin_piece(const InputFile& file, const Piece& piece, bool is_last);
  void end_piece(std::uint64_t least_overrun = 0);
  MapDigest digest() const;

 private:
  void on_read(const std::string& path, std::uint64_t offset, std::string_view bytes) override;

  const bool thorough_;
  bool known_ = true;
  bool is_last_ = false;
  RunningChecksum sum_;
  const InputFile* file_ = nullptr;
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;
};

// Empty if it was cancelled.
std::optional<std::uint64_t> digest_whole_file(const InputFile& file,
                                               const std::atomic<bool>& cancelled);

}  // namespace mr::detail
