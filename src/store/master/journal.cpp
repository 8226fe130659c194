#include "store/master/journal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::size_t most_logs = 32;

// By the clock, so that epochs differ also after a restore from a backup.
std::uint64_t epoch_by_clock() {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(now_ns() - first_epoch_ns, 0) /
                                    epoch_ns);
}

}  // namespace

Journal::Journal(std::string store, double quiet_seconds, bool accept_damage)
    : store_(std::move(store)) {
  require_store(store_);
  make_directory(join(store_, "owner"), 0700);
  make_directory(join(store_, "jobs"), 0700);
  lease_ = std::make_unique<Lease>(
      join(store_, "owner"), fmt::format("{:016x}", random_number()), quiet_seconds,
      "the store " + quote(store_) + " is in use by another launch", "wait for it to end");
  metadata_ = load_metadata(store_);
  if (!metadata_.damage.empty() && !accept_damage) refuse_damaged(metadata_);
  // A notice brings on a checkpoint, after which that log is not read.
  if (!metadata_.damage.empty())
    metadata_.notices.push_back(metadata_.damage + "; giving up all later changes");
  for (const std::uint64_t first : sequences_of(store_, log_prefix)) {
    if (first > metadata_.checkpoint) ++logs_;
    if (first > metadata_.sequence)
      rename_path(log_path(store_, first), log_path(store_, first) + ".given-up");
  }
}

void Journal::begin(std::uint64_t seen) {
  const auto& launches = catalog().launches;
  epoch_ = std::max({epoch_by_clock(), seen + 1, launches.empty() ? 0 : launches.back().epoch + 1});
  apply(op::Begin{{epoch_, metadata_.sequence + 1}});
}

std::uint64_t Journal::new_number() {
  if (++numbers_ >> epoch_shift != 0) {
    throw ServiceError(Fault::failed,
                       "one launch can make 268 million chunks; run the command again");
  }
  return epoch_ << epoch_shift | numbers_;
}

Catalog::Freed Journal::apply(Operation operation) {
  Catalog::Freed freed = catalog().apply(operation);
  unflushed_.push_back(std::move(operation));
  return freed;
}

void Journal::require_owner() const {
  if (!exists(lease_->directory())) {
    throw ServiceError(Fault::failed, "the store " + quote(store_) +
                                          " was removed, or taken over by another launch");
  }
}

void Journal::put(const std::string& path, std::string_view bytes) {
  replace_file(path, join(lease_->directory(), "next"), bytes, 0600);
}

void Journal::flush() {
  if (!dirty()) return;
  require_owner();
  const std::uint64_t sequence = metadata_.sequence + 1;
  const std::string frame = to_frame(sequence, std::exchange(unflushed_, {}));
  if (log_) {
    log_->write(frame);
    log_->sync();
    // A successor reads the log only after it has taken the lease away.
    require_owner();
  } else {
    put(log_path(store_, sequence), std::string(log_header) + frame);
    log_ = File::append(log_path(store_, sequence), 0600);
    ++logs_;
  }
  metadata_.sequence = sequence;
  metadata_.logged_bytes += frame.size();
  // In proportion to a checkpoint's size, so that the cost of each operation stays constant.
  const std::uint64_t enough =
      256 * KiB + 10 * catalog().chunks.size() + 30 * catalog().files.size();
  if (metadata_.logged_bytes > enough || logs_ > most_logs || !metadata_.notices.empty())
    checkpoint();
}

// The checkpoint before stays, with the logs since, in case this one is damaged.
void Journal::checkpoint() {
  put(checkpoint_path(store_, metadata_.sequence), to_checkpoint(catalog(), metadata_.sequence));
  const std::uint64_t before = std::exchange(metadata_.checkpoint, metadata_.sequence);
  metadata_.logged_bytes = logs_ = 0;
  metadata_.notices.clear();
  log_.reset();
  for (const std::uint64_t sequence : sequences_of(store_, checkpoint_prefix)) {
    if (sequence != before && sequence < metadata_.sequence)
      try_remove(checkpoint_path(store_, sequence));
  }
  for (const std::uint64_t first : sequences_of(store_, log_prefix)) {
    if (first <= before) try_remove(log_path(store_, first));
  }
}

}  // namespace mr::detail::chunks
