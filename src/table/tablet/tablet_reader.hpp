#pragma once

#include "table/tablet/family_reader.hpp"

namespace mr::detail::tables {

// The cells of a tablet that a filter lets through, by row, family and qualifier. It reads no
// SSTable of a family that is not wanted.
class TabletReader {
 public:
  // Refuses a filter that is wrong, or that asks for what the role may not read. The readahead is
  // for all its SSTables together.
  TabletReader(TabletView view, const Filter& filter, const std::string& role, SstableCache& cache,
               ReadMode mode);
  TabletReader(const TabletReader&) = delete;
  TabletReader& operator=(const TabletReader&) = delete;

  // The rows must be the tablet's.
  void seek(std::string_view start, std::string_view end);
  // Null at the end. It lasts until the next call.
  const Cell* next();
  // Whether the last cell is the first of its row.
  bool starts_row() const { return starts_row_; }
  const TabletView& view() const { return view_; }

 private:
  const TabletView view_;
  std::vector<FamilyReader> families_;
  FamilyReader* current_ = nullptr;
  std::string row_;
  bool starts_row_ = false;
  Cell cell_;
};

// Refuses as TabletReader does.
std::vector<FamilyQuery> queries_for(const Schema& schema, const Filter& filter,
                                     const std::string& role);

}  // namespace mr::detail::tables
