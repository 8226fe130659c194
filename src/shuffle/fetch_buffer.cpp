#include "shuffle/fetch_buffer.hpp"

#include "sort/merge/merge_passes.hpp"

namespace mr::detail {
namespace {

Segment empty_segment(const Frame& frame) {
  return {{frame.task, frame.attempt}, frame.run, frame.largest_block};
}

void extend(Segment& segment, const Extent& next) {
  segment.size += next.size;
  Extent* const last = segment.extents.empty() ? nullptr : &segment.extents.back();
  if (last != nullptr && last->path == next.path &&
      (next.path != nullptr ? last->offset + last->size == next.offset
                            : last->memory + last->size == next.memory)) {
    last->size += next.size;
  } else {
    segment.extents.push_back(next);
  }
}

}  // namespace

FetchBuffer::FetchBuffer(Setup setup, const FetchRequest& request)
    : setup_(std::move(setup)), request_(request), partitions_(request.count) {}

FetchBuffer::~FetchBuffer() {
  setup_.pool->give_back(small_.pages);
  setup_.pool->give_back(large_.pages);
}

bool FetchBuffer::add(WorkerId source, std::string_view message) {
  const auto head = load<MessageHead>(message.data());
  ended_ += head.is_last;
  outputs_ += head.outputs;
  const bool complete = ended_ == setup_.sources;
  try {
    for (std::size_t at = sizeof head; at < message.size() && !failure_;) {
      const auto frame = load<Frame>(&message[at]);
      add_frame(source, frame, &message[at]);
      at += sizeof frame + frame.size;
    }
    if (complete && file_) file_->close();
    if (complete && outputs_ != setup_.maps) throw LostData({}, "some map output did not arrive");
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
  }
  return complete;
}

void FetchBuffer::add_frame(WorkerId source, const Frame& frame, const char* start) {
  Partition& partition = partition_of(frame.partition);
  const std::string_view bytes(start + sizeof frame, frame.size);
  if (frame.kind == Frame::Kind::reference) {
    const auto range = load<FileRange>(bytes.data());
    partition.bytes += range.size;
    extend(partition.segments.emplace_back(empty_segment(frame)),
           {nullptr, &setup_.local->files.at(range.file), range.offset, range.size});
    return;
  }
  partition.bytes += bytes.size();
  if (frame.kind == Frame::Kind::small && add_small(partition, {start, sizeof frame + frame.size}))
    return;
  if (frame.kind != Frame::Kind::next) {
    open_segments_[source] = partition.segments.size();
    partition.segments.push_back(empty_segment(frame));
  }
  add_piece(partition.segments.at(open_segments_.at(source)), bytes);
}

bool FetchBuffer::add_page(Pages& to, bool may_pass_share) {
  const bool has_share =
      small_.pages.size() + large_.pages.size() >= share_of_a_fetch(setup_.pool->pages());
  char* const page = has_share && !may_pass_share ? nullptr : setup_.pool->take();
  if (page == nullptr) return false;
  to.pages.push_back(page);
  to.room = setup_.pool->page_size();
  return true;
}

// False if there is no memory at all.
bool FetchBuffer::add_small(Partition& partition, std::string_view frame) {
  // Large segments must not leave the small ones so little that they are merged a few at a time.
  const auto has_room = [&] {
    return frame.size() <= small_.room ||
           add_page(small_, small_.pages.size() <= setup_.pool->pages() / 16);
  };
  if (partition.small.size() * segment_overhead >= setup_.budget.merge() / 2 || !has_room())
    merge_small();
  if (!has_room()) return false;
  char* const to = small_.pages.back() + setup_.pool->page_size() - small_.room;
  small_.room -= frame.copy(to, frame.size());
  partition.small.push_back(to);
  return true;
}

void FetchBuffer::add_piece(Segment& segment, std::string_view bytes) {
  while (!bytes.empty() && (large_.room > 0 || add_page(large_, false))) {
    char* const to = large_.pages.back() + setup_.pool->page_size() - large_.room;
    const std::size_t size = bytes.copy(to, large_.room);
    extend(segment, {to, nullptr, 0, size});
    large_.room -= size;
    bytes.remove_prefix(size);
  }
  if (bytes.empty()) return;
  extend(segment, {nullptr, &file().path(), file().size(), bytes.size()});
  file().write(bytes);
}

std::vector<Segment> FetchBuffer::take_small(Partition& partition) {
  std::vector<Segment> segments;
  segments.reserve(partition.small.size());
  for (const char* start : std::exchange(partition.small, {})) {
    const auto frame = load<Frame>(start);
    extend(segments.emplace_back(empty_segment(frame)),
           {start + sizeof frame, nullptr, 0, frame.size});
  }
  return segments;
}

void FetchBuffer::merge_small() {
  MergeBuffers buffers;
  Probe probe;
  for (Partition& partition : partitions_) {
    if (!partition.small.empty())
      partition.segments.push_back(
          merge_into(file(), take_small(partition), setup_.budget, buffers, probe));
  }
  setup_.pool->give_back(std::exchange(small_, {}).pages);
}

SpillFile& FetchBuffer::file() {
  if (!file_) file_.emplace(*setup_.space, "partition-" + std::to_string(request_.id));
  return *file_;
}

std::vector<std::uint64_t> FetchBuffer::bytes() const {
  std::vector<std::uint64_t> bytes(partitions_.size());
  std::ranges::transform(partitions_, bytes.begin(), &Partition::bytes);
  return bytes;
}

std::vector<Segment> FetchBuffer::take_segments(std::uint32_t partition) {
  if (failure_) std::rethrow_exception(failure_);
  std::vector<Segment> segments = take_small(partition_of(partition));
  std::ranges::move(std::exchange(partition_of(partition).segments, {}),
                    std::back_inserter(segments));
  return segments;
}

}  // namespace mr::detail
