#include "table/files/manifest.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "rpc/fault.hpp"

namespace mr::detail::tables {
namespace {

constexpr std::string_view manifest_prefix = "manifest-";

std::string manifest_path(const std::string& metadata, std::uint64_t number) {
  return join(metadata, fmt::format("{}{}", manifest_prefix, number));
}

std::set<std::uint64_t> list_manifests(const std::string& metadata) {
  std::set<std::uint64_t> numbers;
  // A listing that a new one overtakes may miss both it and the old.
  for (int tries = 0; numbers.empty() && tries < 3; ++tries) {
    for (const std::string& name : list_directory(metadata)) {
      if (name.starts_with(manifest_prefix))
        numbers.insert(std::strtoull(&name[manifest_prefix.size()], nullptr, 10));
    }
  }
  if (numbers.empty())
    throw Error(Status::failed, "the manifest in " + quote(metadata) + " has gone; restore it");
  return numbers;
}

// Its first record is a whole catalog, and the others are edits.
Catalog read_manifest(const std::string& path, bool accept_loss) {
  std::optional<Catalog> catalog;
  try {
    LogReader log(path);
    for (std::string record; log.next(record);)
      catalog ? catalog->apply(from_bytes<Edit>(record))
              : void(catalog = from_bytes<Catalog>(record));
  } catch (const DamagedLog&) {
    if (catalog && !accept_loss) throw;
  }
  if (!catalog)
    throw Error(Status::failed, "the manifest " + quote(path) + " is damaged; restore it");
  return std::move(*catalog);
}

[[noreturn]] void fail_deposed() {
  throw ServiceError(Fault::expired, "another master has taken the database over");
}

}  // namespace

Manifest::Manifest(std::string metadata, std::string launch_directory,
                   const std::function<bool()>& is_master, bool accept_loss)
    : metadata_(std::move(metadata)),
      launch_directory_(std::move(launch_directory)),
      number_(*list_manifests(metadata_).rbegin()) {
  // After the listing, so that a master which was frozen seals no successor's manifest.
  if (!exists(launch_directory_))
    throw Error(Status::failed, "the database was removed, or taken over by another launch");
  if (!is_master()) fail_deposed();
  seal_log(manifest_path(metadata_, number_));
  catalog_ = read_manifest(manifest_path(metadata_, number_), accept_loss);
  start_next_file();
}

void Manifest::write_first(const std::string& metadata, const std::string& launch_directory) {
  LogWriter log(join(launch_directory, "manifest"));
  log.append(to_bytes(Catalog{}));
  log.sync();
  rename_path(join(launch_directory, "manifest"), manifest_path(metadata, 1));
  sync_directory(metadata);
}

Catalog Manifest::read(const std::string& metadata) {
  for (std::uint64_t last = 0;;) {
    const std::uint64_t number = *list_manifests(metadata).rbegin();
    try {
      return read_manifest(manifest_path(metadata, number), false);
    } catch (const IoError& error) {
      if (!error.is_gone() || std::exchange(last, number) == number) throw;
    }
  }
}

void Manifest::start_next_file() {
  const std::string staged = join(launch_directory_, fmt::format("manifest-{:x}", random_number()));
  log_.emplace(staged);
  log_->append(to_bytes(catalog_));
  log_->sync();
  base_size_ = log_->size();
  // Of two masters that start from one manifest, only one gets the next number.
  const std::string path = manifest_path(metadata_, ++number_);
  const bool is_first = link_file(staged, path);
  log_.reset();
  try_remove(staged);
  const auto numbers = list_manifests(metadata_);
  if (!is_first || *numbers.rbegin() != number_) fail_deposed();
  sync_directory(metadata_);
  log_.emplace(path, base_size_);
  for (const std::uint64_t number : numbers) {
    if (number < number_) try_remove(manifest_path(metadata_, number));
  }
}

void Manifest::apply(Edit edit) {
  log_->append(to_bytes(edit));
  catalog_.apply(std::move(edit));
}

void Manifest::sync() {
  if (!log_->dirty()) return;
  log_->sync();
  if (log_->size() > 3 * base_size_ + MiB) start_next_file();
}

}  // namespace mr::detail::tables
