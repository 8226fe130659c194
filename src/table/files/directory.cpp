#include "table/files/directory.hpp"

#include <fmt/format.h>
#include <charconv>
#include <filesystem>

#include "base/fs/lease.hpp"
#include "base/fs/name_cache.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "store/client/client.hpp"
#include "table/files/manifest.hpp"
#include "table/tablet/sstable.hpp"

namespace mr::detail::tables {
namespace {

constexpr const char* format_name = "FORMAT";
constexpr std::string_view format_heading = "mrapp tables 1\n";
constexpr std::string_view load_prefix = "load-";

std::string metadata_of(const std::string& root, const std::string& id) {
  return in_store(root) ? join(chunks::mounted_client()->layout().directory, "tables/" + id) : root;
}

// Such a directory holds nothing, or only what a killed create() has left.
bool is_unused(const std::string& path) {
  return std::ranges::all_of(list_if_there(path), [](const std::string& name) {
    return name.starts_with("launch-") || name == "manifest-1";
  });
}

}  // namespace

Directory Directory::open(const std::string& path) {
  require_tables_built();
  if (!in_store(path)) refresh_path(path);
  const std::string format =
      exists(join(path, format_name)) ? read_file(join(path, format_name)) : "";
  if (format.empty()) refuse("there is no database in " + quote(path) + "; table create makes one");
  if (!format.starts_with(format_heading)) {
    refuse(quote(join(path, format_name)) +
           " is damaged, or the database is of a later release; use that release");
  }
  const std::string root = file_system_of(path)->real_path(path);
  return {root, metadata_of(root, format.substr(format_heading.size(), 16))};
}

Directory Directory::create(const std::string& path) {
  require_tables_built();
  const std::string format = join(path, format_name);
  if (exists(format)) return open(path);
  if (!is_unused(path) && !exists(format))
    refuse(quote(path) + " holds other files; a new database needs a directory of its own");
  const std::string id = fmt::format("{:016x}", random_number());
  const std::string metadata = metadata_of(absolute_path(path), id);
  make_directories(metadata);
  std::filesystem::permissions(metadata, std::filesystem::perms::owner_all);
  sync_directory(join(metadata, ".."));
  {
    const Lease lease(metadata, id, 10, "another launch is writing to " + quote(path),
                      "wait for it");
    if (exists(format)) return open(path);
    Manifest::write_first(metadata, lease.directory());
    const std::string text = std::string(format_heading) + id + '\n';
    in_store(path) ? write_synced(format, text)
                   : replace_file(format, join(lease.directory(), format_name), text);
  }
  return open(path);
}

void Directory::make_data_directory(const std::string& name) const {
  if (in_store(root) || exists(data(name))) return;
  make_directories(data(name));
  sync_directory(data());
  sync_directory(root);
}

void Directory::remove_data(const std::string& file) const noexcept {
  if (in_store(root))
    return void(Reply::of([&] { file_system_of(root)->discard(data(file), {}); }));
  try_remove(data(file));
  if (file.starts_with(load_prefix)) try_remove(parent_of(data(file)));
}

std::string file_name(ServerId server, std::uint64_t number, const char* suffix) {
  return fmt::format("{:016x}-{}{}", server, number, suffix);
}

std::string load_directory(std::uint64_t job) { return fmt::format("{}{:x}", load_prefix, job); }

std::uint64_t maker_of(std::string_view file) {
  file.remove_prefix(file.starts_with(load_prefix) ? load_prefix.size() : file.find('/') + 1);
  std::uint64_t maker = 0;
  std::from_chars(file.data(), file.data() + file.size(), maker, 16);
  return maker;
}

NewFiles::~NewFiles() {
  for (const auto& [name, path] : written_) try_remove(path);
}

std::pair<File, std::string> NewFiles::create() {
  // 256 directories, of which a server uses one for a while, so that it has few to sync.
  const std::uint64_t number = ++counter_;
  const std::string directory = fmt::format("{:02x}", (server_ + number / 1024) % 256);
  const std::string own = file_name(server_, number, ".sst");
  const std::string name = join(directory, own);
  if (directories_.insert(directory).second) directory_.make_data_directory(directory);
  std::string& path = written_[name] = directory_.data(name);
  if (in_store(directory_.root)) {
    // It is written on the node's own disk, if that works, and then copied in.
    const auto store = chunks::mounted_client();
    const bool has_disk =
        store->own_disk() != chunks::no_disk &&
        !Reply::of([&] { store->on_own_disk(&chunks::Disk::make_directory); }).fault;
    path = has_disk ? join(store->disk().spool(), own) : directory_.log(own);
  }
  return {File::create(path), name};
}

void NewFiles::keep() {
  const std::vector<std::pair<std::string, std::string>> files(written_.begin(), written_.end());
  const auto store = in_store(directory_.root) ? chunks::mounted_client() : nullptr;
  for_each_in_parallel(files.size(), [&](std::size_t index) {
    const auto& [name, path] = files[index];
    if (!store) return sync_file(path);
    store->upload(path, directory_.data(name));
    try_remove(path);
  });
  for (const std::string& directory : std::exchange(directories_, {}))
    sync_directory(directory_.data(directory));
  written_.clear();
}

}  // namespace mr::detail::tables
