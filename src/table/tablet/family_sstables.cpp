#include "table/tablet/family_sstables.hpp"

#include "base/checksum.hpp"
#include "base/fields.hpp"

namespace mr::detail::tables {
namespace {

constexpr std::size_t largest_cached_row = 16 * KiB;
constexpr std::string_view too_large = "-";  // shorter than any entry

bool is_one_row(std::string_view start, std::string_view end) {
  return end.size() == start.size() + 1 && end.back() == '\0' && end.starts_with(start);
}

std::string entries_of(std::string_view row, MergedSources& merged) {
  std::string entries;
  for (const Source* entry = nullptr;
       (entry = merged.top()) != nullptr && entry->key.starts_with(row); merged.next()) {
    if (entries.size() + entry->key.size() + entry->value.size() > largest_cached_row)
      return std::string(too_large);
    put_text(entries, entry->key);
    put_text(entries, entry->value);
    put_size(entries, entry->sequence);
  }
  entries.shrink_to_fit();
  return entries;
}

}  // namespace

FamilySstables::FamilySstables(const TabletState& tablet, FamilyId family, SstableCache& cache,
                               ReadMode mode)
    : cache_(cache), mode_(mode) {
  std::string sums;
  for (const Sstable& sstable : tablet.sstables) {
    if (sstable.family != family) continue;
    sstables_.push_back({&sstable});
    put_number(sums, sstable.checksum);
  }
  contents_ = checksum(sums);
}

void FamilySstables::seek(std::string_view start, std::string_view end, std::string_view target,
                          MergedSources& merged) {
  const auto read = [&] {
    MergedSources own;
    add_sources(start, end, target, own);
    return entries_of(target, own);
  };
  if (mode_.fills_cache && !sstables_.empty() && is_one_row(start, end) &&
      cache_.find_row(contents_, target, std::cref(read), cached_.entries) &&
      cached_.entries != too_large) {
    cached_.seek(target);
    return merged.add(cached_);
  }
  add_sources(start, end, target, merged);
}

void FamilySstables::add_sources(std::string_view start, std::string_view end,
                                 std::string_view target, MergedSources& merged) {
  const bool has_filter = is_one_row(start, end);
  std::uint64_t sequence = 0;
  for (auto& [sstable, reader, source] : sstables_) {
    ++sequence;
    if (start >= sstable->rows.end || (!end.empty() && end <= sstable->rows.start)) continue;
    if (!reader) reader = cache_.open(*sstable);
    if (has_filter && !reader->may_hold(target)) continue;
    if (!source) source = reader->source(sequence, mode_);
    source->seek(target);
    merged.add(*source);
  }
}

void FamilySstables::CachedRow::seek(std::string_view target) {
  offset = 0;
  for (next(); !done() && key < target;) next();
}

void FamilySstables::CachedRow::next() {
  FieldReader fields(std::string_view(entries).substr(offset));
  key = {};
  if (fields.done()) return;
  key = fields.text();
  value = fields.text();
  sequence = fields.size();
  offset = entries.size() - fields.rest().size();
}

}  // namespace mr::detail::tables
