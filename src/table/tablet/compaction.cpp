#include "table/tablet/compaction.hpp"

#include <span>

namespace mr::detail::tables {
namespace {

constexpr std::size_t due_depth = 16;
constexpr std::size_t due_count = 48;  // even if they do not overlap
constexpr std::size_t widest_merge = 32;
constexpr std::size_t narrowest_merge = 4;

std::set<FamilyId> families_in(const TabletState& tablet) {
  std::set<FamilyId> families;
  for (const Sstable& sstable : tablet.sstables) families.insert(sstable.family);
  return families;
}

std::size_t depth_in(const TabletState& tablet, FamilyId family) {
  std::vector<std::pair<std::string_view, int>> edges;
  for (const Sstable& sstable : tablet.sstables) {
    if (sstable.family != family) continue;
    edges.emplace_back(sstable.rows.start, 1);
    edges.emplace_back(sstable.rows.end, -1);
  }
  std::ranges::sort(edges);
  int depth = 0;
  int deepest = 0;
  for (const auto& [row, step] : edges) deepest = std::max(deepest, depth += step);
  return static_cast<std::size_t>(deepest);
}

// The most neighbours of which none is over a quarter of the whole, so that a byte which is
// rewritten lands in an SSTable four times as large. Failing that, the smallest few.
std::vector<Sstable> choose_neighbours(const std::vector<Sstable>& all) {
  std::tuple<std::size_t, std::uint64_t> best{0, 0};
  std::span<const Sstable> chosen;
  for (std::size_t first = 0; first < all.size(); ++first) {
    std::uint64_t total = 0;
    std::uint64_t largest = 0;
    for (std::size_t count = 1; count <= std::min(widest_merge, all.size() - first); ++count) {
      total += all[first + count - 1].share;
      largest = std::max(largest, all[first + count - 1].share);
      const std::tuple merit(4 * largest <= total ? count : 0, UINT64_MAX - total);
      if (count < narrowest_merge || merit <= best) continue;
      best = merit;
      chosen = std::span(all).subspan(first, count);
    }
  }
  return {chosen.begin(), chosen.end()};
}

std::string as_key(std::string_view row) {
  std::string key;
  append_key_text(key, row);
  return key;
}

TabletState part_of(const TabletState& tablet, RowRange rows, SstableCache& cache) {
  TabletState part = tablet;
  part.sstables.clear();
  for (const Sstable& sstable : tablet.sstables) {
    const auto own = intersection(sstable.rows, rows);
    if (!own) continue;
    Sstable& shared = part.sstables.emplace_back(sstable);
    if (own->start == sstable.rows.start && own->end == sstable.rows.end) continue;
    const auto reader = cache.open(sstable);
    shared.rows = *own;
    shared.share = reader->offset_of(as_key(own->end)) - reader->offset_of(as_key(own->start)) + 1;
  }
  part.rows = std::move(rows);
  return part;
}

// A row of the tablet that has about half of its bytes before it, and is not its first.
std::optional<std::string> middle_row(const TabletState& tablet, SstableCache& cache) {
  std::vector<std::string> rows;
  std::string_view first = tablet.sstables.at(0).rows.start;
  for (const Sstable& sstable : tablet.sstables) {
    first = std::min<std::string_view>(first, sstable.rows.start);
    const auto reader = cache.open(sstable);
    const auto some = reader->some_rows();
    const auto end = std::ranges::lower_bound(some, as_key(sstable.rows.end));
    for (auto row = std::ranges::lower_bound(some, as_key(sstable.rows.start)); row < end; ++row)
      decode_key_text(*row, rows.emplace_back());
  }
  std::ranges::sort(rows);
  rows.erase(rows.begin(), std::ranges::upper_bound(rows, first, std::less<>{}));
  const auto size_before = [&](const std::string& row) {
    return part_of(tablet, {tablet.rows.start, row}, cache).size();
  };
  auto middle = std::ranges::partition_point(
      rows, [&](const std::string& row) { return size_before(row) < tablet.size() / 2; });
  if (middle == rows.end() && !rows.empty()) --middle;
  return middle == rows.end() ? std::nullopt : std::optional(*middle);
}

}  // namespace

std::size_t depth_of(const TabletState& tablet) {
  std::size_t depth = 0;
  for (const FamilyId family : families_in(tablet))
    depth = std::max(depth, depth_in(tablet, family));
  return depth;
}

std::vector<Sstable> sstables_of(const TabletState& tablet, FamilyId family) {
  std::vector<Sstable> own;
  std::ranges::copy_if(tablet.sstables, std::back_inserter(own),
                       [&](const Sstable& sstable) { return sstable.family == family; });
  return own;
}

std::vector<Sstable> choose_compaction(const TabletState& tablet) {
  if (tablet.sstables.size() < due_depth) return {};
  for (const FamilyId family : families_in(tablet)) {
    const std::vector<Sstable> all = sstables_of(tablet, family);
    if (all.size() >= due_count || depth_in(tablet, family) >= due_depth)
      return choose_neighbours(all);
  }
  return {};
}

std::optional<Sstable> write_family(const TabletView& view, const FamilySchema& family,
                                    bool keeps_deletes, SstableCache& cache, NewFiles& files,
                                    const std::function<void()>& check) {
  FamilyReader reader(view, {.family = &family, .keeps_deletes = keeps_deletes}, cache,
                      {.readahead = 128 * KiB});
  reader.seek(view.state->rows.start, view.state->rows.end);
  if (reader.done()) return std::nullopt;
  auto [file, name] = files.create();
  const auto writer = SstableWriter::make(file, 0, *view.schema, family);
  for (std::uint64_t count = 0; !reader.done(); reader.next()) {
    if (++count % 1024 == 0) check();
    writer->add(reader.entry().key, reader.entry().value);
  }
  Sstable made = writer->finish();
  file.start_writeback();
  file.close();
  made.file = std::move(name);
  return made;
}

std::vector<Sstable> write_memtables(TabletView view, SstableCache& cache, NewFiles& files,
                                     const std::function<void()>& check) {
  const std::set<FamilyId> stored = families_in(*view.state);
  view.state =
      std::make_shared<const TabletState>(TabletState{view.state->table, view.state->rows});
  std::vector<Sstable> made;
  for (const FamilySchema& family : view.schema->families) {
    if (auto sstable = write_family(view, family, stored.contains(family.id), cache, files, check))
      made.push_back(std::move(*sstable));
  }
  return made;
}

std::vector<TabletState> split_tablet(const TabletState& tablet, std::uint64_t largest,
                                      SstableCache& cache) {
  std::vector<TabletState> pieces;
  for (std::vector<TabletState> left{tablet}; !left.empty();) {
    TabletState next = std::move(left.back());
    left.pop_back();
    const auto middle = next.size() > largest ? middle_row(next, cache) : std::nullopt;
    if (!middle) {
      pieces.push_back(std::move(next));
      continue;
    }
    left.push_back(part_of(next, {*middle, next.rows.end}, cache));
    left.push_back(part_of(next, {next.rows.start, *middle}, cache));
  }
  return pieces;
}

}  // namespace mr::detail::tables
