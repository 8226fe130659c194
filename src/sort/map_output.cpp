#include "sort/map_output.hpp"

#include <algorithm>
#include <array>

#include "base/buffer.hpp"
#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "sort/segment_reader.hpp"

namespace mr::detail {
namespace {

// An output this small is read whole, with one call.
constexpr std::size_t small_output = 16 * KiB;

struct Trailer {
  std::uint64_t entries = 0;
  std::uint32_t version = 2;  // 1 has no table of pages
  std::array<char, 4> magic{'M', 'R', 'M', 'O'};
};

template <class T>
std::string_view bytes_of(const T* items, std::size_t count) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

std::vector<OutputIndex::Page> pages_of(std::string_view index) {
  const std::size_t page_bytes = OutputIndex::page_size(index.size() / sizeof(IndexEntry));
  std::vector<OutputIndex::Page> pages;
  for (std::size_t at = 0; at < index.size(); at += page_bytes) {
    const std::string_view page = index.substr(at, page_bytes);
    pages.push_back({load<IndexEntry>(page.data()).partition,
                     load<IndexEntry>(page.data() + page.size() - sizeof(IndexEntry)).partition,
                     checksum(page)});
  }
  return pages;
}

}  // namespace

Location seal_map_output(SpillFile& file, std::vector<IndexEntry>& index) {
  std::ranges::sort(index, {},
                    [](auto& entry) { return std::pair(entry.partition, entry.offset); });
  const auto entries = bytes_of(index.data(), index.size());
  const auto pages = pages_of(entries);
  const auto table = bytes_of(pages.data(), pages.size());
  const Trailer trailer{.entries = index.size()};
  file.write(entries);
  file.write(std::string(table).append(bytes_of(&trailer, 1)));
  return {file.path(), file.start(), file.size(), checksum(table)};
}

OutputIndex::OutputIndex(Origin origin, const Location& location, ReadCache& cache)
    : origin_(origin), location_(location), cache_(cache) {
  if (location.size < sizeof(Trailer)) fail();
  const std::uint64_t tail = location.size <= small_output ? location.size : tail_size;
  read(location.size - tail, tail);
  const std::uint64_t end = location.size - sizeof(Trailer);
  const auto trailer = load<Trailer>(read(end, sizeof(Trailer)).data());
  entries_ = trailer.entries;
  if (trailer.magic != Trailer{}.magic || trailer.version < 1 || trailer.version > 2 ||
      entries_ > end / sizeof(IndexEntry))
    fail();
  const std::uint64_t index_size = entries_ * sizeof(IndexEntry);
  const std::size_t page_bytes = page_size(entries_);
  const std::uint64_t table_size =
      trailer.version == 1 ? 0 : (index_size + page_bytes - 1) / page_bytes * sizeof(Page);
  if (index_size + table_size > end) fail();
  index_offset_ = end - table_size - index_size;
  const std::string_view summed =
      trailer.version == 1 ? read(index_offset_, index_size) : read(end - table_size, table_size);
  if (checksum(summed) != location.checksum) fail();
  if (trailer.version == 1) pages_ = pages_of(summed);
  for (std::size_t at = 0; at < table_size; at += sizeof(Page))
    pages_.push_back(load<Page>(&summed[at]));
}

std::vector<IndexedSegment> OutputIndex::find(std::uint32_t first, std::uint32_t end) const {
  const auto from =
      std::ranges::partition_point(pages_, [&](auto& page) { return page.last_partition < first; });
  const auto to =
      std::ranges::partition_point(pages_, [&](auto& page) { return page.first_partition < end; });
  std::vector<IndexedSegment> found;
  if (from >= to) return found;
  const std::size_t page_bytes = page_size(entries_);
  const std::uint64_t begin = (from - pages_.begin()) * page_bytes;
  const std::string_view bytes =
      read(index_offset_ + begin,
           std::min((to - from) * page_bytes, entries_ * sizeof(IndexEntry) - begin));
  for (auto page = from; page != to; ++page) {
    if (checksum(bytes.substr((page - from) * page_bytes, page_bytes)) != page->checksum) fail();
  }
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(IndexEntry)) {
    auto entry = load<IndexEntry>(&bytes[at]);
    if (entry.partition < first || entry.partition >= end) continue;
    entry.offset += location_.offset;
    const bool next_run = !found.empty() && found.back().partition == entry.partition;
    found.push_back({entry, next_run ? found.back().run + 1 : 0});
  }
  return found;
}

OutputIndex::Gap OutputIndex::gap_around(std::uint32_t partition) const {
  const auto page = std::ranges::lower_bound(pages_, partition, {}, &Page::last_partition);
  if (page == pages_.end() || page->first_partition > partition) {
    return {page == pages_.begin() ? 0 : page[-1].last_partition + 1,
            page == pages_.end() ? UINT32_MAX : page->first_partition};
  }
  const auto near = find(page->first_partition, page->last_partition + 1);
  const auto next = std::ranges::lower_bound(near, partition, {}, &IndexEntry::partition);
  return {next[-1].partition + 1, next->partition};
}

std::vector<Segment> OutputIndex::segments_of(std::uint32_t partition) const {
  std::vector<Segment> segments;
  for (const IndexedSegment& each : find(partition, partition + 1))
    segments.push_back({origin_,
                        each.run,
                        each.largest_block,
                        each.size,
                        {{nullptr, &location_.path, each.offset, each.size}}});
  return segments;
}

void OutputIndex::verify(Probe& probe) const {
  Segment all{.origin = origin_,
              .size = index_offset_,
              .extents = {{nullptr, &location_.path, location_.offset, index_offset_}}};
  for (const IndexEntry& entry : find(0, UINT32_MAX))
    all.largest_block = std::max(all.largest_block, entry.largest_block);
  const Buffer buffer(std::max<std::size_t>(all.largest_block, 256 * KiB));
  SegmentReader reader(all, {buffer.data(), buffer.size()}, cache_.files);
  while (reader.next_block()) probe.beat();
}

std::string_view OutputIndex::read(std::uint64_t offset, std::size_t size) const {
  try {
    return cache_.read(location_.path, location_.offset + offset, size);
  } catch (const IoError& error) {
    throw LostData(origin_, error.what());
  }
}

void OutputIndex::fail() const {
  throw LostData(origin_, "the map output in " + quote(location_.path) + " is damaged");
}

}  // namespace mr::detail
