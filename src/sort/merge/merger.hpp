#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "base/budget.hpp"
#include "base/buffer.hpp"
#include "mr/detail/job_spec.hpp"
#include "sort/segment_reader.hpp"

namespace mr::detail {

// The memory of a merge, kept from one to the next.
struct MergeBuffers {
  Buffer blocks;
  Buffer key;
};

// What the descriptions of a segment take while it is merged.
inline constexpr std::size_t segment_overhead = 256;
// The least memory in which a segment can be merged.
std::size_t merge_cost(const Segment& segment);

// Merges segments by key; equal keys come in the order of their maps and runs.
//
// It is a loser tree with offset-value codes. Each key is known by the first column in which it
// differs from a smaller key, and what it has there, so most matches compare two integers however
// long the keys' common prefix. The segments store just the columns from there on.
class Merger final : public KeyGroups {
 public:
  // `skipped` holds, in order, the numbers of the keys to pass over; the first key is 1.
  Merger(std::span<const Segment> segments, const Budget& budget, MergeBuffers& buffers,
         Probe& probe, std::span<const std::uint64_t> skipped = {});

  bool next_key() override;
  bool next_value() override;

  // The columns that the current key has in common with the one before.
  std::uint32_t shared_columns() const { return shared_columns_; }
  // Of the current pair: its map, and in the low half its run.
  std::uint64_t order() const { return readers_[winner_.reader].order; }
  std::uint64_t keys() const { return keys_; }

 private:
  struct Player {
    std::uint64_t code;
    std::size_t reader;
  };

  std::uint64_t advance(SegmentReader& reader);
  Player play_all(std::size_t node);
  void play_tie(Player& winner, Player& loser) const;
  void take_value();

  Probe& probe_;
  std::span<const std::uint64_t> skipped_;
  FileCache files_{&probe_.reads};
  std::vector<SegmentReader> readers_;
  std::vector<Player> losers_;
  Player winner_{};
  char* key_ = nullptr;
  bool in_group_ = false;
  std::uint32_t shared_columns_ = 0;
  std::uint64_t keys_ = 0;
  std::exception_ptr failure_;  // user code may catch what next_value() throws
};

}  // namespace mr::detail
