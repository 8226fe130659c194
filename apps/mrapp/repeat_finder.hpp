#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "run_file.hpp"

namespace mrapp {

using Hash = std::array<std::uint64_t, 2>;

inline std::uint64_t difference(const Hash& one, const Hash& other) {
  return (one[0] ^ other[0]) | (one[1] ^ other[1]);
}

// Tells which entries have the hash() of an earlier one. No hash may be zero.
//
// Once its table fills `memory`, entries with new hashes wait on scratch for another pass.
template <class Entry>
class RepeatFinder {
 public:
  RepeatFinder(mr::Task& task, std::size_t memory)
      : task_(task), most_places_(std::bit_floor(memory / sizeof(Hash))) {}

  // Calls repeat(entry) now or in finish(), if it is one.
  [[gnu::always_inline]] void add(const Entry& entry, const auto& repeat) {
    const Hash hash = entry.hash();
    Hash& place = place_of(hash);
    if (!is_free(place)) return repeat(entry);
    if (waiting_) [[unlikely]] {
      return waiting_->write({&entry, 1});
    }
    place = hash;
    if (++size_ > places_.size() / 3) make_room();
  }

  // Afterwards it has forgotten every hash.
  void finish(const auto& repeat) {
    for (forget(); waiting_; forget()) {
      const auto file = std::exchange(waiting_, nullptr);
      auto run = file->end_run();
      for (std::vector<Entry> entries; file->read(run, 16 << 10, entries); task_.keep_alive()) {
        for (const Entry& entry : entries) add(entry, repeat);
      }
    }
  }

 private:
  static bool is_free(const Hash& place) { return difference(place, {}) == 0; }

  [[gnu::always_inline]] Hash& place_of(const Hash& hash) {
    for (std::size_t at = hash[1];; ++at) {
      Hash& place = places_[at & (places_.size() - 1)];
      if (difference(place, hash) == 0 || is_free(place)) return place;
    }
  }

  [[gnu::noinline]] void make_room() {
    if (places_.size() >= most_places_) {
      // One pass reads a file while it writes the other.
      waiting_ = std::make_unique<RunFile<Entry>>(task_.work_directory() + "/hashes-" +
                                                  std::to_string(++passes_ % 2));
      return;
    }
    for (const Hash& hash : std::exchange(places_, std::vector<Hash>(2 * places_.size()))) {
      if (!is_free(hash)) place_of(hash) = hash;
    }
  }

  void forget() {
    std::ranges::fill(places_, Hash{});
    size_ = 0;
  }

  mr::Task& task_;
  const std::size_t most_places_;
  std::vector<Hash> places_ = std::vector<Hash>(16);
  std::size_t size_ = 0;
  std::unique_ptr<RunFile<Entry>> waiting_;
  std::size_t passes_ = 0;
};

}  // namespace mrapp
