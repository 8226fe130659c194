#include "min_hash.hpp"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace mrapp {
namespace {

constexpr std::uint64_t golden = 0x9e3779b97f4a7c15U;

constexpr std::uint64_t mix_bits(std::uint64_t number) {
  const __uint128_t product = __uint128_t{number} * golden;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

// Hash i of a shingle x is factor[i] * x + offset[i]. The shingles are random already.
struct Permutations {
  Minima factors{};
  Minima offsets{};
};
constexpr Permutations permutations = [] {
  Permutations all;
  for (std::size_t i = 0; i < min_hashes; ++i) {
    const std::uint64_t random = mix_bits(mix_bits(golden * (i + 1)));
    all.factors[i] = static_cast<std::uint32_t>(random) | 1U;
    all.offsets[i] = static_cast<std::uint32_t>(random >> 32U);
  }
  return all;
}();

// A quarter of the hashes at a time, so that their minima stay in vector registers.
[[gnu::always_inline]] inline void lower_minima_in(Minima& minima, const std::uint32_t* shingles,
                                                   std::size_t count) {
  using Lanes = std::uint32_t __attribute__((vector_size(32), aligned(4), may_alias));
  constexpr std::size_t held = 4;
  for (std::size_t first = 0; first < min_hashes; first += 8 * held) {
    const auto* const factors = reinterpret_cast<const Lanes*>(&permutations.factors[first]);
    const auto* const offsets = reinterpret_cast<const Lanes*>(&permutations.offsets[first]);
    auto* const stored = reinterpret_cast<Lanes*>(&minima[first]);
    Lanes least[held] = {stored[0], stored[1], stored[2], stored[3]};
    for (std::size_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (std::size_t lane = 0; lane < held; ++lane) {
        const Lanes hashes = factors[lane] * shingles[i] + offsets[lane];
        least[lane] = hashes < least[lane] ? hashes : least[lane];
      }
    }
    for (std::size_t lane = 0; lane < held; ++lane) stored[lane] = least[lane];
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void lower_minima_with_avx2(Minima& minima, const std::uint32_t* shingles,
                                                    std::size_t count) {
  lower_minima_in(minima, shingles, count);
}
#endif

void lower_minima(Minima& minima, const std::uint32_t* shingles, std::size_t count) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return lower_minima_with_avx2(minima, shingles, count);
#endif
  lower_minima_in(minima, shingles, count);
}

// Letters and digits in lower case, and 0 for all other ASCII.
constexpr auto word_letters = [] {
  std::array<unsigned char, 128> table{};
  for (unsigned char letter = '0'; letter <= '9'; ++letter) table[letter] = letter;
  for (unsigned char letter = 'a'; letter <= 'z'; ++letter)
    table[letter] = table[letter - 32] = letter;
  return table;
}();

enum class Character : std::uint8_t { in_word, between_words, whole_word };

Character kind_of(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  if (within(0x80, 0xbf) || within(0x2000, 0x206f) || within(0x3000, 0x303f) ||
      within(0xff00, 0xff0f) || within(0xff1a, 0xff20) || code == 0xfeff)
    return Character::between_words;
  // Scripts with no spaces: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
  const bool stands_alone = within(0xe00, 0x109f) || within(0x1780, 0x17ff) ||
                            within(0x2e80, 0x9fff) || within(0xf900, 0xfaff) ||
                            within(0xff66, 0xff9f) || within(0x20000, 0x3ffff);
  return stands_alone ? Character::whole_word : Character::in_word;
}

// A byte that starts no UTF-8 counts as a letter.
char32_t take_character(const unsigned char*& at, const unsigned char* end) {
  const int size = std::countl_one(*at);
  const bool is_whole =
      size >= 2 && size <= 4 && end - at >= size &&
      std::all_of(at + 1, at + size, [](unsigned char byte) { return byte >> 6U == 2; });
  if (!is_whole) return 0xdc00U + *at++;
  char32_t code = *at++ & (0x7fU >> size);
  for (int i = 1; i < size; ++i) code = code << 6U | (*at++ & 0x3fU);
  // The capitals of Latin-1, Greek and Cyrillic.
  const bool is_capital = (code >= 0xc0 && code <= 0xde && code != 0xd7) ||
                          (code >= 0x391 && code <= 0x3a9) || (code >= 0x410 && code <= 0x42f);
  return is_capital ? code + 32 : code;
}

}  // namespace

void MinHasher::fold_shingles() {
  lower_minima(minima_, shingles_.data(), std::exchange(pending_, 0));
}

[[gnu::always_inline]] inline void MinHasher::end_word(std::uint64_t hash) {
  const auto [first, second, third, fourth] = earlier_;
  hash = mix_bits(hash);
  shingles_[pending_] =
      static_cast<std::uint32_t>(mix_bits(hash ^ std::rotl(first, 11) ^ std::rotl(second, 23) ^
                                          std::rotl(third, 37) ^ std::rotl(fourth, 53)));
  earlier_ = {hash, first, second, third};
  if (++words_ > earlier_.size() && ++pending_ == shingles_.size()) fold_shingles();
}

const Minima& MinHasher::minima_of(std::string_view text) {
  minima_.fill(UINT32_MAX);
  words_ = 0;
  const auto* at = reinterpret_cast<const unsigned char*>(text.data());
  const auto* const end = at + text.size();
  constexpr std::uint64_t prime = 0x100000001b3U;
  for (std::uint64_t hash = 0; at < end || hash != 0;) {
    for (; at < end && *at < 0x80 && word_letters[*at] != 0; ++at)
      hash = (hash + word_letters[*at]) * prime;
    const bool is_ascii = at == end || *at < 0x80;
    const char32_t code = is_ascii ? 0 : take_character(at, end);
    const Character kind = is_ascii ? Character::between_words : kind_of(code);
    if (kind == Character::in_word) {
      hash = (hash + code) * prime;
      continue;
    }
    if (hash != 0) end_word(std::exchange(hash, 0));
    if (kind == Character::whole_word) end_word(code);
    while (at < end && *at < 0x80 && word_letters[*at] == 0) ++at;
  }
  if (words_ > earlier_.size()) {
    fold_shingles();
    return minima_;
  }
  // A text with no 5-gram is like only the very same text: "C++" is not "C#".
  const XXH128_hash_t whole = XXH3_128bits(text.data(), text.size());
  for (std::size_t i = 0; i < min_hashes; ++i)
    minima_[i] = static_cast<std::uint32_t>(mix_bits(whole.low64 + mix_bits(whole.high64 + i)));
  return minima_;
}

Signature signature_of(const Minima& minima) {
  Signature signature{};
  for (std::size_t i = 0; i < min_hashes; ++i)
    signature[i] = static_cast<char>(minima[i] * 0x9e3779b1U >> 24U);
  return signature;
}

Similarity::Similarity(double threshold) {
  if (!(threshold >= 0.3 && threshold <= 1))
    throw std::invalid_argument("--threshold must be from 0.3 to 1");
  // Two bytes are the same by chance one time in 256.
  least_same_ =
      static_cast<unsigned>(std::ceil(min_hashes * (threshold + (1 - threshold) / 256) - 0.5));
  // The longest bands with which nine in ten pairs at the threshold are compared.
  const auto found = [&] {
    return 1 - std::pow(1 - std::pow(threshold, static_cast<double>(rows_)),
                        static_cast<double>(bands()));
  };
  while (found() < 0.9) rows_ /= 2;
}

std::uint64_t Similarity::hash_of_band(const Minima& minima, std::size_t band) const {
  return XXH3_64bits_withSeed(&minima[band * rows_], rows_ * sizeof minima[0], band);
}

}  // namespace mrapp
