#include "position_list.hpp"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <mr/files.hpp>
#include <stdexcept>

namespace mrapp {

void store_position(char* to, const Position& position) {
  const std::uint32_t file = htobe32(position.first);
  const std::uint64_t offset = htobe64(position.second);
  std::memcpy(to, &file, sizeof file);
  std::memcpy(to + sizeof file, &offset, sizeof offset);
}

std::string to_bytes(const Position& position) {
  std::string bytes(position_size, '\0');
  store_position(bytes.data(), position);
  return bytes;
}

Position position_in(const char* bytes) {
  Position position;
  std::memcpy(&position.first, bytes, sizeof position.first);
  std::memcpy(&position.second, bytes + sizeof position.first, sizeof position.second);
  return {be32toh(position.first), be64toh(position.second)};
}

PositionList::PositionList(const std::string& directory, bool partners)
    : record_size_(partners ? 2 * position_size : position_size) {
  for (const auto& [path, size, estimate] : mr::list_files(directory)) {
    paths_.push_back(path);
    starts_.push_back(starts_.back() + size / record_size_);
  }
}

// Past the end it loads one position that is later than any.
void PositionList::load(std::uint64_t first, std::uint64_t most) {
  loaded_from_ = first;
  next_ = 0;
  loaded_.assign(1, {UINT32_MAX, UINT64_MAX});
  if (first >= starts_.back()) return;
  const auto part = std::upper_bound(starts_.begin(), starts_.end(), first) - starts_.begin() - 1;
  bytes_ = mr::RandomAccessFile(paths_[part])
               .read((first - starts_[part]) * record_size_,
                     std::min(most, starts_[part + 1] - first) * record_size_);
  loaded_.resize(bytes_.size() / record_size_);
  if (loaded_.empty()) throw std::runtime_error(paths_[part] + " was cut short");
  for (std::size_t i = 0; i < loaded_.size(); ++i)
    loaded_[i] = position_in(&bytes_[i * record_size_]);
}

void PositionList::advance_to(const Position& position) {
  constexpr std::uint64_t batch = 8192;
  if (loaded_.empty()) {
    std::uint64_t low = 0;
    for (std::uint64_t high = starts_.back(); high - low > batch;) {
      load(low + (high - low) / 2, 1);
      (loaded_[0] < position ? low : high) = loaded_from_;
    }
    load(low, batch);
  }
  while (loaded_[next_] < position) {
    if (++next_ == loaded_.size()) load(loaded_from_ + loaded_.size(), batch);
  }
}

}  // namespace mrapp
