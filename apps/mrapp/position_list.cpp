#include "position_list.hpp"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <mr/files.hpp>
#include <stdexcept>

namespace mrapp {

std::array<char, position_size> to_bytes(const Position& position) {
  const std::uint32_t file = htobe32(position.first);
  const std::uint64_t offset = htobe64(position.second);
  std::array<char, position_size> bytes{};
  std::memcpy(bytes.data(), &file, sizeof file);
  std::memcpy(&bytes[sizeof file], &offset, sizeof offset);
  return bytes;
}

PositionList::PositionList(const std::string& directory) {
  for (const auto& [path, size] : mr::list_files(directory)) {
    paths_.push_back(path);
    starts_.push_back(starts_.back() + size / position_size);
  }
}

// Past the end it loads one position that is later than any.
void PositionList::load(std::uint64_t first, std::uint64_t most) {
  loaded_from_ = first;
  next_ = 0;
  loaded_.assign(1, {UINT32_MAX, UINT64_MAX});
  if (first >= starts_.back()) return;
  const auto part = std::upper_bound(starts_.begin(), starts_.end(), first) - starts_.begin() - 1;
  const std::string bytes = mr::RandomAccessFile(paths_[part])
                                .read((first - starts_[part]) * position_size,
                                      std::min(most, starts_[part + 1] - first) * position_size);
  loaded_.resize(bytes.size() / position_size);
  if (loaded_.empty()) throw std::runtime_error(paths_[part] + " was cut short");
  const char* next = bytes.data();
  for (auto& [number, offset] : loaded_) {
    std::memcpy(&number, next, sizeof number);
    std::memcpy(&offset, next + sizeof number, sizeof offset);
    number = be32toh(number);
    offset = be64toh(offset);
    next += position_size;
  }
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
