#include "store/master/catalog.hpp"

#include <algorithm>
#include <chrono>

#include "base/text.hpp"
#include "store/paths.hpp"

namespace mr::detail::chunks {
namespace {

[[noreturn]] void refuse_path(const std::string& path, const char* why) {
  throw ServiceError(Fault::refused, quote(store_name(path)) + ' ' + why);
}

template <class T>
bool has_repeats(std::vector<T> items) {
  std::ranges::sort(items);
  return std::ranges::adjacent_find(items) != items.end();
}

// As store_path() gives them, or one that a put has staged.
bool is_well_formed(const std::string& path) {
  const std::string names = path + '/';
  const auto holds = [&](std::string_view part) { return names.find(part) != std::string::npos; };
  return (is_staged(path) || (names.starts_with('/') && !holds("/../"))) && !holds("//") &&
         !holds("/./") && !holds({"\0", 1});
}

}  // namespace

std::int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void fail_absent(const std::string& path) {
  throw ServiceError(Fault::absent, "there is no " + quote(store_name(path)));
}

// '0' follows '/'.
auto Catalog::below(const std::string& path) const
    -> std::pair<Files::const_iterator, Files::const_iterator> {
  return {files.lower_bound(path + '/'), files.lower_bound(path + '0')};
}

Entry Catalog::entry_of(const std::string& path, const FileRecord& file) const {
  const std::uint64_t size = file.chunks.empty() ? 0
                                                 : (file.chunks.size() - 1) * config.chunk_size +
                                                       chunks.at(file.chunks.back()).length;
  const auto epoch =
      static_cast<std::int64_t>(file.chunks.empty() ? 0 : file.chunks[0] >> epoch_shift);
  return {path,          false, file.appended,    true,
          file.replicas, size,  file.modified_ns, first_epoch_ns + epoch * epoch_ns};
}

std::optional<Entry> Catalog::find(const std::string& path) const {
  if (const auto found = files.find(path); found != files.end())
    return entry_of(path, found->second);
  const auto [first, last] = below(path);
  if (first == last && !path.empty()) return std::nullopt;
  return Entry{path, true};
}

const FileRecord& Catalog::file(const std::string& path) const {
  const auto found = files.find(path);
  if (found != files.end()) return found->second;
  if (find(path)) refuse_path(path, "is a directory");
  fail_absent(path);
}

std::vector<Entry> Catalog::list(const std::string& path, bool recursive) const {
  const auto named = find(path);
  if (!named) fail_absent(path);
  if (!named->directory) return {*named};
  std::vector<Entry> entries;
  for (auto [next, last] = below(path); next != last;) {
    const std::size_t slash = next->first.find('/', path.size() + 1);
    if (recursive || slash == std::string::npos) {
      entries.push_back(entry_of(next->first, next->second));
      ++next;
    } else {
      entries.push_back({next->first.substr(0, slash), true});
      next = below(entries.back().path).second;
    }
  }
  std::ranges::sort(entries, {}, &Entry::path);
  return entries;
}

void Catalog::require_absent(const std::string& path) const {
  if (find(path)) refuse_path(path, "exists");
}

void Catalog::require_room_for(const std::string& path, bool directory) const {
  if (!is_well_formed(path)) refuse_path(path, "is not a path");
  if (const auto there = find(path); there && (there->directory || directory)) {
    refuse_path(path, there->directory ? "is a directory" : "is a file");
  }
  for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    if (files.contains(path.substr(0, slash))) refuse_path(path.substr(0, slash), "is a file");
  }
}

void Catalog::require_new_chunk(const std::string& path, ChunkId id) const {
  if (chunks.contains(id)) refuse_path(path, "would share a chunk");
}

void Catalog::require_length(const std::string& path, std::uint32_t length, bool is_last) const {
  if (length > config.chunk_size || length < (is_last ? 1 : config.chunk_size))
    refuse_path(path, "would have a chunk of a wrong length");
}

bool Catalog::knows_epoch(std::uint64_t epoch) const {
  return std::ranges::binary_search(launches, epoch, {}, &LogPosition::epoch);
}

bool Catalog::reaches(const LogPosition& seen, std::uint64_t sequence) const {
  if (seen.epoch == 0) return true;
  const auto next = std::ranges::upper_bound(launches, seen.epoch, {}, &LogPosition::epoch);
  return knows_epoch(seen.epoch) &&
         seen.sequence <= (next == launches.end() ? sequence : next->sequence - 1);
}

Catalog::Freed Catalog::apply(const Operation& operation) {
  Freed freed;
  std::visit([&](const auto& each) { carry_out(each, freed); }, operation);
  return freed;
}

