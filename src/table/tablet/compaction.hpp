// When a tablet's SSTables are merged and when it is split, and the work of both.
#pragma once

#include "table/tablet/family_reader.hpp"

namespace mr::detail::tables {

// The most SSTables of one family that a read of one row may have to look into.
std::size_t depth_of(const TabletState& tablet);
// At this depth, writers wait for compactions.
inline constexpr std::size_t stalling_depth = 40;

// Neighbours of one family, oldest first, that are due to be merged; otherwise none.
std::vector<Sstable> choose_compaction(const TabletState& tablet);
// All of one family's.
std::vector<Sstable> sstables_of(const TabletState& tablet, FamilyId family);

// Writes one family of a view as a new SSTable, unless nothing of it is left. `check` is called now
// and then, and may throw.
std::optional<Sstable> write_family(const TabletView& view, const FamilySchema& family,
                                    bool keeps_deletes, SstableCache& cache, NewFiles& files,
                                    const std::function<void()>& check);
// The same for what some memtables hold of a tablet. It returns an SSTable for each family.
std::vector<Sstable> write_memtables(TabletView view, SstableCache& cache, NewFiles& files,
                                     const std::function<void()>& check);

// Halves the tablet until each piece is small enough, or is one row. The pieces share its SSTables.
std::vector<TabletState> split_tablet(const TabletState& tablet, std::uint64_t largest,
                                      SstableCache& cache);

}  // namespace mr::detail::tables
