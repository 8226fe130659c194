#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "format/codec/archive.hpp"
#include "mr/detail/probe.hpp"
#include "mr/reader.hpp"

namespace mr::detail {

// A file in an archive.
struct Member {
  std::string path;  // the archive's path, a slash, and the name inside
  // The size of the members before it, of which an empty one counts as a byte. So an offset in
  // their joined bytes names one record of the archive.
  std::uint64_t offset = 0;

  // Records in the probe that a map has reached this member of the input `archive`.
  void tell(Probe& probe, const std::string& archive) const;
};

// "offset 5 of 'logs.zip/a.txt'", for the record of `input` that the probe is at.
std::string place_of_record(const Probe& probe, const std::string& input);

// What an input file gives its reader: the file itself, or else each file that it is an archive of.
class FileContents {
 public:
  FileContents(const InputFile& input, const ReaderTraits& traits, const Budget& budget);

  // Before next(): the stream, unless the input is an archive.
  const InputStream* only_file() const { return file_.get(); }
  // Whether it is an ordinary file that can be read from any offset.
  bool seekable() const { return file_ && file_->seekable(); }
  // The next file, which lasts until the next call; null after the last.
  InputStream* next();
  // Null unless next() gave a member.
  const Member* member() const { return archives_.empty() ? nullptr : &member_; }
  // Hidden members and links, so far.
  std::uint64_t skipped() const { return skipped_; }

 private:
  void take(std::unique_ptr<InputStream> stream);
  bool is_input(const ArchiveReader::Entry& entry);

  ReaderTraits traits_;
  Budget budget_;
  std::vector<std::unique_ptr<ArchiveReader>> archives_;  // each is a member of the one before
  std::unique_ptr<InputStream> file_;
  bool given_ = false;  // file_, by next()
  Member member_;
  std::uint64_t skipped_ = 0;
};

}  // namespace mr::detail
