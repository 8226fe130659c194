// Sorts the records by a hash of the seed and their place.
#include <xxhash.h>

#include "each_record.hpp"
#include "jobs.hpp"

namespace mrapp {
namespace {

RowFormat shuffled_format;
std::uint64_t shuffle_seed = 0;
mr::Size shuffled_shard;

struct EmitAtRandom {
  std::string storage;

  void operator()(const InputRecord& record, auto& out) {
    const std::array<std::uint64_t, 3> place{shuffle_seed, out.file_index(), record.offset};
    out.emit(XXH64(place.data(), sizeof place, 0), with_ending(record, storage));
  }
};

mr::AnyJob choose_shuffle(mr::Options& options) {
  const RecordInput input(shuffled_format, options);
  const std::uint32_t parts = parts_for(input.layout.bytes, shuffled_shard, options.reducers);
  if (options.reducers != 0 && options.reducers != parts)
    throw std::invalid_argument("give -R or --shard-size, not both");
  options.reducers = parts;
  // The parts are ranges, so joined they are the same however many there are.
  return input.map(mr::Job<std::uint64_t, std::string_view>("shuffle"), EmitAtRandom{})
      .partition([](std::uint64_t key, std::size_t count) {
        return static_cast<std::size_t>(__uint128_t{key} * count >> 64U);
      })
      .reduce(WriteValues{input.layout.first_line()})
      .suffix(input.layout.format == RowLayout::Format::json_lines ? ".jsonl"
                                                                   : input.layout.suffix());
}

}  // namespace

mr::AnyJob shuffle() {
  mr::Job<> job("shuffle", "Put the records in a random order, which the seed decides");
  job.example("corpus --seed 7 --shard-size 256M --suffix .jsonl.zst -o shards")
      .option("--seed", shuffle_seed, "Another seed gives another order (0)")
      .option("--shard-size", shuffled_shard, "About so much in each part, before compression");
  shuffled_format.add_to(job, [] { return RowFormat::Use{}; });
  return job.choose(choose_shuffle);
}

}  // namespace mrapp
