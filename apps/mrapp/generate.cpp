#include <algorithm>

#include "jobs.hpp"

namespace mrapp {
namespace {

std::uint64_t record_count = 0;
std::uint64_t key_size = 10;
std::uint64_t seed = 0;
bool binary = false;

// The finalizer of SplitMix64.
std::uint64_t scramble(std::uint64_t number) {
  number = (number ^ number >> 30U) * 0xbf58476d1ce4e5b9U;
  number = (number ^ number >> 27U) * 0x94d049bb133111ebU;
  return number ^ number >> 31U;
}

// A random key, the record's number in hexadecimal, random filler, and LF.
struct MakeRecord {
  std::string record;

  void operator()(std::string_view blank, auto& out) {
    const std::uint64_t number = out.offset() / blank.size();
    std::uint64_t state = scramble(number) ^ scramble(~seed);
    const auto random = [&] { return scramble(state += 0x9e3779b97f4a7c15U); };
    constexpr std::string_view digits = "0123456789ABCDEF";

    record.resize(blank.size() + 64);
    char* next = record.data();
    for (std::size_t i = 0; i < key_size; ++i) {
      *next++ = static_cast<char>(binary ? random() : ' ' + random() % 95);
    }
    next = std::fill_n(next, 2, ' ');
    for (unsigned shift = 64; shift > 0; shift -= 4) *next++ = digits[number >> (shift - 4) & 15U];
    next = std::fill_n(next, 2, ' ');
    for (std::uint64_t bits = random(); next < &record[blank.size()]; bits = std::rotr(bits, 4)) {
      next = std::fill_n(next, 4, digits[bits & 15U]);
    }
    if (key_size < blank.size()) record[blank.size() - 1] = '\n';
    out.write(std::string_view(record.data(), blank.size()));
  }
};

mr::AnyJob choose_generate(mr::Options& options) {
  if (options.record_size == 0) options.record_size = 100;
  if (key_size > options.record_size) {
    throw std::invalid_argument("--key-size is more than --record-size");
  }
  return mr::Job<>("generate").blank_input(record_count).map(MakeRecord{});
}

}  // namespace

mr::AnyJob generate() {
  return mr::Job<>("generate", "Write records with random keys, 100 bytes each, for sort")
      .example("20000000 -o records")
      .option("RECORDS", record_count, "How many")
      .option("--key-size", key_size, "The bytes of each key (10)")
      .option("--seed", seed, "Another seed gives other keys (0)")
      .option("--binary", binary, "Keys of any byte, not only printable ASCII")
      .choose(choose_generate);
}

}  // namespace mrapp