void Catalog::release(const FileRecord& file, Freed& freed) {
  for (const ChunkId id : file.chunks) freed.emplace_back(id, chunks.extract(id).mapped());
}

void Catalog::place(const std::string& path, FileRecord file, Freed& freed) {
  release(std::exchange(files[path], std::move(file)), freed);
}

void Catalog::carry_out(const op::Begin& begin, Freed& /*freed*/) {
  if (!launches.empty() && begin.launch.epoch <= launches.back().epoch)
    throw ServiceError(Fault::refused, "a launch is not later than the one before");
  launches.push_back(begin.launch);
}

void Catalog::carry_out(const op::RolledBack& rollback, Freed& /*freed*/) {
  rolled_back = rollback.suspected != 0;
}

void Catalog::carry_out(const op::Create& create, Freed& freed) {
  require_room_for(create.path, false);
  if (create.replicas == 0 || create.replicas > most_replicas)
    refuse_path(create.path, "needs from 1 to 5 replicas");
  if (create.appended != 0 && !create.chunks.empty()) refuse_path(create.path, "must begin empty");
  FileRecord file{create.modified_ns, create.replicas, create.appended != 0};
  file.chunks.reserve(create.chunks.size());
  for (const auto& [id, length] : create.chunks) {
    require_new_chunk(create.path, id);
    file.chunks.push_back(id);
    require_length(create.path, length, file.chunks.size() == create.chunks.size());
  }
  if (has_repeats(file.chunks)) refuse_path(create.path, "would have a chunk twice");
  for (const auto& [id, length] : create.chunks) chunks[id] = {0, length, create.replicas};
  place(create.path, std::move(file), freed);
}

void Catalog::carry_out(const op::Rename& rename, Freed& freed) {
  const auto source = find(rename.from);
  if (!source) fail_absent(rename.from);
  if (rename.path == rename.from) return;
  if (is_below(rename.path, rename.from)) refuse_path(rename.from, "cannot be moved into itself");
  require_room_for(rename.path, source->directory);
  for (auto [next, last] = below(rename.from); !rename.from.starts_with('/') && next != last;
       ++next) {
    if (!is_well_formed(rename.path + next->first.substr(rename.from.size())))
      refuse_path(rename.from, "holds an unfinished put");
  }
  std::vector<Files::node_type> moved;
  if (!source->directory) moved.push_back(files.extract(rename.from));
  for (auto [next, last] = below(rename.from); next != last;)
    moved.push_back(files.extract(next++));
  for (auto& file : moved) {
    place(rename.path + file.key().substr(rename.from.size()), std::move(file.mapped()), freed);
  }
}

void Catalog::carry_out(const op::Join& join, Freed& freed) {
  require_room_for(join.path, false);
  if (join.sources.empty() || has_repeats(join.sources))
    refuse_path(join.path, "needs pieces, and each of them once");
  FileRecord joined = file(join.sources[0]);
  joined.chunks.clear();
  for (const std::string& source : join.sources) {
    const FileRecord& piece = file(source);
    if (piece.appended) refuse_path(source, "holds appended records");
    if (!joined.chunks.empty())
      require_length(join.path, chunks.at(joined.chunks.back()).length, false);
    joined.chunks.insert(joined.chunks.end(), piece.chunks.begin(), piece.chunks.end());
  }
  for (const std::string& source : join.sources) files.erase(source);
  place(join.path, std::move(joined), freed);
}

void Catalog::carry_out(const op::Remove& remove, Freed& freed) {
  if (remove.path.empty()) refuse_path("", "is the root; name what is in it");
  if (!find(remove.path)) fail_absent(remove.path);
  if (const auto file = files.extract(remove.path)) release(file.mapped(), freed);
  for (auto [next, last] = below(remove.path); next != last; next = files.erase(next))
    release(next->second, freed);
}

void Catalog::carry_out(const op::Grow& grow, Freed& /*freed*/) {
  auto& grown = const_cast<FileRecord&>(file(grow.path));
  if (!grown.appended || grow.chunk.version == 0) refuse_path(grow.path, "takes no such records");
  require_length(grow.path, grow.length, true);
  if (grown.chunks.empty() || grown.chunks.back() != grow.chunk.id) {
    require_new_chunk(grow.path, grow.chunk.id);
    grown.chunks.push_back(grow.chunk.id);
  }
  grown.modified_ns = grow.modified_ns;
  Chunk& chunk = chunks[grow.chunk.id];
  chunk.version = grow.chunk.version;
  chunk.length = grow.length;
  chunk.wanted = grown.replicas;
}

}  // namespace mr::detail::chunks
