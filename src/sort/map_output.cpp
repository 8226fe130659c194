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

constexpr auto place_in_index = [](const IndexEntry& entry) {
  return std::pair(entry.partition, entry.offset);
};

void append_pages(std::string_view index, std::size_t page_bytes,
                  std::vector<OutputIndex::Page>& pages) {
  for (std::size_t at = 0; at < index.size(); at += page_bytes) {
    const std::string_view page = index.substr(at, page_bytes);
    pages.push_back({load<IndexEntry>(page.data()).partition,
                     load<IndexEntry>(page.data() + page.size() - sizeof(IndexEntry)).partition,
                     checksum(page)});
  }
}

}  // namespace

void IndexWriter::open(SpillFile& file) {
  file_ = &file;
  entries_.clear();
  batches_.reset();
}

void IndexWriter::add(const IndexEntry& entry) {
  if (entries_.size() == most_) spill();
  if (entries_.size() == entries_.capacity())
    entries_.reserve(std::min(most_, 2 * entries_.size() + 64));
  entries_.push_back(entry);
}

void IndexWriter::spill() {
  if (!batches_) batches_.emplace(file_->space(), file_->name() + "-index");
  std::ranges::sort(entries_, {}, place_in_index);
  batches_->write(bytes_of(entries_.data(), entries_.size()));
  entries_.clear();
}

void IndexWriter::merge_batches(const auto& take) {
  struct Batch {
    std::uint64_t unread;  // these two count entries of the file
    std::uint64_t end;
    std::span<IndexEntry> buffer;
    std::span<IndexEntry> left;
  };
  batches_->close();
  const File file = File::open(batches_->path());
  const std::uint64_t total = batches_->size() / sizeof(IndexEntry);
  const std::size_t count = (total + most_ - 1) / most_;
  entries_.resize(std::max(most_, count));
  const std::size_t each = entries_.size() / count;
  const auto refill = [&](Batch& batch) {
    batch.left = batch.buffer.first(std::min<std::uint64_t>(each, batch.end - batch.unread));
    file.read_exactly(batch.unread * sizeof(IndexEntry), reinterpret_cast<char*>(batch.left.data()),
                      batch.left.size_bytes());
    batch.unread += batch.left.size();
  };
  std::vector<Batch> heap;
  for (std::size_t index = 0; index < count; ++index) {
    refill(
        heap.emplace_back(Batch{index * most_, std::min<std::uint64_t>((index + 1) * most_, total),
                                std::span(entries_).subspan(index * each, each)}));
  }
  const auto next_of = [](const Batch& batch) { return place_in_index(batch.left.front()); };
  for (std::ranges::make_heap(heap, std::greater{}, next_of); !heap.empty();) {
    std::ranges::pop_heap(heap, std::greater{}, next_of);
    Batch& batch = heap.back();
    take(batch.left.front());
    batch.left = batch.left.subspan(1);
    if (batch.left.empty()) refill(batch);
    batch.left.empty() ? heap.pop_back()
                       : void(std::ranges::push_heap(heap, std::greater{}, next_of));
  }
}

Location IndexWriter::seal() {
  if (batches_) spill();
  const Trailer trailer{.entries =
                            batches_ ? batches_->size() / sizeof(IndexEntry) : entries_.size()};
  const std::size_t page_bytes = OutputIndex::page_size(trailer.entries);
  std::vector<OutputIndex::Page> pages;
  const auto write = [&](std::string_view whole_pages) {
    append_pages(whole_pages, page_bytes, pages);
    file_->write(whole_pages);
  };
  if (batches_) {
    std::string page;
    merge_batches([&](const IndexEntry& entry) {
      if (page.append(bytes_of(&entry, 1)).size() == page_bytes) write(std::exchange(page, {}));
    });
    write(page);
    batches_.reset();
  } else {
    std::ranges::sort(entries_, {}, place_in_index);
    write(bytes_of(entries_.data(), entries_.size()));
  }
  const auto table = bytes_of(pages.data(), pages.size());
  file_->write(std::string(table).append(bytes_of(&trailer, 1)));
  return {file_->path(), file_->start(), file_->size(), checksum(table)};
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
  if (trailer.version == 1) append_pages(summed, page_bytes, pages_);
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
  // A few pages at a time, since the whole index may not fit in memory.
  constexpr std::ptrdiff_t step = 8;
  for (auto page = pages_.begin(); page != pages_.end();) {
    const auto first = std::exchange(page, page + std::min(step, pages_.end() - page));
    for (const IndexEntry& entry : find(first->first_partition, page[-1].last_partition + 1))
      all.largest_block = std::max(all.largest_block, entry.largest_block);
  }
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
