#include "sort/spill_file.hpp"

#include <algorithm>
#include <cerrno>

#include "base/buffer.hpp"
#include "base/errors.hpp"

namespace mr::detail {
namespace {

bool means_full(const IoError& error) { return error.code() == ENOSPC || error.code() == EDQUOT; }

}  // namespace

void SpillSpace::make_scratch() const {
  if (!make_private_directory(scratch) || label.empty()) return;
  File::create(join(scratch, label_name), 0600).write(label);
}

SpillFile::SpillFile(const SpillSpace& space, std::string name)
    : space_(space), name_(std::move(name)) {
  try {
    space.make_scratch();
    create_in(space.scratch);
  } catch (const IoError& error) {
    if (!means_full(error)) throw;
    move_to_overflow();
  }
}

SpillFile::~SpillFile() {
  if (!overflowed_) *space_.scratch_used -= size_;
  if (start_ == 0) try_remove(path_);
}

void SpillFile::create_in(const std::string& directory) {
  file_ = File::create(join(directory, name_), 0600);
  path_ = file_->path();
}

void SpillFile::keep_to(std::uint64_t end) {
  start_ = std::max(start_, end);
  size_ = 0;
  if (!file_) return;
  const std::uint64_t written = file_->truncate(start_);
  if (!overflowed_) *space_.scratch_used -= std::min(written - start_, space_.scratch_used->load());
}

bool SpillFile::write_to_scratch(std::string_view bytes) {
  if (*space_.scratch_used + bytes.size() > space_.scratch_quota) return false;
  try {
    file_->write(bytes);
    *space_.scratch_used += bytes.size();
    return true;
  } catch (const IoError& error) {
    if (!means_full(error)) throw;
    return false;
  }
}

void SpillFile::move_to_overflow() {
  std::optional<File> old = std::exchange(file_, std::nullopt);
  const std::optional<File> source = old ? std::optional(File::open(path_)) : std::nullopt;
  if (start_ == 0) try_remove(path_);
  const std::uint64_t old_start = std::exchange(start_, 0);
  *space_.scratch_used -= size_;
  overflowed_ = true;
  path_.clear();

  make_private_directory(space_.overflow);
  create_in(space_.overflow);
  std::string piece;
  for (std::uint64_t offset = 0; offset < size_; offset += piece.size()) {
    piece.resize(std::min<std::uint64_t>(256 * KiB, size_ - offset));
    source->read_exactly(old_start + offset, piece.data(), piece.size());
    file_->write(piece);
  }
  if (old) old->truncate(old_start);
}

void SpillFile::write(std::string_view bytes) {
  if (!overflowed_ && !write_to_scratch(bytes)) move_to_overflow();
  if (overflowed_) file_->write(bytes);
  size_ += bytes.size();
}

void SpillFile::close() {
  file_->close();
  file_.reset();
}

}  // namespace mr::detail
