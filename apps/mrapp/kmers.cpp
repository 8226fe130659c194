#include <algorithm>

#include "jobs.hpp"
#include "top.hpp"

namespace mrapp {
namespace {

unsigned k = 31;
std::uint64_t min_count = 1;
std::uint64_t top_kmers = 0;

constexpr std::string_view letters = "ACGT";
constexpr std::uint8_t not_a_base = 4;
constexpr auto codes = [] {
  std::array<std::uint8_t, 256> table{};
  table.fill(not_a_base);
  for (std::uint8_t code = 0; code < 4; ++code) table[letters[code]] = table["acgt"[code]] = code;
  table['U'] = table['u'] = table['T'];  // RNA
  return table;
}();

// Two bits a base, from the top, so that numbers are in the order of the text.
void emit_kmers(std::string_view bases, auto& out) {
  const unsigned unused_bits = 64 - 2 * k;
  const std::uint64_t used = UINT64_MAX << unused_bits;
  std::uint64_t forward = 0;
  std::uint64_t reverse = 0;
  unsigned run = 0;
  for (const char base : bases) {
    const std::uint64_t code = codes[static_cast<unsigned char>(base)];
    if (code == not_a_base) {
      run = 0;
      continue;
    }
    forward = forward << 2U | code << unused_bits;
    reverse = (reverse >> 2U | (3 - code) << 62U) & used;
    if (++run >= k) out.emit(std::min(forward, reverse), 1);
  }
}

// Calls take(text, count), unless it is too rare.
void count_kmer(std::uint64_t kmer, auto& counts, const auto& take) {
  const std::uint64_t count = mr::sum(counts);
  if (count < min_count) return;
  static constexpr auto quartets = [] {
    std::array<std::array<char, 4>, 256> table{};
    for (std::size_t byte = 0; byte < table.size(); ++byte) {
      for (std::size_t i = 0; i < 4; ++i) table[byte][i] = letters[byte >> (6 - 2 * i) & 3U];
    }
    return table;
  }();
  std::array<char, 32> text{};
  for (std::size_t i = 0; i < 8; ++i)
    std::memcpy(&text[4 * i], &quartets[kmer >> (56 - 8 * i) & 255U], 4);
  take(std::string_view(text.data(), k), count);
}

struct KeepCommonestKmers : Largest {
  void operator()(std::uint64_t kmer, auto& counts, auto& /*out*/) {
    count_kmer(kmer, counts,
               [&](std::string_view text, std::uint64_t count) { offer_count(text, count); });
  }
};

mr::AnyJob choose_kmers(const mr::Options& /*options*/) {
  if (k < 1 || k > 32) throw std::invalid_argument("-k must be from 1 to 32");
  auto job =
      mr::Job<std::uint64_t, std::uint64_t>("kmers")
          .map(mr::Bases(k - 1), [](std::string_view bases, auto& out) { emit_kmers(bases, out); })
          .combine(std::plus{});
  if (top_kmers != 0)
    return merge_largest(job.reduce(KeepCommonestKmers{Largest(top_kmers)}, TopFile{}), top_kmers);
  return job.reduce([](std::uint64_t kmer, auto& counts, auto& out) {
    count_kmer(kmer, counts,
               [&](std::string_view text, std::uint64_t count) { out.emit(text, count); });
  });
}

}  // namespace

mr::AnyJob kmers() {
  return mr::Job<>("kmers", "Count canonical k-mers in FASTA or FASTQ")
      .example("-k 21 --min-count 2 reads.fastq.gz -o kmers")
      .option("-k", k, "Their length, at most 32 (31)")
      .option("--min-count", min_count, "Leave out rarer ones (1)")
      .option("--top", top_kmers, top_help)
      .choose(choose_kmers);
}

}  // namespace mrapp
