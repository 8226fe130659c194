#include "shuffle/message_packer.hpp"

#include <numeric>

#include "base/clock.hpp"
#include "base/errors.hpp"

namespace mr::detail {

MessagePacker::MessagePacker(WorkerId self, std::shared_ptr<const SiteOutputs> outputs,
                             const Budget& budget, std::size_t sites, Events events)
    : self_(self),
      site_(std::move(outputs)),
      slots_(budget.messages(), sites),
      small_(small_segment(budget)),
      events_(std::move(events)),
      memory_(slots_.count * slots_.size),
      waiting_(static_cast<double>(site_->site) / static_cast<double>(sites)),
      free_slots_(slots_.count) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

void MessagePacker::request(WorkerId from, const FetchRequest& request) {
  const std::lock_guard lock(mutex_);
  if (request.count > 0) return waiting_.push({from, request});
  waiting_.cancel(from, request.id);
  cancelled_.emplace_back(from, request.id);
}

void MessagePacker::release(const ShuffleFlow::Message& message) {
  const std::lock_guard lock(mutex_);
  free_slots_.push_back(message.slot);
  if (--slots_of_[message.peer] == 0) slots_of_.erase(message.peer);
}

// Under the lock.
void MessagePacker::take_slot(Lane& lane) {
  if (lane.slot != none || free_slots_.empty() ||
      slots_of_[lane.from] >= slots_.share(lanes_.size()))
    return;
  ++slots_of_[lane.from];
  lane.slot = free_slots_.back();
  lane.used = sizeof(MessageHead);
  free_slots_.pop_back();
}

std::vector<MessagePacker::Lane*> MessagePacker::choose_lanes() {
  const std::lock_guard lock(mutex_);
  for (const auto& [from, id] : std::exchange(cancelled_, {})) {
    lanes_.remove_if([&, cancelled = std::pair(from, id)](const Lane& lane) {
      if (std::pair(lane.from, lane.request.id) != cancelled) return false;
      if (lane.slot != none) free_slots_.push_back(lane.slot);
      if (lane.slot != none) --slots_of_[lane.from];
      return true;
    });
  }
  while (lanes_.size() < slots_.lanes) {
    const auto next = waiting_.pop();
    if (!next) break;
    lanes_.push_back({*next, furthest_, furthest_ + site_->outputs.size()});
  }
  std::vector<Lane*> chosen;
  for (Lane& lane : lanes_) {
    take_slot(lane);
    if (lane.slot == none || (!chosen.empty() && lane.position > chosen[0]->position)) continue;
    if (!chosen.empty() && lane.position < chosen[0]->position) chosen.clear();
    chosen.push_back(&lane);
  }
  return chosen;
}

void MessagePacker::work() {
  for (std::vector<Lane*> lanes; !stopped_ && !(lanes = choose_lanes()).empty();) {
    const auto ended =
        std::ranges::find_if(lanes, [](Lane* lane) { return lane->position == lane->end; });
    if (ended == lanes.end()) {
      const double began = steady_seconds();
      pack_output(lanes);
      served_microseconds_ += static_cast<std::uint64_t>((steady_seconds() - began) * 1e6);
      continue;
    }
    ship(**ended, true);
    lanes_.remove_if([&](const Lane& lane) { return &lane == *ended; });
  }
  // A network file system cannot remove a file that is open.
  if (lanes_.empty() || stopped_) cache_ = {};
}

const Location& MessagePacker::location_of(const SiteOutputs::Output& output) {
  location_.path = site_->files[output.file];
  location_.offset = output.offset;
  location_.size = output.size;
  location_.checksum = output.checksum;
  return location_;
}

// Finds the segments of the lanes that are new to this output, with one read for neighbours.
void MessagePacker::look_up(std::span<Lane*> lanes, const SiteOutputs::Output& output) {
  std::vector<Lane*> arrived;
  OutputIndex::Gap& gap = gaps_[&output - site_->outputs.data()];
  for (Lane* lane : lanes) {
    if (lane->segments) continue;
    lane->segments.emplace();
    if (lane->request.first < gap.first || lane->request.end() > gap.end) arrived.push_back(lane);
  }
  if (arrived.empty()) return;
  std::ranges::sort(arrived, {}, [](Lane* lane) { return lane->request.first; });
  const OutputIndex index({output.task, output.attempt}, location_of(output), cache_);
  for (auto first = arrived.begin(); first != arrived.end();) {
    auto last = first;
    std::uint32_t end = (*first)->request.end();
    for (; last != arrived.end() && (*last)->request.first <= end + widest_gap_in_partitions;
         ++last)
      end = std::max(end, (*last)->request.end());
    const auto found = index.find((*first)->request.first, end);
    if (found.empty()) gap = index.gap_around((*first)->request.first);
    for (; first != last; ++first) {
      const FetchRequest& request = (*first)->request;
      auto& segments = *(*first)->segments;
      std::copy_if(std::ranges::lower_bound(found, request.first, {}, &IndexEntry::partition),
                   std::ranges::lower_bound(found, request.end(), {}, &IndexEntry::partition),
                   std::back_inserter(segments),
                   [&](const IndexEntry& entry) { return request.has(entry.partition); });
      std::ranges::sort(segments, std::greater{}, &IndexEntry::offset);
    }
  }
}

// Takes the lanes through one output in the order of the file, as far as each has room.
void MessagePacker::pack_output(std::span<Lane*> lanes) {
  const SiteOutputs::Output& output = site_->outputs[lanes[0]->position % site_->outputs.size()];
  const std::string& path = site_->files[output.file];
  bool lost = false;
  try {
    ++beats_;
    look_up(lanes, output);
    struct Wanted {
      std::uint64_t offset;
      std::uint64_t size;
      Lane* lane;
    };
    std::vector<Wanted> steps;
    for (Lane* lane : lanes) {
      for (const IndexEntry& each : *lane->segments)
        steps.push_back({each.offset, each.size, lane});
    }
    std::ranges::sort(steps, {}, &Wanted::offset);
    for (auto step = steps.begin(); step != steps.end() && !stopped_; ++step) {
      if (step->lane->slot == none) continue;
      if (step->size <= small_ && !cache_.holds(path, step->offset, step->size)) {
        std::uint64_t end = step->offset;
        for (auto next = step;
             next != steps.end() && next->size <= small_ && next->offset <= end + widest_gap &&
             next->offset + next->size <= step->offset + slots_.size / 2;
             ++next) {
          end = std::max(end, next->offset + next->size);
        }
        ++beats_;
        cache_.read(path, step->offset, end - step->offset);
      }
      pack_segment(*step->lane, output);
    }
  } catch (const std::exception& error) {
    lost = true;
    report_loss(output, error.what());
  }
  for (Lane* lane : lanes) {
    if (!lost && !lane->segments->empty()) continue;
    lane->outputs += lost ? 0 : 1;
    lane->segments.reset();
    lane->sent = 0;
    furthest_ = std::max(furthest_, ++lane->position);
  }
}

// Packs the lane's next segment, or as much of it as there are slots for.
void MessagePacker::pack_segment(Lane& lane, const SiteOutputs::Output& output) {
  const IndexedSegment segment = lane.segments->back();
  const std::string& path = site_->files[output.file];
  const FileRange range{output.file, segment.offset, segment.size};
  Frame frame{Frame::Kind::small, 0,           segment.partition,    output.task,
              output.attempt,     segment.run, segment.largest_block};
  while (lane.sent < segment.size && lane.slot != none) {
    const std::uint64_t left = segment.size - lane.sent;
    const std::size_t room = slots_.size - lane.used;
    if (room < sizeof frame + std::max(sizeof range, std::min<std::uint64_t>(left, small_))) {
      ship(lane, false);
      continue;
    }
    char* const start = memory_.data() + lane.slot * slots_.size + lane.used;
    char* const to = start + sizeof frame;
    frame.size = static_cast<std::uint32_t>(std::min<std::uint64_t>(left, room - sizeof frame));
    if (segment.size <= small_) {
      cache_.read(path, segment.offset, frame.size).copy(to, frame.size);
    } else if (lane.from == self_) {
      frame.kind = Frame::Kind::reference;
      frame.size = sizeof range;
      store(to, range);
    } else {
      frame.kind = lane.sent == 0 ? Frame::Kind::first : Frame::Kind::next;
      ++beats_;
      cache_.files.read(path, segment.offset + lane.sent, to, frame.size);
    }
    store(start, frame);
    lane.used += sizeof frame + frame.size;
    served_bytes_ += frame.size;
    lane.sent += frame.kind == Frame::Kind::reference ? left : frame.size;
  }
  if (lane.sent < segment.size) return;
  lane.sent = 0;
  lane.segments->pop_back();
}

void MessagePacker::ship(Lane& lane, bool is_last) {
  store(memory_.data() + lane.slot * slots_.size,
        MessageHead{lane.request.id, is_last ? 1U : 0U, is_last ? lane.outputs : 0});
  events_.packed(
      {lane.from, std::exchange(lane.slot, none), static_cast<std::uint32_t>(lane.used)});
  const std::lock_guard lock(mutex_);
  if (!is_last) take_slot(lane);
}

// One loss ends the epoch, and is seldom alone. So the first time it looks at all outputs.
void MessagePacker::report_loss(const SiteOutputs::Output& output, const std::string& cause) {
  if (std::exchange(audited_, true)) return;
  message::OutputsLost report{{{output.task, output.attempt}}, cause};
  for (const SiteOutputs::Output& other : site_->outputs) {
    try {
      ++beats_;
      if (&other != &output && !stopped_) OutputIndex({}, location_of(other), cache_).find(0, 1);
    } catch (const std::exception&) {
      report.lost.push_back({other.task, other.attempt});
    }
  }
  events_.lost(std::move(report));
}

}  // namespace mr::detail
