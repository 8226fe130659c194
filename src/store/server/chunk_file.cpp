#include "store/server/chunk_file.hpp"

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "store/server/disk_watchdog.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::string_view magic = "mrapp chunk 1\n\n\n";
constexpr std::size_t replica_header_size = 48;
constexpr std::size_t page_size = 4096;

}  // namespace

ChunkFile::ChunkFile(File file, const Config& config, ChunkId id)
    : file_(std::move(file)),
      store_(config.id),
      id_(id),
      data_start_(
          (replica_header_size + config.chunk_size / block_size * sizeof(Sum) + page_size - 1) /
          page_size * page_size) {}

void ChunkFile::fail(const char* why) const {
  throw ServiceError(Fault::damaged, quote(file_.path()) + ' ' + why);
}

std::size_t ChunkFile::read_at(std::uint64_t offset, std::span<char> to, bool only_cached) const {
  if (only_cached) return file_.read_cached_at(offset, to.data(), to.size());
  DiskWatchdog::step();
  return file_.read_at(offset, to.data(), to.size());
}

void ChunkFile::write_at(std::uint64_t offset, std::string_view bytes) {
  DiskWatchdog::step();
  file_.write_at(offset, bytes);
}

void ChunkFile::sync() {
  DiskWatchdog::long_step();
  file_.sync();
}

std::string ChunkFile::header_for(Version version) const {
  const std::string fields = std::string(magic) + to_bytes(std::tuple(store_, id_, version));
  return fields + to_bytes(checksum(fields));
}

void ChunkFile::set_version(Version version) { write_at(0, header_for(version)); }

Version ChunkFile::version() const {
  std::string header(replica_header_size, '\0');
  read_at(0, header);
  const auto version = load<Version>(header.data() + 32);
  if (header != header_for(version)) fail("has a damaged header");
  return version;
}

// With the block's place in it, so that good bytes in a wrong place fail too.
ChunkFile::Sum ChunkFile::sum_of(std::uint32_t block, std::string_view bytes) const {
  return {checksum(to_bytes(std::tuple(checksum(bytes), id_, std::uint64_t{block}))), bytes.size()};
}

bool ChunkFile::try_read(std::uint32_t offset, std::span<char> to, bool only_cached) const {
  std::uint32_t block = offset / block_size;
  std::vector<Sum> sums((to.size() + block_size - 1) / block_size);
  const std::span table(reinterpret_cast<char*>(sums.data()), sums.size() * sizeof(Sum));
  if (read_at(replica_header_size + block * sizeof(Sum), table, only_cached) != table.size() ||
      read_at(data_start_ + offset, to, only_cached) != to.size()) {
    return false;
  }
  std::string_view rest(to.data(), to.size());
  std::string longer;
  for (const Sum& sum : sums) {
    std::string_view bytes = rest.substr(0, block_size);
    rest.remove_prefix(bytes.size());
    if (sum.size < bytes.size() || sum.size > block_size) return false;
    if (sum.size > bytes.size()) {  // an append has gone past what the reader knows of
      longer.resize(sum.size);
      read_at(data_start_ + block * block_size, longer, only_cached);
      if (!longer.starts_with(bytes)) return false;
      bytes = longer;
    }
    if (sum_of(block++, bytes).checksum != sum.checksum) return false;
  }
  return true;
}

// Twice, since an append may have replaced the last block's tail between its checksum and it.
void ChunkFile::read(std::uint32_t offset, std::span<char> to) const {
  for (int tries = 0; tries < 2; ++tries) {
    if (try_read(offset, to, false)) return;
    file_.status();  // a network file system then drops what it cached before another node wrote
  }
  fail("fails its checksum");
}

bool ChunkFile::read_if_cached(std::uint32_t offset, std::span<char> to) const {
  return try_read(offset, to, true);
}

void ChunkFile::write_sums(std::uint32_t offset, std::string_view bytes) {
  std::vector<Sum> sums;
  for (std::uint32_t at = 0; at < bytes.size(); at += block_size) {
    sums.push_back(sum_of((offset + at) / block_size, bytes.substr(at, block_size)));
  }
  write_at(replica_header_size + offset / block_size * sizeof(Sum),
           {reinterpret_cast<const char*>(sums.data()), sums.size() * sizeof(Sum)});
}

void ChunkFile::write(std::uint32_t offset, std::string_view bytes) {
  // The piece before may have been refused while the disk hung.
  if (offset != 0 && file_.status().size != data_start_ + offset) fail("lacks a piece");
  write_sums(offset, bytes);
  write_at(data_start_ + offset, bytes);
}

void ChunkFile::append(std::uint32_t offset, std::string_view bytes) {
  const std::uint32_t start = offset / block_size * block_size;
  std::string blocks(offset - start, '\0');
  read(start, blocks);
  // An append that was never acknowledged is still under the checksum.
  if (file_.status().size > data_start_ + offset) {
    write_sums(start, blocks);
    sync();
  }
  write_at(data_start_ + offset, bytes);
  sync();
  write_sums(start, blocks.append(bytes));
  sync();
}

}  // namespace mr::detail::chunks
