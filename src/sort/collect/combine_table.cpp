#include "sort/collect/combine_table.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/host/machine.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t first_slots = 4096;
// Beyond this a lookup misses the CPU's caches more than a larger table saves.
constexpr std::size_t most_slots = std::size_t{1} << 21U;

// Keys are taken 32 bytes at a time with the excess masked off, so that no branch depends on the
// length of a word.
constexpr std::size_t stride = 32;
using Lanes = std::uint64_t __attribute__((vector_size(stride)));

constexpr auto length_masks = [] {
  std::array<char, 2 * stride> masks{};
  std::fill_n(masks.begin(), stride, '\xff');
  return masks;
}();

[[gnu::always_inline]] inline void load_masked(Lanes& lanes, const char* bytes, std::size_t size) {
  Lanes mask;
  std::memcpy(&mask, length_masks.data() + stride - size, stride);
  std::memcpy(&lanes, bytes, stride);
  lanes &= mask;
}

[[gnu::always_inline]] inline std::uint64_t fold(std::uint64_t left, std::uint64_t right) {
  const __uint128_t product = __uint128_t{left} * right;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

[[gnu::always_inline]] inline std::uint32_t hash_key(const char* key, std::size_t size,
                                                     const std::array<std::uint64_t, 4>& seeds) {
  std::uint64_t hash = size;
  const auto mix = [&](std::size_t bytes) {
    const auto word = [&](std::size_t i) {
      const char* mask = length_masks.data() + stride - bytes;
      return (load<std::uint64_t>(key + 8 * i) & load<std::uint64_t>(mask + 8 * i)) ^ seeds[i];
    };
    hash = fold(word(0), word(1) + hash) + fold(word(2), word(3));
  };
  for (; size > stride; size -= stride, key += stride) mix(stride);
  mix(size);
  return static_cast<std::uint32_t>(hash * 0x9e3779b97f4a7c15U >> 32U) | 1U;
}

[[gnu::always_inline]] inline bool same_bytes(const char* left, const char* right,
                                              std::size_t size) {
  if (size > stride) return std::memcmp(left, right, size) == 0;
  Lanes first;
  Lanes second;
  load_masked(first, left, size);
  load_masked(second, right, size);
  first ^= second;
  return (first[0] | first[1] | first[2] | first[3]) == 0;
}

std::uint32_t hash_in(std::uint64_t slot) { return static_cast<std::uint32_t>(slot >> 32U); }

}  // namespace

CombineTable::CombineTable(std::size_t max_bytes)
    : max_slots_(std::clamp(std::bit_floor(max_bytes / 12), first_slots, most_slots)),
      slots_(max_slots_ * sizeof(std::uint64_t)),
      slot_count_(first_slots) {
  // No input can be made to collide, and no result depends on the hash.
  for (auto& seed : seeds_) seed = random_number();
}

std::span<const Combiner::Update> CombineTable::insert(std::span<const Pair> batch, Arena& arena) {
  if ((count_ + batch.size()) * 4 > slot_count_ && slot_count_ < max_slots_) grow();
  auto* const slots = slots_.as<std::uint64_t>();
  const std::size_t slot_count = slot_count_;
  const auto home = [slot_count](std::uint64_t hash) { return hash * slot_count >> 32U; };
  const auto seeds = seeds_;

  // Three passes, so that the cache misses of a whole batch overlap.
  std::array<std::uint32_t, PairSink::batch_size> hashes;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    hashes[i] = hash_key(batch[i].key_data, batch[i].key_size, seeds);
    __builtin_prefetch(slots + home(hashes[i]));
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const auto offset = static_cast<std::uint32_t>(slots[home(hashes[i])]);
    arena.prefetch(offset);
    arena.prefetch(offset + 8 + stride - 1);
  }
  Combiner::Update* update = updates_.data();
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Pair& pair = batch[i];
    for (std::size_t at = home(hashes[i]);; at = (at + 1) & (slot_count - 1)) {
      if (hash_in(slots[at]) == hashes[i]) {
        const Pair held = arena.at(static_cast<std::uint32_t>(slots[at]));
        if (held.key_size == pair.key_size &&
            same_bytes(held.key_data, pair.key_data, pair.key_size)) {
          *update++ = {const_cast<char*>(held.value_data), &pair};
          break;
        }
      } else if (slots[at] == 0) {
        slots[at] = std::uint64_t{hashes[i]} << 32U | arena.add(pair);
        break;
      }
    }
  }
  const std::span<const Combiner::Update> updates(updates_.data(), update);
  count_ += batch.size() - updates.size();
  return updates;
}

void CombineTable::grow() {
  auto* const slots = slots_.as<std::uint64_t>();
  std::vector<std::uint64_t> used;
  used.reserve(count_);
  std::copy_if(slots, slots + slot_count_, std::back_inserter(used), [](auto s) { return s != 0; });
  std::fill_n(slots, slot_count_, 0);
  slot_count_ *= 2;
  for (const std::uint64_t slot : used) {
    std::size_t at = hash_in(slot) * slot_count_ >> 32U;
    while (slots[at] != 0) at = (at + 1) & (slot_count_ - 1);
    slots[at] = slot;
  }
}

void CombineTable::clear() {
  if (count_ == 0) return;
  std::fill_n(slots_.as<std::uint64_t>(), slot_count_, 0);
  // The next run is likely to be like this one.
  slot_count_ = std::clamp(std::bit_ceil(count_ * 4), first_slots, max_slots_);
  count_ = 0;
}

}  // namespace mr::detail
