// A k-mer is an unsigned number, with two bits for each base from the top. So numbers are in the
// order of the text.
#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace mrapp {

inline constexpr std::string_view base_letters = "ACGT";
inline constexpr unsigned not_a_base = 4;

inline unsigned code_of_base(char letter) {
  static constexpr auto codes = [] {
    std::array<std::uint8_t, 256> table{};
    table.fill(not_a_base);
    for (std::uint8_t code = 0; code < 4; ++code)
      table[base_letters[code]] = table["acgt"[code]] = code;
    table['U'] = table['u'] = table['T'];  // RNA
    return table;
  }();
  return codes[static_cast<unsigned char>(letter)];
}

inline std::uint64_t reverse_complement(std::uint64_t bases) {
  bases = __builtin_bswap64(~bases);
  bases = (bases >> 4U & 0x0f0f0f0f0f0f0f0f) | (bases & 0x0f0f0f0f0f0f0f0f) << 4U;
  return (bases >> 2U & 0x3333333333333333) | (bases & 0x3333333333333333) << 2U;
}

inline __uint128_t reverse_complement(__uint128_t bases) {
  return __uint128_t{reverse_complement(static_cast<std::uint64_t>(bases))} << 64U |
         reverse_complement(static_cast<std::uint64_t>(bases >> 64U));
}

// The last k bases that it was given, on both strands.
template <class Kmer>
class RollingKmer {
 public:
  explicit RollingKmer(unsigned k) : unused_bits_(bits - 2 * k), used_(~Kmer{0} << unused_bits_) {
    for (unsigned code = 0; code < 4; ++code) {
      as_last_[code] = Kmer{code} << unused_bits_;
      as_first_[code] = Kmer{3 - code} << (bits - 2);
    }
  }

  // Takes the first k of these.
  void start(Kmer bases) {
    forward_ = bases & used_;
    reverse_ = reverse_complement(bases) << unused_bits_;
  }
  void push(unsigned code) {
    forward_ = forward_ << 2U | as_last_[code];
    reverse_ = reverse_ >> 2U | as_first_[code];
  }
  // It is never all ones, since the other strand of that is all zeros.
  Kmer canonical() const { return std::min<Kmer>(forward_, reverse_ & used_); }

 private:
  static constexpr unsigned bits = 8 * sizeof(Kmer);

  unsigned unused_bits_;
  Kmer used_;
  std::array<Kmer, 4> as_last_{};
  std::array<Kmer, 4> as_first_{};
  Kmer forward_ = 0;
  Kmer reverse_ = 0;
};

// All its bases, also the unused ones.
template <class Kmer>
std::array<char, 4 * sizeof(Kmer)> letters_of(Kmer kmer) {
  static constexpr auto quartets = [] {
    std::array<std::array<char, 4>, 256> table{};
    for (std::size_t byte = 0; byte < table.size(); ++byte) {
      for (std::size_t i = 0; i < 4; ++i) table[byte][i] = base_letters[byte >> (6 - 2 * i) & 3U];
    }
    return table;
  }();
  std::array<char, 4 * sizeof kmer> text;
  for (std::size_t i = 0; i < sizeof kmer; ++i) {
    const auto byte = static_cast<std::uint8_t>(kmer >> 8 * (sizeof kmer - 1 - i));
    std::ranges::copy(quartets[byte], &text[4 * i]);
  }
  return text;
}

}  // namespace mrapp
