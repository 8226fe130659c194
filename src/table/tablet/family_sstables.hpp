#pragma once

#include "table/tablet/merged_sources.hpp"
#include "table/tablet/sstable.hpp"

namespace mr::detail::tables {

// The SSTables of one family in a tablet. It opens only those that may have the rows of a read.
class FamilySstables {
 public:
  // The tablet must outlast it.
  FamilySstables(const TabletState& tablet, FamilyId family, SstableCache& cache, ReadMode mode);

  // Adds their sources for these rows, which last until the next call. `target` is the first row,
  // as a key has it.
  void seek(std::string_view start, std::string_view end, std::string_view target,
            MergedSources& merged);

 private:
  struct OpenSstable {
    const Sstable* sstable = nullptr;
    std::shared_ptr<const SstableReader> reader;
    std::unique_ptr<Source> source;
  };

  // All that the SSTables have for one row: a key, a value and a sequence for each entry.
  struct CachedRow final : Source {
    void seek(std::string_view target) override;
    void next() override;

    std::string entries;
    std::size_t offset = 0;
  };

  void add_sources(std::string_view start, std::string_view end, std::string_view target,
                   MergedSources& merged);

  SstableCache& cache_;
  const ReadMode mode_;
  std::vector<OpenSstable> sstables_;
  std::uint64_t contents_ = 0;  // a checksum of them all
  CachedRow cached_;
};

}  // namespace mr::detail::tables
