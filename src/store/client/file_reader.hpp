#pragma once

#include "store/client/client.hpp"

namespace mr::detail::chunks {

// A file as it was when it was opened. If it is replaced or removed meanwhile, a read may fail,
// but never gives another file's bytes.
class FileReader final : public OpenFile {
 public:
  FileReader(std::string path, std::shared_ptr<Client> client,
             std::shared_ptr<const Located> located)
      : OpenFile(std::move(path)), client_(std::move(client)), opened_(std::move(located)) {}

  FileStatus status() const override { return to_status(opened_->entry); }

 private:
  std::size_t read(std::uint64_t offset, char* to, std::size_t size) const override;
  const ChunkRef& chunk_at(std::uint64_t index) const;
  void relocate(std::uint64_t index, bool afresh) const;
  std::size_t read_some(std::uint64_t offset, std::span<char> to) const;
  void read_blocks(std::uint64_t index, std::uint32_t offset, std::span<char> to) const;

  std::shared_ptr<Client> client_;
  std::shared_ptr<const Located> opened_;
  // The rest is a cache.
  mutable std::shared_ptr<const Located> located_ = opened_;
  mutable std::shared_ptr<const ChunkFile> local_;
  mutable ChunkId local_id_ = 0;
  mutable std::string kept_;  // whole blocks
  mutable std::uint64_t kept_offset_ = 0;
  mutable std::uint64_t run_ = 0;  // bytes read in sequence, up to next_
  mutable std::uint64_t next_ = 0;
};

}  // namespace mr::detail::chunks
