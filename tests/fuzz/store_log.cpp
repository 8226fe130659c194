// The first byte chooses what the rest is: a log, the operations of sound frames, a file of
// appended records, or changes to a sound replica. No mutation passes a checksum, hence the second
// and last.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "fuzz/harness.hpp"
#include "fuzz/memory_cursor.hpp"
#include "mr/store.hpp"
#include "store/client/record_frame.hpp"
#include "store/master/log.hpp"
#include "store/server/chunk_file.hpp"

namespace mr::fuzz {
namespace {

using namespace detail;
using namespace detail::chunks;

const Config config{7, "/unused", 2 * block_size};

void require_sound(const Catalog& catalog) {
  std::set<ChunkId> owned;
  for (const auto& [path, file] : catalog.files) {
    require(is_staged(path) || (path.starts_with('/') && (path + '/').find("/../") == path.npos),
            "no path leads outside the store");
    require(!catalog.list(path, false).at(0).directory, "a file lists itself");
    const auto next = catalog.files.lower_bound(path + '/');
    require(next == catalog.files.end() || !is_below(next->first, path), "no file is below a file");
    require(file.replicas >= 1 && file.replicas <= most_replicas, "a file has 1 to 5 replicas");
    for (std::size_t index = 0; index < file.chunks.size(); ++index) {
      require(owned.insert(file.chunks[index]).second, "a chunk has one place in one file");
      const Chunk& chunk = catalog.chunks.at(file.chunks[index]);
      require(chunk.length >= 1 && chunk.length <= config.chunk_size, "a chunk's length fits");
      require(file.appended || index + 1 == file.chunks.size() || chunk.length == config.chunk_size,
              "a file that was written once has no hole");
      require(file.appended == (chunk.version != 0), "only appended chunks have versions");
    }
  }
  require(owned.size() == catalog.chunks.size(), "every chunk is in a file");
  require(std::ranges::is_sorted(catalog.launches, {}, &LogPosition::epoch), "epochs rise");
  catalog.list("", false);
}

void read_log(std::string_view log) {
  Metadata metadata{{config}};
  replay(log, "log", UINT64_MAX, metadata);
  require_sound(metadata.catalog);
}

// Each frame is a byte for its size, and then its operations.
std::string log_of(std::string_view frames) {
  std::string log(log_header);
  for (std::uint64_t sequence = 1; !frames.empty(); ++sequence) {
    const std::size_t size = take_byte(frames);
    log += frame_of_bytes(sequence, frames.substr(0, size));
    frames.remove_prefix(std::min(size, frames.size()));
  }
  return log;
}

void read_records(std::string_view input) {
  const auto read = [](std::string_view file) {
    return read_in_splits(AppendedRecords{}, file, file.size(),
                          [](std::string_view record) { return std::string(record); });
  };
  read(input);
  // Each line is a record, after a byte for how much padding precedes it and whether it repeats.
  std::string file;
  std::vector<std::string> records;
  while (!input.empty()) {
    const unsigned shape = take_byte(input);
    const std::string& record = records.emplace_back(take_line(input));
    const std::string frame = frame_record(shape % 3, records.size(), record);
    file += std::string(shape / 4, '\0') + frame + (shape % 2 == 0 ? "" : frame);
  }
  require(read(file) == records, "every record is read once");
}

// Each change is two bytes for its offset, and a new byte. One at offset 0 cuts the file short.
void read_replica(std::string_view changes) {
  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("replica", 0));
  std::string data(block_size + 100, 'x');
  data.replace(block_size, 4, "next");
  ChunkFile(File::create(path), config, 5).write(0, data);
  ChunkFile replica(File::change(path), config, 5);
  replica.set_version(9);
  const std::uint64_t size = replica.file().status().size;
  while (!changes.empty()) {
    const unsigned low = take_byte(changes);
    const unsigned high = take_byte(changes);
    const unsigned byte = take_byte(changes);
    if (low + high == 0) {
      require(truncate(path.c_str(), static_cast<off_t>(size * byte / 256)) == 0, "it can be cut");
    } else {
      replica.file().write_at(high * 273 + low, std::string(1, static_cast<char>(byte)));
    }
  }
  try {
    require(replica.version() == 9, "a header gives no other version");
    // The shorter is what a reader asks for when an append has gone past what it knows.
    for (const std::size_t length : {std::size_t{block_size + 50}, data.size()}) {
      std::string bytes(length, '\0');
      replica.read(0, bytes);
      require(data.starts_with(bytes), "a replica gives no other bytes");
    }
  } catch (const ServiceError& error) {
    require(error.fault() == Fault::damaged, "a replica that cannot be read is damaged");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const std::vector<Operation> operations{
      op::Begin{{1, 1}},
      op::Create{"put/a/../1", 0, 3, false, {{1, config.chunk_size}}},
      op::Create{"/b", 0, 3, false, {{2, config.chunk_size}, {3, 1}}},
      op::Join{{"put/a/../1", "/b"}, "/d/a"},
      op::Create{"/d/log", 0, 3, true},
      op::Grow{"/d/log", 0, {4, 5}, 10},
      op::Grow{"/d/log", 0, {6, 7}, 10},
      op::Rename{"/d", "/e"},
      op::RolledBack{true},
      op::Begin{{2, 10}},
      op::Remove{"/e/a"}};
  std::string frames;
  for (const Operation& operation : operations) {
    const std::string bytes = to_bytes(std::vector{operation});
    frames += static_cast<char>(bytes.size()) + bytes;
  }
  return {'\0' + log_of(frames), '\1' + frames, '\2' + frame_record(1, 1, "a"),
          "\2\5a\n\6b",          "\3\70\1\1",   "\3\20\377a"};
}

void test(std::string_view input) {
  const unsigned kind = take_byte(input) % 4;
  if (kind == 0) read_log(input);
  if (kind == 1) read_log(log_of(input));
  if (kind == 2) read_records(input);
  if (kind == 3) read_replica(input);
}

}  // namespace mr::fuzz
