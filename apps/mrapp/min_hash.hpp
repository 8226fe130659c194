// MinHash over word 5-grams. The share of places at which two signatures agree estimates the
// Jaccard similarity of the two sets of 5-grams.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace mrapp {

inline constexpr std::size_t min_hashes = 128;
using Minima = std::array<std::uint32_t, min_hashes>;
// One byte of each is enough to compare them.
using Signature = std::array<char, min_hashes>;

class MinHasher {
 public:
  const Minima& minima_of(std::string_view text);

 private:
  void end_word(std::uint64_t hash);
  void fold_shingles();

  std::uint64_t words_ = 0;
  std::array<std::uint64_t, 4> earlier_{};  // the hashes of the last words, the newest first
  std::array<std::uint32_t, 512> shingles_{};
  std::size_t pending_ = 0;
  Minima minima_{};
};

Signature signature_of(const Minima& minima);

// What follows from a threshold.
class Similarity {
 public:
  // Throws std::invalid_argument.
  explicit Similarity(double threshold);

  // Two documents are compared if all the minima of some band are the same.
  std::size_t bands() const { return min_hashes / rows_; }
  std::uint64_t hash_of_band(const Minima& minima, std::size_t band) const;

  bool reaches_threshold(const Signature& one, const Signature& other) const {
    unsigned char same = 0;
    for (std::size_t i = 0; i < min_hashes; ++i)
      same = static_cast<unsigned char>(same + (one[i] == other[i] ? 1 : 0));
    return same >= least_same_;
  }

 private:
  std::size_t rows_ = min_hashes;
  unsigned least_same_;
};

}  // namespace mrapp
