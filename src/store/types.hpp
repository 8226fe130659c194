// The words of the chunk store. docs/store.md describes the whole.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/wire.hpp"
#include "rpc/fault.hpp"
#include "rpc/membership.hpp"

namespace mr::detail::chunks {

using DiskId = std::uint16_t;  // a node's directory of chunks; numbered anew in each launch
inline constexpr DiskId no_disk = UINT16_MAX;
DiskId disk_count(const auto& by_disk) { return static_cast<DiskId>(by_disk.size()); }

// Each launch has an epoch above all before it. Ids and versions start with it, so a launch can
// hand them out without writing to the log.
using ChunkId = std::uint64_t;
using Version = std::uint64_t;  // 0 for a chunk that was written once
inline constexpr unsigned epoch_shift = 28;
// An epoch counts sixteenths of a second since 2020, unless the clock has been set back.
inline constexpr std::int64_t first_epoch_ns = 1'577'836'800'000'000'000;
inline constexpr std::int64_t epoch_ns = 62'500'000;

inline constexpr std::uint32_t block_size = 64 * KiB;  // each has a checksum
inline constexpr std::uint32_t piece_size = 1 * MiB;   // of a message
inline constexpr std::uint32_t most_replicas = 5;

struct Config {
  std::uint64_t id = 0;
  std::string chunk_directory;
  std::uint32_t chunk_size = 64 * MiB;
  std::uint32_t replicas = 3;
  MR_FIELDS(id, chunk_directory, chunk_size, replicas)
};

// A point in the log.
struct LogPosition {
  std::uint64_t epoch = 0;
  std::uint64_t sequence = 0;
  bool operator==(const LogPosition&) const = default;
  MR_FIELDS(epoch, sequence)
};

struct ChunkName {
  ChunkId id = 0;
  Version version = 0;
  MR_FIELDS(id, version)
};

struct ChunkRef : ChunkName {
  std::uint32_t length = 0;
  std::vector<DiskId> disks;
  MR_FIELDS(id, version, length, disks)
};

struct Entry {
  std::string path;
  bool directory = false;
  bool appended = false;
  bool whole = true;  // every chunk has a replica in this launch
  std::uint8_t replicas = 0;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t stored_ns = 0;  // when the launch began that wrote its first chunk
  MR_FIELDS(path, directory, appended, whole, replicas, size, modified_ns, stored_ns)
};

inline bool is_below(std::string_view path, std::string_view directory) {
  return path.size() > directory.size() && path.starts_with(directory) &&
         path[directory.size()] == '/';
}

// The files of an unfinished put are in the catalog but outside the root, where no user's path
// leads. Those of all targets at or below `path` are below this.
inline std::string staging_below(const std::string& path) { return "put" + path; }
inline std::string staging_of(const std::string& target) { return staging_below(target) + "/.."; }
inline bool is_staged(std::string_view path) { return path.starts_with("put/"); }
inline std::string target_of_staged(const std::string& path) {
  return path.substr(3, path.find("/../") - 3);
}

std::int64_t now_ns();

}  // namespace mr::detail::chunks
