#include "store/client/file_reader.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace mr::detail::chunks {

void FileReader::relocate(std::uint64_t index, bool afresh) const {
  const FileStatus expected = status();
  const auto located = client_->locate(opened_->entry.path, index, afresh ? nullptr : &expected);
  if (located->first_chunk != opened_->first_chunk ||
      index - located->index >= located->chunks.size()) {
    if (!afresh) return relocate(index, true);
    throw ServiceError(Fault::failed,
                       quote(store_name(opened_->entry.path)) + " was replaced while it was read");
  }
  located_ = located;
}

const ChunkRef& FileReader::chunk_at(std::uint64_t index) const {
  if (index - located_->index >= located_->chunks.size()) relocate(index, false);
  return located_->chunks[index - located_->index];
}

// Replicas move, so it asks the master again for as long as that has others to offer.
void FileReader::read_blocks(std::uint64_t index, std::uint32_t offset, std::span<char> to) const {
  for (ChunkRef chunk = chunk_at(index);;) {
    if (std::exchange(local_id_, chunk.id) != chunk.id) local_.reset();
    if (client_->read_chunk(chunk, offset, to, local_)) return;
    relocate(index, true);
    const ChunkRef tried = std::exchange(chunk, chunk_at(index));
    if (std::ranges::all_of(
            chunk.disks, [&](DiskId disk) { return std::ranges::count(tried.disks, disk) != 0; })) {
      throw ServiceError(Fault::failed, lost_files_message({store_name(opened_->entry.path)}));
    }
  }
}

std::size_t FileReader::read_some(std::uint64_t offset, std::span<char> to) const {
  if (offset - kept_offset_ < kept_.size())
    return kept_.copy(to.data(), to.size(), offset - kept_offset_);
  const std::uint64_t chunk_size = client_->chunk_size();
  const std::uint64_t index = offset / chunk_size;
  const auto within = static_cast<std::uint32_t>(offset % chunk_size);
  const ChunkRef& chunk = chunk_at(index);
  if (within >= chunk.length) {  // the padding after appended records
    const std::size_t size = std::min<std::size_t>(to.size(), chunk_size - within);
    std::fill_n(to.data(), size, '\0');
    return size;
  }
  const bool is_local = client_->reads_locally(chunk);
  const std::uint32_t start = within / block_size * block_size;
  const std::size_t left = chunk.length - start;
  if (is_local && start == within && to.size() >= std::min<std::size_t>(left, block_size)) {
    const std::size_t size = std::min<std::size_t>(
        to.size() >= left ? left : to.size() / block_size * block_size, piece_size);
    read_blocks(index, start, to.first(size));
    return size;
  }
  // From another node it fetches more the longer the reader has gone straight on in this chunk.
  const std::uint64_t wanted =
      is_local ? 1
               : within - start +
                     std::max<std::uint64_t>(to.size(), std::min<std::uint64_t>(run_, within) / 2);
  std::string blocks = std::exchange(kept_, {});
  blocks.resize(std::min<std::size_t>(
      {left, (wanted + block_size - 1) / block_size * block_size, 4 * piece_size}));
  read_blocks(index, start, blocks);
  kept_ = std::move(blocks);
  kept_offset_ = index * chunk_size + start;
  return read_some(offset, to);
}

std::size_t FileReader::read(std::uint64_t offset, char* to, std::size_t size) const {
  size = std::min<std::uint64_t>(size, opened_->entry.size - std::min(offset, opened_->entry.size));
  if (offset != next_) run_ = 0;
  for (std::size_t done = 0; done < size;)
    done += read_some(offset + done, {to + done, size - done});
  run_ += size;
  next_ = offset + size;
  return size;
}

}  // namespace mr::detail::chunks
