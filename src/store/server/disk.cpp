#include "store/server/disk.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::string_view temporary_prefix = "launch-";

std::string on_this_node(std::string directory) {
  for (std::size_t at = 0; (at = directory.find("%n", at)) != std::string::npos;
       at += node_name().size()) {
    directory.replace(at, 2, node_name());
  }
  return directory;
}

}  // namespace

Disk::Disk(Config config, const std::string& launch)
    : config_(std::move(config)),
      directory_(join(on_this_node(config_.chunk_directory),
                      fmt::format("mrapp-store-{:016x}", config_.id))),
      temporary_(join(directory_, std::string(temporary_prefix) + launch)) {}

void Disk::make_directory() const {
  if (exists(temporary_)) return;
  DiskWatchdog::step();
  make_directories(parent_of(directory_));
  for (const std::string& path : {directory_, temporary_}) {
    DiskWatchdog::step();
    make_private_directory(path);
  }
  DiskWatchdog::long_step();
  sync_directory(parent_of(directory_));
}

std::string Disk::path_of(const ChunkName& chunk) const {
  return join(directory_,
              fmt::format("{:016x}.{}", chunk.id, chunk.version == 0 ? "chunk" : "records"));
}

Rank Disk::claim(Rank rank) const {
  make_directory();
  DiskWatchdog::step();
  const std::string link = join(temporary_, "first");
  if (symlink(std::to_string(rank).c_str(), link.c_str()) != 0 && errno != EEXIST)
    throw IoError("create", link, errno);
  return static_cast<Rank>(std::stoul(std::filesystem::read_symlink(link)));
}

std::vector<ChunkName> Disk::inventory() const {
  std::vector<ChunkName> chunks;
  DiskWatchdog::long_step();
  for (const std::string& name : list_if_there(directory_)) {
    DiskWatchdog::long_step();
    const std::string path = join(directory_, name);
    if (name.starts_with(temporary_prefix) && path != temporary_) remove_tree(path);
    const ChunkId id = std::strtoull(name.c_str(), nullptr, 16);
    if (path == path_of({id, 0})) chunks.push_back({id, 0});
    if (path != path_of({id, 1})) continue;
    try {
      chunks.push_back({id, ChunkFile(File::open(path), config_, id).version()});
    } catch (const std::runtime_error&) {
      chunks.push_back({id, 1});  // older than any
    }
  }
  return chunks;
}

std::pair<std::optional<LogPosition>, std::string> Disk::last_seen() const {
  std::istringstream fields(read_file_if_there(join(directory_, "seen")));
  LogPosition position;
  if (!(fields >> position.epoch >> position.sequence)) return {};
  std::string node;
  std::getline(fields >> std::ws, node);
  return {position, node};
}

void Disk::note_seen(const LogPosition& position) const {
  make_directory();
  DiskWatchdog::long_step();
  write_synced(join(temporary_, "seen"),
               fmt::format("{} {} {}\n", position.epoch, position.sequence, node_name()));
  DiskWatchdog::step();
  rename_path(join(temporary_, "seen"), join(directory_, "seen"));
}

std::uint64_t Disk::free_bytes() const {
  DiskWatchdog::step();
  return std::filesystem::space(directory_).available;
}

void Disk::try_spool() const {
  const std::string path = join(temporary_, fmt::format("trial-{:x}", random_number()));
  DiskWatchdog::long_step();
  File::create(path).write("trial");
  DiskWatchdog::step();
  read_file(path);
  try_remove(path);
}

void Disk::clean_up() const {
  DiskWatchdog::long_step();
  remove_tree(temporary_);
}

ChunkFile Disk::open(const ChunkName& chunk) const {
  try {
    ChunkFile file(File::open(path_of(chunk)), config_, chunk.id);
    if (file.version() < chunk.version)
      throw ServiceError(Fault::damaged, quote(path_of(chunk)) + " is stale");
    return file;
  } catch (const IoError& error) {
    throw ServiceError(error.is_gone() ? Fault::absent : Fault::failed, error.what());
  }
}

std::string Disk::staged_path(const ChunkName& chunk, std::uint64_t writer) const {
  return join(temporary_, fmt::format("{:016x}-{:x}", chunk.id, writer));
}

