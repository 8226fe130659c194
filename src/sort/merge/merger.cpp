#include "sort/merge/merger.hpp"

#include <algorithm>

namespace mr::detail {
namespace {

// A code, from the top: 29 bits that fall as the column rises, the column's 4 bytes, and how many
// of them the key has. Of two keys coded against the same smaller key, the lower code is lower.
constexpr std::uint64_t equal_code = 0;
constexpr std::uint64_t end_code = ~std::uint64_t{0};
constexpr std::uint64_t last_column = (std::uint64_t{1} << 29U) - 2;

std::uint64_t make_code(std::uint64_t column, const char* bytes, std::size_t left) {
  const std::uint64_t size = std::min(left, column_size);
  const std::uint64_t value = swap_bytes(load<std::uint32_t>(bytes)) & ~(0xffffffffULL >> 8 * size);
  return (last_column - column) << 35U | value << 3U | size;
}

std::uint32_t column_of(std::uint64_t code) {
  return static_cast<std::uint32_t>(last_column - (code >> 35U));
}

void make_room(Buffer& buffer, std::size_t size) {
  if (buffer.data() != nullptr && buffer.size() >= size) return;
  buffer = {};
  buffer = Buffer(size);
}

}  // namespace

std::size_t merge_cost(const Segment& segment) {
  return segment_overhead + (segment.is_in_memory() ? 0 : segment.largest_block);
}

Merger::Merger(std::span<const Segment> segments, const Budget& budget, MergeBuffers& buffers,
               Probe& probe, std::span<const std::uint64_t> skipped)
    : probe_(probe), skipped_(skipped), losers_(segments.size()) {
  std::size_t least = 0;
  std::size_t longest_key = 0;
  for (const Segment& segment : segments) {
    least += merge_cost(segment);
    longest_key = std::max(longest_key, segment.size);
  }
  // Reads of a few blocks are as fast as larger ones, and leave the cache to the other segments.
  const std::size_t spare = budget.merge() - std::min(least, budget.merge());
  const std::size_t extra = std::min(spare / (segments.size() + 1), budget.transfer() / 4);
  make_room(buffers.blocks, least + extra * segments.size());
  make_room(buffers.key, std::min(longest_key, GiB));
  key_ = buffers.key.data();

  readers_.reserve(segments.size());
  char* next = buffers.blocks.data();
  for (const Segment& segment : segments) {
    const std::size_t size =
        segment.is_in_memory() ? 0 : std::min(segment.size, segment.largest_block + extra);
    readers_.emplace_back(segment, std::span(next, size), files_);
    next += size;
  }
  winner_ = segments.empty() ? Player{end_code, 0} : play_all(1);
  probe.look_at(&current_);
}

inline std::uint64_t Merger::advance(SegmentReader& reader) {
  if (!reader.next()) return end_code;
  if (reader.shared == same_key) return equal_code;
  return make_code(reader.shared, reader.suffix, reader.suffix_size);
}

Merger::Player Merger::play_all(std::size_t node) {
  if (node >= readers_.size()) {
    probe_.beat();
    return {advance(readers_[node - readers_.size()]), node - readers_.size()};
  }
  Player winner = play_all(2 * node);
  Player loser = play_all(2 * node + 1);
  if (winner.code == loser.code) {
    play_tie(winner, loser);
  } else if (winner.code > loser.code) {
    std::swap(winner, loser);
  }
  losers_[node] = loser;
  return winner;
}

// The two have one code. Puts the lower key first, and codes the other against it.
void Merger::play_tie(Player& winner, Player& loser) const {
  if (readers_[winner.reader].order > readers_[loser.reader].order)
    std::swap(winner.reader, loser.reader);
  if (winner.code == equal_code || winner.code == end_code) return;
  loser.code = equal_code;
  if ((winner.code & 7U) < column_size) return;

  const std::uint32_t column = column_of(winner.code) + 1;
  const auto rest_of = [&](const Player& player) {
    const SegmentReader& reader = readers_[player.reader];
    const std::size_t known = (column - reader.shared) * column_size;
    return std::string_view(reader.suffix + known, reader.suffix_size - known);
  };
  std::string_view low = rest_of(winner);
  std::string_view high = rest_of(loser);
  const std::size_t common =
      common_prefix(low.data(), high.data(), std::min(low.size(), high.size()));
  if (common == low.size() && common == high.size()) return;
  if (common == high.size() ||
      (common < low.size() &&
       static_cast<std::uint8_t>(low[common]) > static_cast<std::uint8_t>(high[common]))) {
    std::swap(winner.reader, loser.reader);
    high = low;
  }
  high.remove_prefix(common / column_size * column_size);
  loser.code = make_code(column + common / column_size, high.data(), high.size());
}

inline void Merger::take_value() {
  const SegmentReader& reader = readers_[winner_.reader];
  current_.value_data = reader.value;
  current_.value_size = reader.value_size;
}

bool Merger::next_value() {
  if (!in_group_) return false;
  Player player = winner_;
  const std::uint64_t order_before = order();
  try {
    player.code = advance(readers_[player.reader]);
  } catch (...) {
    failure_ = std::current_exception();
    in_group_ = false;
    throw;
  }
  // With the same key from the same run, the same segment wins again.
  if (player.code != equal_code || order() != order_before) {
    Player* const losers = losers_.data();
    for (std::size_t node = (player.reader + readers_.size()) / 2; node > 0; node /= 2) {
      Player other = losers[node];
      if (other.code == player.code) [[unlikely]] {
        Player tied = player;
        play_tie(tied, losers[node]);
        player = tied;
        continue;
      }
      // A swap by masks: which one wins is a coin toss to the branch predictor.
      const std::uint64_t lost = other.code < player.code ? ~std::uint64_t{0} : 0;
      const std::uint64_t codes = (other.code ^ player.code) & lost;
      const std::uint64_t readers = (other.reader ^ player.reader) & lost;
      losers[node] = {other.code ^ codes, other.reader ^ readers};
      player = {player.code ^ codes, player.reader ^ readers};
    }
  }
  winner_ = player;
  in_group_ = player.code == equal_code;
  if (!in_group_) return false;
  take_value();
  probe_.beat();
  return true;
}

bool Merger::next_key() {
  while (true) {
    while (in_group_) next_value();
    if (failure_) std::rethrow_exception(failure_);
    if (winner_.code == end_code) return false;

    const SegmentReader& reader = readers_[winner_.reader];
    const std::size_t kept = reader.shared * column_size;
    copy_with_slack(key_ + kept, reader.suffix, reader.suffix_size);
    current_.key_data = key_;
    current_.key_size = static_cast<std::uint32_t>(kept) + reader.suffix_size;
    shared_columns_ = column_of(winner_.code);
    take_value();
    in_group_ = true;
    probe_.reach(++keys_);
    if (skipped_.empty() || skipped_.front() != keys_) return true;
    skipped_ = skipped_.subspan(1);
  }
}

}  // namespace mr::detail
