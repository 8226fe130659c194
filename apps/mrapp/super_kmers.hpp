// A k-mer's minimizer is the least hash of its shorter substrings, and is the same on both strands.
// A super-k-mer is a run of k-mers that share one, and takes about a byte for each of them.
//
// It is stored as a byte, and then its bases, four to a byte from the top. The first byte has the
// number of k-mers less one, and in its low two bits the number of bases to pass over.
#pragma once

#include <cstring>
#include <vector>

#include "kmer.hpp"

namespace mrapp {

inline constexpr std::size_t most_in_super_kmer = 64;

class SuperKmerCutter {
 public:
  explicit SuperKmerCutter(unsigned k) : k_(k), m_(std::min(k / 2 + 1, 13U)) {}

  // Calls room(minimizer, size) for each, and writes it where that points, with up to 34 bytes.
  // Letters that are no bases are part of none.
  void cut(std::string_view letters, const auto& room) {
    while (letters.size() >= k_) {
      const std::size_t bases = read_bases(letters.substr(0, window));
      if (bases >= k_) cut_bases(bases - k_ + 1, room);
      letters.remove_prefix(bases == window ? window - k_ + 1
                                            : std::min(bases + 1, letters.size()));
    }
  }

 private:
  static constexpr std::size_t window = 2048;
  static constexpr std::size_t most_packed = 33;  // 64 k-mers of 64 bases, after three others

  // Packs and hashes the letters up to the first that is no base, and returns their number.
  std::size_t read_bases(std::string_view letters) {
    // Not a RollingKmer, since here the same shifts also pack the bases.
    const unsigned unused_bits = 32 - 2 * m_;
    std::uint32_t forward = 0;
    std::uint32_t reverse = 0;
    std::size_t count = 0;
    for (; count < letters.size(); ++count) {
      const unsigned code = code_of_base(letters[count]);
      if (code == not_a_base) break;
      forward = forward * 4 + code;
      reverse = reverse >> 2U | ~code << 30U;
      packed_[count / 4] = static_cast<std::uint8_t>(forward);
      hashes_[count] = static_cast<std::int32_t>(forward);
      reverses_[count] = reverse;
    }
    packed_[count / 4] = static_cast<std::uint8_t>(forward << 2 * (4 - count % 4));
    // The salt keeps a run of A, which is common, from being the least.
    for (std::size_t at = 0; at < count; ++at) {
      const std::uint32_t one = static_cast<std::uint32_t>(hashes_[at]) & UINT32_MAX >> unused_bits;
      const std::uint32_t least = std::min(one, reverses_[at] >> unused_bits);
      hashes_[at] = static_cast<std::int32_t>((least ^ 0x5bd1e995U) * 0x9e3779b1U);
    }
    return count;
  }

  void cut_bases(std::size_t kmers, const auto& room) {
    // Each pass doubles the span of the minimums, in a loop that the compiler turns into vectors.
    std::int32_t* const least = &hashes_[m_ - 1];
    const std::size_t wanted = k_ - m_ + 1;
    for (std::size_t span = 1, step = 0; span < wanted; span += step) {
      step = std::min(span, wanted - span);
      const std::size_t count = kmers + wanted - span - step;
      for (std::size_t at = 0; at < count; ++at) least[at] = std::min(least[at], least[at + step]);
    }
    std::size_t runs = 0;
    for (std::size_t at = 1; at < kmers; ++at) {
      ends_[runs] = static_cast<std::uint16_t>(at);
      runs += least[at] != least[at - 1] ? 1 : 0;
    }
    ends_[runs] = static_cast<std::uint16_t>(kmers);
    for (std::size_t run = 0, first = 0; first < kmers;) {
      const std::size_t count = std::min(ends_[run] - first, most_in_super_kmer);
      char* const to =
          room(static_cast<std::uint32_t>(least[first]), 1 + (first % 4 + count + k_ + 2) / 4);
      *to = static_cast<char>((count - 1) << 2U | first % 4);
      std::memcpy(to + 1, &packed_[first / 4], most_packed);
      first += count;
      run += first == ends_[run] ? 1 : 0;
    }
  }

  unsigned k_;
  unsigned m_;
  std::array<std::uint8_t, window / 4 + most_packed> packed_{};
  std::array<std::int32_t, window> hashes_{};  // of the m bases that end at each place
  std::array<std::uint32_t, window> reverses_{};
  std::array<std::uint16_t, window> ends_{};
};

// Calls room(count) for each super-k-mer of `block`, and writes its k-mers where that points. The
// block is followed by 16 bytes that may be read.
template <class Kmer>
void expand_super_kmers(std::string_view block, unsigned k, const auto& room) {
  RollingKmer<Kmer> kmer(k);
  const auto* next = reinterpret_cast<const std::uint8_t*>(block.data());
  for (const auto* const end = next + block.size(); next < end;) {
    const std::size_t count = (*next >> 2U) + 1;
    const unsigned passed = *next++ & 3U;
    Kmer first = 0;
    for (std::size_t at = 0; at < sizeof first; at += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, next + at, sizeof word);
      first = first << 32U << 32U | be64toh(word);
    }
    kmer.start(first << 2 * passed | static_cast<unsigned>(next[sizeof first] >> (8 - 2 * passed)));
    Kmer* to = room(count);
    *to = kmer.canonical();
    const std::size_t bases = passed + k + count - 1;
    for (std::size_t at = passed + k; at < bases; ++at) {
      kmer.push(next[at / 4] >> (6 - at % 4 * 2) & 3U);
      *++to = kmer.canonical();
    }
    next += (bases + 3) / 4;
  }
}

}  // namespace mrapp
