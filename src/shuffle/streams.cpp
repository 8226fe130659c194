#include "shuffle/streams.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

// Comes before each piece of a segment. A stream's last frame has no bytes, and in `task` the
// number of map outputs that were sent whole; the receiver so knows whether it has them all.
struct Frame {
  static constexpr std::uint32_t last = UINT32_MAX;

  std::uint32_t partition = last;
  std::uint32_t task = 0;
  std::uint64_t attempt = 0;
  std::uint64_t segment_offset = 0;
  std::uint32_t largest_block = 0;
  std::uint32_t size = 0;
};

}  // namespace

ShuffleStreams::ShuffleStreams(Plan plan, std::shared_ptr<Round> round)
    : plan_(std::move(plan)), round_(std::move(round)), streams_(plan_.partitions.size()) {}

void ShuffleStreams::note_lost(Origin origin, const std::exception& cause) {
  cause_of_loss_ = cause.what();
  if (lost_.empty() || lost_.back().task != origin.task) lost_.push_back(origin);
}

void ShuffleStreams::begin() {
  for (std::size_t member = 0; member < streams_.size(); ++member) {
    streams_[member].ended = member == plan_.self || plan_.partitions[member].empty();
    round_->expecting[member] = member != plan_.self && !plan_.inputs.empty();
  }
  while (!plan_.inputs.empty() && load_next_output(plan_.self)) {
    for (auto& [partition, segment] : streams_[plan_.self].segments) {
      plan_.inputs.at(partition)->add_local(plan_.held, {std::move(segment)});
    }
    ++outputs_received_;
  }
  pack_all();
}

bool ShuffleStreams::load_next_output(std::size_t member) {
  Stream& stream = streams_[member];
  while (stream.next_output < plan_.held->size() && !cut_) {
    const StoredOutput& output = *(*plan_.held)[stream.next_output++];
    stream.segments.clear();
    stream.next_segment = 0;
    try {
      std::vector<Segment> found;
      for (const std::uint32_t partition : plan_.partitions[member]) {
        found.clear();
        output.find(partition, files_, found);
        for (Segment& segment : found) stream.segments.emplace_back(partition, std::move(segment));
      }
      return true;
    } catch (const LostData& loss) {
      note_lost(output.origin(), loss);
    }
  }
  stream.segments.clear();
  return false;
}

std::size_t ShuffleStreams::pack(std::size_t member) {
  Stream& stream = streams_[member];
  const std::span<char> slot = round_->outgoing(member);
  std::size_t used = 0;
  while (!stream.ended && used + sizeof(Frame) < slot.size()) {
    if (stream.next_segment >= stream.segments.size() || cut_) {
      if (load_next_output(member)) {
        stream.outputs_sent += stream.segments.empty() ? 1U : 0U;
        continue;
      }
      store(slot.data() + used, Frame{.task = stream.outputs_sent});
      stream.ended = true;
      return used + sizeof(Frame);
    }
    const auto& [partition, segment] = stream.segments[stream.next_segment];
    const Extent& extent = segment.extents[0];
    const std::size_t size =
        std::min(extent.size - stream.sent, slot.size() - used - sizeof(Frame));
    try {
      files_.open(*extent.path)
          .read_exactly(extent.offset + stream.sent, slot.data() + used + sizeof(Frame), size);
    } catch (const IoError& error) {
      note_lost(segment.origin, error);
      stream.segments.clear();
      stream.sent = 0;
      continue;
    }
    store(slot.data() + used,
          Frame{partition, segment.origin.task, segment.origin.attempt, segment.offset,
                segment.largest_block, static_cast<std::uint32_t>(size)});
    used += sizeof(Frame) + size;
    stream.sent += size;
    if (stream.sent < extent.size) continue;
    stream.sent = 0;
    if (++stream.next_segment == stream.segments.size()) ++stream.outputs_sent;
  }
  return used;
}

void ShuffleStreams::pack_all() {
  round_->more_to_send = false;
  for (std::size_t member = 0; member < streams_.size(); ++member) {
    round_->send_sizes[member] = static_cast<int>(pack(member));
    round_->more_to_send |= !streams_[member].ended;
  }
}

void ShuffleStreams::unpack(std::size_t member) {
  for (std::string_view bytes = round_->incoming(member); !bytes.empty();) {
    const auto frame = load<Frame>(bytes.data());
    bytes.remove_prefix(sizeof frame);
    if (frame.partition == Frame::last) {
      outputs_received_ += frame.task;
      round_->expecting[member] = false;
      return;
    }
    const Segment head{{frame.task, frame.attempt}, frame.segment_offset, 0, frame.largest_block};
    plan_.inputs.at(frame.partition)->add(member, head, bytes.substr(0, frame.size));
    bytes.remove_prefix(frame.size);
  }
}

void ShuffleStreams::turn() {
  for (std::size_t member = 0; member < streams_.size(); ++member) unpack(member);
  pack_all();
}

void ShuffleStreams::end() {
  for (const auto& [partition, input] : plan_.inputs) {
    input->close();
    if (outputs_received_ != plan_.maps) input->mark_incomplete();
  }
  plan_.inputs.clear();
}

}  // namespace mr::detail
