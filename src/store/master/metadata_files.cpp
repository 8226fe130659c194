#include "store/master/metadata_files.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "hdf5_io/store_checkpoint.hpp"

namespace mr::detail::chunks {
namespace {

Catalog from_checkpoint(StoreCheckpoint stored) {
  Catalog catalog;
  catalog.config = {stored.id.at(0), stored.chunk_directory.at(0), stored.chunk_size.at(0),
                    stored.replicas.at(0)};
  catalog.rolled_back = stored.rolled_back.at(0) != 0;
  for (std::size_t row = 0; row < stored.epochs.size(); ++row) {
    catalog.launches.push_back({stored.epochs[row], stored.epoch_starts.at(row)});
  }
  catalog.chunks.reserve(stored.chunk_ids.size());
  std::size_t chunk = 0;
  for (std::size_t row = 0; row < stored.paths.size(); ++row) {
    FileRecord file{stored.modified_ns.at(row), stored.file_replicas.at(row),
                    stored.appended.at(row) != 0};
    file.chunks.resize(stored.chunk_counts.at(row));
    for (ChunkId& id : file.chunks) {
      id = stored.chunk_ids.at(chunk);
      catalog.chunks[id] = {stored.versions.at(chunk), stored.lengths.at(chunk), file.replicas};
      ++chunk;
    }
    catalog.files.emplace_hint(catalog.files.end(), std::move(stored.paths[row]), std::move(file));
  }
  return catalog;
}

Metadata newest_checkpoint(const std::string& store) {
  Metadata metadata;
  for (auto sequences = sequences_of(store, checkpoint_prefix); !sequences.empty();
       sequences.pop_back()) {
    const std::string path = checkpoint_path(store, sequences.back());
    try {
      StoreCheckpoint stored = decode_store_checkpoint(read_file(path));
      metadata.sequence = metadata.checkpoint = stored.sequence.at(0);
      metadata.catalog = from_checkpoint(std::move(stored));
      return metadata;
    } catch (const DamagedCheckpoint& damage) {
      metadata.notices.push_back(fmt::format(
          "{} is damaged: {}; using the one before, and the logs", quote(path), damage.what()));
    }
  }
  refuse("every checkpoint of the store " + quote(store) +
         " is damaged; restore one from a backup");
}

}  // namespace

std::string checkpoint_path(const std::string& store, std::uint64_t sequence) {
  return join(store, fmt::format("{}{:012}.h5", checkpoint_prefix, sequence));
}

std::string log_path(const std::string& store, std::uint64_t sequence) {
  return join(store, fmt::format("{}{:012}", log_prefix, sequence));
}

std::vector<std::uint64_t> sequences_of(const std::string& store, std::string_view prefix) {
  std::vector<std::uint64_t> sequences;
  for (const std::string& name : list_if_there(store)) {
    if (!name.starts_with(prefix)) continue;
    const std::uint64_t sequence = std::strtoull(name.c_str() + prefix.size(), nullptr, 10);
    const std::string path = join(store, name);
    if (path == log_path(store, sequence) || path == checkpoint_path(store, sequence))
      sequences.push_back(sequence);
  }
  return sequences;
}

std::string to_checkpoint(const Catalog& catalog, std::uint64_t sequence) {
  const Config& config = catalog.config;
  StoreCheckpoint stored{{config.id},         {sequence},        {config.chunk_directory},
                         {config.chunk_size}, {config.replicas}, {catalog.rolled_back}};
  for (const LogPosition& launch : catalog.launches) {
    stored.epochs.push_back(launch.epoch);
    stored.epoch_starts.push_back(launch.sequence);
  }
  stored.chunk_ids.reserve(catalog.chunks.size());
  stored.versions.reserve(catalog.chunks.size());
  stored.lengths.reserve(catalog.chunks.size());
  for (const auto& [path, file] : catalog.files) {
    stored.paths.push_back(path);
    stored.modified_ns.push_back(file.modified_ns);
    stored.file_replicas.push_back(file.replicas);
    stored.appended.push_back(file.appended ? 1 : 0);
    stored.chunk_counts.push_back(static_cast<std::uint32_t>(file.chunks.size()));
    for (const ChunkId id : file.chunks) {
      const Chunk& chunk = catalog.chunks.at(id);
      stored.chunk_ids.push_back(id);
      stored.versions.push_back(chunk.version);
      stored.lengths.push_back(chunk.length);
    }
  }
  return encode_store_checkpoint(std::move(stored));
}

void require_store(const std::string& store) {
  if (sequences_of(store, checkpoint_prefix).empty()) {
    refuse("there is no store in " + quote(store) + "; make one with mrapp fs init");
  }
}

Metadata load_metadata(const std::string& store) {
  require_store(store);
  Metadata metadata = newest_checkpoint(store);
  const auto logs = sequences_of(store, log_prefix);
  for (std::size_t index = 0; index < logs.size() && metadata.damage.empty(); ++index) {
    const std::uint64_t end = index + 1 < logs.size() ? logs[index + 1] : UINT64_MAX;
    const std::string path = log_path(store, logs[index]);
    if (end > metadata.sequence + 1) replay(read_file(path), path, end, metadata);
  }
  return metadata;
}

Metadata peek_at_metadata(const std::string& store) {
  for (int tries_left = 3;; --tries_left) {
    try {
      Metadata metadata = load_metadata(store);
      if (metadata.damage.empty()) return metadata;
      if (tries_left == 0) refuse_damaged(metadata);
    } catch (const IoError& error) {
      if (!error.is_gone() || tries_left == 0) throw;
    }
  }
}

void refuse_damaged(const Metadata& metadata) {
  refuse(metadata.damage +
         "; restore it from a backup, or give up all later changes with mrapp fs check "
         "--accept-rollback");
}

void create_store(const std::string& store, Config config) {
  if (config.chunk_size < block_size || config.chunk_size > GiB ||
      config.chunk_size % block_size != 0) {
    refuse("--chunk-size must be a multiple of 64K, and at most 1G");
  }
  if (exists(store) && !list_directory(store).empty())
    refuse(quote(store) + " is not empty; a store needs a directory of its own");
  make_directories(store);
  std::filesystem::permissions(store, std::filesystem::perms::owner_all);
  Catalog catalog;
  catalog.config = std::move(config);
  catalog.config.id = random_number();
  replace_file(checkpoint_path(store, 0), join(store, "next"), to_checkpoint(catalog, 0), 0600);
}

}  // namespace mr::detail::chunks
