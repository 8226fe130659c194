#pragma once

#include <xxhash.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <mr/mapreduce.hpp>
#include <vector>

namespace mrapp {

// Runs of entries that a task keeps on scratch. Each is written whole, and then read once.
template <class Entry>
class RunFile {
  using Checksum = std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)>;

 public:
  struct Run {
    std::uint64_t unread = 0;  // these two are offsets
    std::uint64_t end = 0;
    std::uint64_t checksum = 0;
    Checksum so_far{nullptr, &XXH3_freeState};
  };

  explicit RunFile(std::string path)
      : path_(std::move(path)), writer_(path_, std::ios::binary), written_(new_checksum()) {
    check_writer();
  }

  void write(std::span<const Entry> entries) {
    writer_.write(reinterpret_cast<const char*>(entries.data()),
                  static_cast<std::streamsize>(entries.size_bytes()));
    check_writer();
    XXH3_64bits_update(written_.get(), entries.data(), entries.size_bytes());
    size_ += entries.size_bytes();
  }
  Run end_run() {
    Run run{std::exchange(run_start_, size_), size_, XXH3_64bits_digest(written_.get()),
            new_checksum()};
    XXH3_64bits_reset(written_.get());
    return run;
  }

  // Call it after the last run is written. It gives about `bytes` of entries, or false at the run's
  // end. Damage is found only with the last of them, so nothing may be committed before that.
  bool read(Run& run, std::size_t bytes, std::vector<Entry>& entries) {
    if (run.unread == run.end) return false;
    if (!reader_) {
      writer_.close();
      check_writer();
      reader_ = std::make_unique<mr::RandomAccessFile>(path_);
    }
    entries.resize(std::min(bytes, run.end - run.unread - 1) / sizeof(Entry) + 1);
    const std::size_t size = entries.size() * sizeof(Entry);
    const std::string found = reader_->read(std::exchange(run.unread, run.unread + size), size);
    XXH3_64bits_update(run.so_far.get(), found.data(), found.size());
    if (found.size() != size ||
        (run.unread == run.end && XXH3_64bits_digest(run.so_far.get()) != run.checksum)) {
      throw mr::Error(mr::Status::failed,
                      "'" + path_ + "' is damaged; check that disk, or give another --scratch");
    }
    found.copy(reinterpret_cast<char*>(entries.data()), size);
    return true;
  }

 private:
  static Checksum new_checksum() {
    Checksum checksum(XXH3_createState(), &XXH3_freeState);
    if (!checksum) throw std::bad_alloc();
    XXH3_64bits_reset(checksum.get());
    return checksum;
  }

  void check_writer() const {
    if (writer_) return;
    const std::string cause = std::strerror(errno);
    throw mr::Error(mr::Status::failed, "cannot write '" + path_ + "': " + cause +
                                            "; raise --memory, or give another --scratch");
  }

  std::string path_;
  std::ofstream writer_;
  Checksum written_;
  std::uint64_t size_ = 0;
  std::uint64_t run_start_ = 0;
  std::unique_ptr<mr::RandomAccessFile> reader_;
};

}  // namespace mrapp
