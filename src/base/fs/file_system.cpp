#include "base/fs/file_system.hpp"

#include <filesystem>

#include "base/errors.hpp"
#include "base/fs/posix_file_system.hpp"
#include "base/process_wide.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

thread_local ReadObserver* read_observer = nullptr;

}  // namespace

std::size_t OpenFile::read_at(std::uint64_t offset, char* to, std::size_t size) const {
  const std::size_t done = read(offset, to, size);
  if (read_observer != nullptr) read_observer->on_read(path_, offset, {to, done});
  return done;
}

void OpenFile::read_exactly(std::uint64_t offset, char* to, std::size_t size) const {
  if (read_at(offset, to, size) == size) return;
  // This node may have cached the size from before another appended.
  if (status().size < offset + size || read_at(offset, to, size) != size)
    throw IoError("read", path_, ENODATA);
}

std::shared_ptr<FileSystem> file_system_of(const std::string& path) {
  // It is never destroyed, since threads may outlive main().
  static auto* const posix = new PosixFileSystem;
  if (scheme_of(path).empty()) return {std::shared_ptr<FileSystem>(), posix};
  auto store = mounted_store();
  if (!store) refuse_unmounted(path);
  return store;
}

void mount_store(std::shared_ptr<FileSystem> store) {
  ProcessWide<FileSystem>::set(std::move(store));
}

std::shared_ptr<FileSystem> mounted_store() { return ProcessWide<FileSystem>::get(); }

void observe_reads(ReadObserver* observer) { read_observer = observer; }

std::string join(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

std::string parent_of(const std::string& path) {
  const auto parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

std::string absolute_path(const std::string& path) {
  return scheme_of(path).empty() ? std::filesystem::absolute(path).string() : path;
}

FileStatus status_of(const std::string& path) {
  const auto system = file_system_of(path);
  const auto status = system->find_status(path);
  if (!status) throw IoError("read", path, errno);
  return *status;
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  for (auto& entry : file_system_of(path)->list(path, false))
    names.push_back(std::move(entry.name));
  return names;
}

std::vector<std::string> list_if_there(const std::string& directory) {
  try {
    return list_directory(directory);
  } catch (const IoError& error) {
    if (!error.is_gone()) throw;
    return {};
  }
}

std::string read_file(const std::string& path) {
  const auto file = file_system_of(path)->open(path, nullptr);
  std::string bytes;
  // Files under /proc and /sys do not tell their size.
  for (std::size_t step = file->status().size + 4096;; step *= 2) {
    const std::size_t before = bytes.size();
    bytes.resize(before + step);
    bytes.resize(before + file->read_at(before, bytes.data() + before, step));
    if (bytes.size() < before + step) return bytes;
  }
}

std::string read_file_if_there(const std::string& path) {
  try {
    return read_file(path);
  } catch (const IoError& error) {
    if (!error.is_gone()) throw;
    return {};
  }
}

std::string lost_files_message(const std::vector<std::string>& names) {
  constexpr std::size_t most_named = 20;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most_named); ++i)
    list += (i == 0 ? "" : ", ") + quote(names[i]);
  if (names.size() > most_named)
    list += " and " + std::to_string(names.size() - most_named) + " more";
  return "no node of this launch has a good replica of some chunk of " + list +
         "; launch on the nodes that hold the store, or put the data in again";
}

void refuse_unmounted(std::string_view path) {
  refuse(quote(path) + " is in a store; name the store with --store");
}

ReadTally& read_tally() {
  thread_local ReadTally tally;
  return tally;
}

}  // namespace mr::detail
