#include <algorithm>

#include "jobs.hpp"
#include "kmer_blocks.hpp"
#include "top.hpp"

namespace mrapp {
namespace {

unsigned k = 31;
std::uint64_t min_count = 1;
std::uint64_t top_kmers = 0;
std::uint64_t kmer_input_size = 0;

constexpr std::string_view letters = "ACGT";
constexpr std::uint8_t not_a_base = 4;
constexpr auto codes = [] {
  std::array<std::uint8_t, 256> table{};
  table.fill(not_a_base);
  for (std::uint8_t code = 0; code < 4; ++code) table[letters[code]] = table["acgt"[code]] = code;
  table['U'] = table['u'] = table['T'];  // RNA
  return table;
}();

template <class Kmer>
struct EmitKmers {
  KmerRuns<Kmer> runs{kmer_input_size};

  void setup(auto& out) { runs.setup(out); }
  void teardown(auto& out) { runs.emit_run(out); }

  void operator()(std::string_view bases, auto& out) {
    constexpr unsigned bits = 8 * sizeof(Kmer);
    const unsigned length = k;
    const unsigned unused_bits = bits - 2 * length;
    const Kmer used = ~Kmer{0} << unused_bits;
    Kmer forward = 0;
    Kmer reverse = 0;
    unsigned run = 0;
    for (const char base : bases) {
      const Kmer code = codes[static_cast<unsigned char>(base)];
      if (code == not_a_base) {
        run = 0;
        continue;
      }
      forward = forward << 2U | code;
      reverse = reverse >> 2U | (3 - code) << (bits - 2);
      if (++run >= length) runs.add(std::min(forward << unused_bits, reverse & used), out);
    }
  }
};

constexpr auto quartets = [] {
  std::array<std::array<char, 4>, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    for (std::size_t i = 0; i < 4; ++i) table[byte][i] = letters[byte >> (6 - 2 * i) & 3U];
  }
  return table;
}();

// With --top it keeps the largest, and otherwise writes all.
template <class Kmer, bool KeepsLargest>
struct CountKmers {
  Largest largest{top_kmers};
  KmerCounts<Kmer> counts;

  auto writing_to(auto& out) {
    return [&](Kmer kmer, std::uint64_t count) {
      if (count < min_count) return;
      std::array<char, 4 * sizeof kmer> text;
      for (std::size_t i = 0; i < sizeof kmer; ++i) {
        const auto byte = static_cast<std::uint8_t>(kmer >> 8 * (sizeof kmer - 1 - i));
        std::memcpy(&text[4 * i], &quartets[byte], 4);
      }
      if constexpr (KeepsLargest) {
        largest.offer_count({text.data(), k}, count);
      } else {
        out.emit(std::string_view(text.data(), k), count);
      }
    };
  }
  void operator()(const auto& key, auto& values, auto& out) {
    counts.add(kmer_in_key(key), values, writing_to(out));
  }
  void teardown(auto& out) {
    counts.finish(writing_to(out));
    if constexpr (KeepsLargest) largest.teardown(out);
  }
};

template <class Kmer>
mr::AnyJob count_kmers() {
  using Key = decltype(key_of_kmer(Kmer{}));
  auto job = mr::Job<Key, std::string_view>("kmers")
                 .map(mr::Bases(k - 1), EmitKmers<Kmer>{})
                 .partition([](const Key& key, std::size_t parts) {
                   return part_of_kmer(kmer_in_key(key), parts);
                 })
                 .resumes_also("St4pairImmE reduceN2mr5BasesE");
  if (top_kmers == 0) return job.reduce(CountKmers<Kmer, false>{});
  return merge_largest(job.reduce(CountKmers<Kmer, true>{}, TopFile{}), top_kmers);
}

mr::AnyJob choose_kmers(const mr::Options& /*options*/) {
  if (k < 1 || k > 64) throw std::invalid_argument("-k must be from 1 to 64");
  return k <= 32 ? count_kmers<std::uint64_t>() : count_kmers<__uint128_t>();
}

std::uint64_t size_of_sequences(const std::vector<mr::ListedFile>& files,
                                const mr::Options& /*options*/) {
  std::uint64_t size = 0;
  for (const mr::ListedFile& file : files) size += file.estimated_size;
  return size;
}

}  // namespace

mr::AnyJob kmers() {
  return mr::Job<>("kmers", "Count canonical k-mers in FASTA or FASTQ")
      .example("-k 21 --min-count 2 reads.fastq.gz -o kmers")
      .option("-k", k, "Their length, at most 64 (31)")
      .option("--min-count", min_count, "Leave out rarer ones (1)")
      .option("--top", top_kmers, top_help)
      .survey(kmer_input_size, size_of_sequences)
      .choose(choose_kmers);
}

}  // namespace mrapp
