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
  if (kept_) return;
  try_remove(path_);
  release_quota();
}

void SpillFile::create_in(const std::string& directory) {
  file_ = File::create(join(directory, name_), 0600);
  path_ = file_->path();
}

void SpillFile::release_quota() { *space_.scratch_used -= std::exchange(charged_, 0); }

bool SpillFile::write_to_scratch(std::string_view bytes) {
  charged_ += bytes.size();
  if ((*space_.scratch_used += bytes.size()) > space_.scratch_quota) return false;
  try {
    file_->write(bytes);
    return true;
  } catch (const IoError& error) {
    if (!means_full(error)) throw;
    return false;
  }
}

void SpillFile::move_to_overflow() {
  const std::string old_path = path_;
  std::optional<File> old;
  if (file_) old = File::open(old_path);
  try_remove(old_path);
  release_quota();
  overflowed_ = true;
  make_private_directory(space_.overflow);
  create_in(space_.overflow);
  std::string piece;
  for (std::uint64_t offset = 0; offset < size_; offset += piece.size()) {
    piece.resize(std::min<std::uint64_t>(256 * KiB, size_ - offset));
    old->read_exactly(offset, piece.data(), piece.size());
    file_->write(piece);
  }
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