ChunkFile Disk::stage(const ChunkName& chunk, std::uint64_t writer, std::uint32_t offset,
                      std::string_view bytes) const {
  const std::string staged = staged_path(chunk, writer);
  DiskWatchdog::step();
  // After a piece that failed there is no file, so the later ones fail too.
  ChunkFile file(offset == 0 ? File::create(staged, 0600) : File::change(staged), config_,
                 chunk.id);
  if (offset == 0) file.set_version(chunk.version);
  file.write(offset, bytes);
  DiskWatchdog::long_step();
  file.file().start_writeback();
  return file;
}

// For one that is synced. It is durable once the directory is synced.
void Disk::publish(const ChunkName& chunk, ChunkFile& staged) const {
  staged.file().close();
  DiskWatchdog::step();
  rename_path(staged.file().path(), path_of(chunk));
}

void Disk::write(const ChunkName& chunk, std::uint64_t writer, std::uint32_t offset,
                 std::string_view bytes, bool last) const try {
  if (offset == 0) make_directory();
  ChunkFile file = stage(chunk, writer, offset, bytes);
  if (!last) return;
  file.sync();
  publish(chunk, file);
  DiskWatchdog::long_step();
  sync_directory(directory_);
} catch (const std::runtime_error&) {
  try_remove(staged_path(chunk, writer));
  throw;
}

void Disk::write_whole(std::span<const ChunkRef> chunks, std::uint64_t writer,
                       std::string_view bytes) const try {
  constexpr std::size_t most_open = 32;
  make_directory();
  for (std::size_t first = 0; first < chunks.size(); first += most_open) {
    std::vector<ChunkFile> files;
    for (const ChunkRef& chunk :
         chunks.subspan(first, std::min(most_open, chunks.size() - first))) {
      files.push_back(stage(chunk, writer, 0, bytes.substr(0, chunk.length)));
      bytes.remove_prefix(chunk.length);
    }
    for (ChunkFile& file : files) file.sync();
    for (std::size_t i = 0; i < files.size(); ++i) publish(chunks[first + i], files[i]);
  }
  DiskWatchdog::long_step();
  sync_directory(directory_);
} catch (const std::runtime_error&) {
  for (const ChunkRef& chunk : chunks) try_remove(staged_path(chunk, writer));
  throw;
}

void Disk::append(const ChunkName& chunk, Version least, std::uint32_t offset,
                  std::string_view bytes) const {
  if (offset == 0) return write(chunk, random_number(), 0, bytes, true);
  open({chunk.id, least});
  DiskWatchdog::step();
  ChunkFile file(File::change(path_of(chunk)), config_, chunk.id);
  // A rank that was taken for dead may be here still, under an earlier lease.
  if (!file.file().try_lock() || file.version() > chunk.version) {
    throw ServiceError(Fault::unreachable, quote(path_of(chunk)) + " is under another lease");
  }
  if (file.version() != chunk.version) file.set_version(chunk.version);
  file.append(offset, bytes);
}

void Disk::remove(const ChunkName& chunk) const {
  DiskWatchdog::step();
  try_remove(path_of(chunk));
}

WatchedDisk::WatchedDisk(const Config& config, const std::string& launch, double timeout)
    : disk_(std::make_shared<const Disk>(config, launch)),
      watchdog_(fmt::format("the disk of {} ({})", node_name(), quote(disk_->directory())),
                timeout) {}

// What the kernel holds in memory is read on this thread, with no copy.
void WatchedDisk::read(const ChunkName& chunk, std::uint32_t offset, std::span<char> to,
                       std::shared_ptr<const ChunkFile>& file) {
  if (!file) {
    file = run([chunk](const Disk& disk) { return std::make_shared<ChunkFile>(disk.open(chunk)); });
  }
  if (file->read_if_cached(offset, to)) return;
  const auto bytes = watchdog_.run([file, offset, size = to.size()] {
    auto read = std::make_unique_for_overwrite<char[]>(size);
    file->read(offset, {read.get(), size});
    return read;
  });
  std::copy_n(bytes.get(), to.size(), to.data());
}

}  // namespace mr::detail::chunks
