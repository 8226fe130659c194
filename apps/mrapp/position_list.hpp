#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mrapp {

// A file's number, and an offset in it.
using Position = std::pair<std::uint32_t, std::uint64_t>;

inline constexpr std::size_t position_size = 12;
// Big-endian, so that the bytes sort as the positions do.
void store_position(char* to, const Position& position);
std::string to_bytes(const Position& position);
Position position_in(const char* bytes);

// The sorted positions in the parts of a directory, of which only a few are in memory at a time.
class PositionList {
 public:
  // With `partners`, each is followed by another.
  PositionList(const std::string& directory, bool partners);

  // Each position asked for must be later than the one before.
  [[gnu::always_inline]] bool holds(const Position& position) {
    // Where it was just found, the next is nearly always far enough.
    if (next_ + 1 < loaded_.size()) next_ += loaded_[next_] < position ? 1 : 0;
    if (next_ == loaded_.size() || loaded_[next_] < position) advance_to(position);
    return loaded_[next_] == position;
  }
  // Of the position that holds() has just found.
  Position partner() const { return position_in(&bytes_[next_ * record_size_ + position_size]); }

 private:
  void advance_to(const Position& position);
  void load(std::uint64_t first, std::uint64_t most);

  const std::size_t record_size_;
  std::vector<std::string> paths_;
  std::vector<std::uint64_t> starts_{0};  // of each part, counted in positions; then the end
  std::uint64_t loaded_from_ = 0;
  std::string bytes_;
  std::vector<Position> loaded_;
  std::size_t next_ = 0;
};

}  // namespace mrapp
