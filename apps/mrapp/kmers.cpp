#include "jobs.hpp"
#include "kmer_counter.hpp"
#include "super_kmers.hpp"
#include "top.hpp"

namespace mrapp {
namespace {

unsigned k = 31;
std::uint64_t min_count = 1;
std::uint64_t top_kmers = 0;

// Up to this length there are so few k-mers that the combiner leaves less than super-k-mers would.
constexpr unsigned longest_combined = 10;

// With --top it keeps the largest, and otherwise writes all.
template <bool KeepsLargest>
struct KmerOutput {
  Largest largest{top_kmers};

  void write(auto kmer, std::uint64_t count, auto& out) {
    if (count < min_count) return;
    const auto letters = letters_of(kmer);
    if constexpr (KeepsLargest) {
      largest.offer_count({letters.data(), k}, count);
    } else {
      out.emit(std::string_view(letters.data(), k), count);
    }
  }
  void teardown(auto& out) {
    if constexpr (KeepsLargest) largest.teardown(out);
  }
};

void emit_each_kmer(std::string_view bases, mr::MapOutput<std::uint64_t, std::uint64_t>& out) {
  RollingKmer<std::uint64_t> kmer(k);
  unsigned run = 0;
  for (const char base : bases) {
    const unsigned code = code_of_base(base);
    run = code == not_a_base ? 0 : run + 1;
    kmer.push(code % 4);
    if (run >= k) out.emit(kmer.canonical(), 1);
  }
}

template <bool KeepsLargest>
struct SumCounts : KmerOutput<KeepsLargest> {
  void operator()(std::uint64_t kmer, auto& counts, auto& out) {
    this->write(kmer, mr::sum(counts), out);
  }
};

mr::AnyJob count_singly() {
  auto job = mr::Job<std::uint64_t, std::uint64_t>("kmers")
                 .map(mr::Bases(k - 1), &emit_each_kmer)
                 .combine(std::plus{});
  if (top_kmers == 0) return job.reduce(SumCounts<false>{});
  return merge_largest(job.reduce(SumCounts<true>{}, TopFile{}), top_kmers);
}

struct EmitSuperKmers {
  SuperKmerCutter cutter{k};
  mr::Bins bins;

  void setup(auto& out) { bins.open(out); }
  void teardown(auto& out) { bins.flush(out); }
  void operator()(std::string_view bases, auto& out) {
    cutter.cut(bases, [&](std::uint64_t minimizer, std::size_t size) {
      // The least of many hashes is small, so it is mixed again.
      return bins.add(bins.bin_of(minimizer * 0x9e3779b97f4a7c15), size, out);
    });
  }
};

template <class Kmer, bool KeepsLargest>
struct CountSuperKmers {
  KmerOutput<KeepsLargest> output;
  std::shared_ptr<KmerCounter<Kmer>> counter;
  std::string padded;

  void setup(mr::Task& out) { counter = std::make_shared<KmerCounter<Kmer>>(out); }
  void operator()(std::uint64_t /*bin*/, auto& blocks, auto& /*out*/) {
    for (const std::string_view block : blocks) {
      padded.assign(block).append(16, '\0');
      expand_super_kmers<Kmer>({padded.data(), block.size()}, k,
                               [&](std::size_t count) { return counter->room(count); });
    }
  }
  void teardown(auto& out) {
    counter->finish([&](Kmer kmer, std::uint64_t count) { output.write(kmer, count, out); });
    output.teardown(out);
  }
};

template <class Kmer>
mr::AnyJob count_by_minimizer() {
  auto job = mr::Job<std::uint64_t, std::string_view>("kmers")
                 .map(mr::Bases(k - 1), EmitSuperKmers{})
                 .input_per_part(16 << 20);
  if (top_kmers != 0)
    return merge_largest(job.reduce(CountSuperKmers<Kmer, true>{}, TopFile{}), top_kmers);
  return job.reduce(CountSuperKmers<Kmer, false>{}).resumes_as(count_singly());
}

mr::AnyJob choose_kmers(const mr::Options& /*options*/) {
  if (k < 1 || k > 64) throw std::invalid_argument("-k must be from 1 to 64");
  return k <= longest_combined ? count_singly()
         : k <= 32             ? count_by_minimizer<std::uint64_t>()
                               : count_by_minimizer<__uint128_t>();
}

}  // namespace

mr::AnyJob kmers() {
  return mr::Job<>("kmers", "Count canonical k-mers in FASTA or FASTQ")
      .example("-k 21 --min-count 2 reads.fastq.gz -o kmers")
      .option("-k", k, "Their length, at most 64 (31)")
      .option("--min-count", min_count, "Leave out rarer ones (1)")
      .option("--top", top_kmers, top_help)
      .choose(choose_kmers);
}

}  // namespace mrapp
