// What the writer and the reader of SSTables share. Only a build with LevelDB includes it.
#pragma once

#include <leveldb/env.h>
#include <leveldb/filter_policy.h>

#include "table/tablet/block_cache.hpp"
#include "table/tablet/sstable.hpp"

namespace mr::detail::tables {

inline leveldb::Slice slice_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }
inline std::string_view view_of(const leveldb::Slice& slice) {
  return {slice.data(), slice.size()};
}

inline const leveldb::FilterPolicy& bloom() {
  static const leveldb::FilterPolicy* const policy = leveldb::NewBloomFilterPolicy(10);
  return *policy;
}

// Of the rows from this one up to the next filter's. What it holds is their checksums.
struct RowFilter {
  std::string first_row;
  std::string bits;
  MR_FIELDS(first_row, bits)
};

struct RowIndex {
  std::vector<RowFilter> filters;
  std::vector<std::string> samples;  // at which a tablet may be split
  MR_FIELDS(filters, samples)
};

struct SstableFooter {
  std::uint64_t table_size = 0;  // LevelDB's part
  std::uint64_t sum = 0;         // of the filters, and of LevelDB's footer, which has none
  std::array<char, 8> magic{'M', 'R', 'S', 'S', 'T', ' ', '1', '\n'};
};
inline constexpr std::size_t leveldb_footer_size = 48;

// LevelDB is built without exceptions, so none may pass through it.
leveldb::Status guarded(std::exception_ptr& failure, const auto& work) {
  try {
    if (!failure) work();
  } catch (...) {
    failure = std::current_exception();
  }
  return failure ? leveldb::Status::IOError("") : leveldb::Status::OK();
}

std::shared_ptr<const SstableReader> open_sstable(const std::string& path, const Sstable& sstable,
                                                  std::shared_ptr<BlockCache> blocks);

}  // namespace mr::detail::tables
