#pragma once

#include "store/client/client.hpp"

namespace mr::detail::chunks {

// A file as it was when it was opened. If it is replaced or removed meanwhile, a read may fail,
// but never gives another file's bytes.
class FileReader final : public StoredFile {
 public:
  FileReader(std::shared_ptr<Client> client, std::shared_ptr<const Located> located)
      : client_(std::move(client)), located_(std::move(located)), opened_(located_) {}

  FileStatus status() const override { return to_status(opened_->entry); }
  std::size_t read_at(std::uint64_t offset, char* to, std::size_t size) override;
  std::vector<std::string> nodes_at(std::uint64_t offset) override;

 private:
  const ChunkRef& chunk_at(std::uint64_t index);
  void relocate(std::uint64_t index, bool afresh);
  std::size_t read_some(std::uint64_t offset, std::span<char> to);
  void read_blocks(std::uint64_t index, std::uint32_t offset, std::span<char> to);

  std::shared_ptr<Client> client_;
  std::shared_ptr<const Located> located_;
  std::shared_ptr<const Located> opened_;
  std::shared_ptr<const ChunkFile> local_;
  ChunkId local_id_ = 0;
  std::string kept_;  // whole blocks
  std::uint64_t kept_offset_ = 0;
  std::uint64_t run_ = 0;  // bytes read in sequence, up to next_
  std::uint64_t next_ = 0;
};

}  // namespace mr::detail::chunks
