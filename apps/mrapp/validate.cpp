#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "jobs.hpp"
#include "sort_order.hpp"

namespace mrapp {
namespace {

OrderOptions checked_order;
std::string output;
bool output_is_temporary = false;

// What is known of some neighbouring records.
struct Stretch {
  std::uint64_t records = 0;
  std::uint64_t checksum = 0;
  std::uint64_t repeated_keys = 0;
  std::uint64_t out_of_order = 0;
  std::string first_fault;
  std::string start;  // where the first record is
  std::string first_key;
  std::string last_key;

  // Compares the next key with the last. `place` says where it is.
  void follow_with(std::string_view key, const auto& place) {
    if (records == 0) {
      start = place();
      first_key = key;
      return;
    }
    const int order = key.compare(last_key);
    repeated_keys += order == 0 ? 1U : 0U;
    if ((order < 0 || (order == 0 && checked_order.unique)) && out_of_order++ == 0) {
      first_fault = place();
    }
  }

  void append(const Stretch& next) {
    if (next.records == 0) return;
    follow_with(next.first_key, [&] { return next.start; });
    if (out_of_order == 0) first_fault = next.first_fault;
    records += next.records;
    checksum += next.checksum;
    repeated_keys += next.repeated_keys;
    out_of_order += next.out_of_order;
    last_key = next.last_key;
  }

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& records& checksum& repeated_keys& out_of_order& first_fault& start& first_key&
        last_key;
  }
};

struct CheckSplit {
  SortOrder order;
  Stretch seen;

  void operator()(std::string_view record, auto& out) {
    const std::string_view key = order.key_of(record);
    seen.follow_with(
        key, [&] { return "offset " + std::to_string(out.offset()) + " of " + out.file(); });
    seen.last_key = key;
    seen.checksum += crc32_z(0, reinterpret_cast<const Bytef*>(record.data()), record.size());
    ++seen.records;
  }
  void teardown(auto& out) const { out.emit(0, seen); }
};

void join_splits(int /*key*/, mr::Values<Stretch, int>& splits, mr::ReduceOutput& out) {
  Stretch all;
  for (const Stretch& split : splits) all.append(split);
  std::ostringstream checksum;
  checksum << std::hex << all.checksum;
  out.emit("sorted", all.out_of_order == 0 ? "yes" : "no");
  out.emit("records", all.records);
  out.emit("checksum", checksum.str());
  out.emit("repeated_keys", all.repeated_keys);
  out.emit("out_of_order", all.out_of_order);
  if (all.out_of_order > 0) out.emit("first_out_of_order", all.first_fault);
}

mr::AnyJob choose_validate(mr::Options& options) {
  if (options.output.starts_with("store:/"))
    throw std::invalid_argument("its -o cannot be in the store");
  output_is_temporary = options.output.empty();
  if (output_is_temporary) {
    options.output = ".mrapp-validate-" + std::to_string(std::random_device()());
    options.quiet = true;
  }
  output = options.output;
  options.reducers = 1;
  options.compress.clear();
  return mr::Job<int, Stretch>("validate")
      .map(CheckSplit{SortOrder(checked_order, options), {}})
      .reduce(&join_splits);
}

mr::Status print_verdict(mr::Status status) {
  if (status == mr::Status::done) {
    std::ostringstream verdict;
    verdict << std::ifstream(output + "/part-00000").rdbuf();
    std::cout << verdict.str() << std::flush;
    if (!verdict.str().starts_with("sorted\tyes")) status = mr::Status::failed;
  }
  if (output_is_temporary) std::filesystem::remove_all(output);
  return status;
}

}  // namespace

mr::AnyJob validate() {
  mr::Job<> job("validate", "Check the order of records, and print their count and checksum");
  checked_order.add_to(job.example("--record-size 100 --key-size 10 sorted"));
  return job.choose(choose_validate).conclude(print_verdict);
}

}  // namespace mrapp
