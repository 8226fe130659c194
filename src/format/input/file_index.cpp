#include "format/input/file_index.hpp"

#include "format/codec/indexed_stream.hpp"

namespace mr::detail {
namespace {

// The bytes of the file in a request, which then takes about a second.
std::uint64_t usual_share(Compression compression) {
  return compression == Compression::bzip2 ? 4 * MiB : 64 * MiB;
}

}  // namespace

FileIndex::FileIndex(const InputFile& file, std::uint32_t number, Compression compression,
                     Rules rules)
    : rules_(rules),
      next_{.file = file,
            .number = number,
            .spacing = std::min(rules.spacing, usual_share(compression)),
            .decompresses = compression == Compression::bzip2,
            .may_decompress_frames = rules.may_decompress,
            .memory = rules.memory},
      points_{{compression}} {
  constexpr std::array known{Compression::gzip, Compression::bzip2, Compression::xz,
                             Compression::zstd};
  has_given_up_ =
      std::ranges::count(known, compression) == 0 || (next_.decompresses && !rules.may_decompress);
}

void FileIndex::add_requests(std::vector<IndexRequest>& requests) {
  for (decltype(guesses_)::node_type guess;
       !is_finished() && (guess = guesses_.extract(points_.back().bit));)
    add_points(std::move(guess.mapped()));
  if (has_given_up_ || is_finished()) return;

  // The first request is small. It shows whether the file has more than one frame.
  const bool is_first = points_.size() == 1;
  const std::uint64_t spacing = next_.spacing;
  const std::uint64_t most = std::min(usual_share(points_[0].compression), next_.file.size / 8);
  const std::uint64_t share =
      is_first ? spacing : std::max(most / spacing, std::uint64_t{1}) * spacing;
  next_.start = points_.back();
  next_.is_certain = true;
  next_.end = (next_.start.byte() / share + 1) * share;
  requests.push_back(next_);
  if (is_first || std::exchange(has_guessed_, true)) return;
  next_.is_certain = false;
  while (next_.end < next_.file.size) {
    next_.start = {points_[0].compression, 0, 8 * next_.end};
    next_.end += share;
    requests.push_back(next_);
  }
}

void FileIndex::take(IndexAnswer answer) {
  if (answer.points.size() < 2) {
    if (answer.is_certain) start_decompressing();
  } else if (answer.is_certain) {
    add_points(std::move(answer.points));
  } else {
    const std::uint64_t bit = answer.points[0].bit;
    guesses_[bit] = std::move(answer.points);
  }
}

void FileIndex::add_points(std::vector<AccessPoint> points) {
  const std::uint64_t base = points_.back().offset;
  for (AccessPoint& point : std::span(points).subspan(1)) {
    // The last point is needed only to go on from, unless it is the first of its stretch.
    const std::size_t count = points_.size();
    if (count > 1 &&
        points_[count - 1].byte() / rules_.spacing == points_[count - 2].byte() / rules_.spacing)
      points_.pop_back();
    point.offset += base;
    points_.push_back(std::move(point));
  }
}

// The headers lead no further. Only gzip has points inside a frame, but a short rest of any format
// is read too: it may be padding, or damage that is better told now.
void FileIndex::start_decompressing() {
  const std::uint64_t rest = next_.file.size - points_.back().byte();
  const bool is_short = rest <= std::max(next_.spacing, 4 * MiB) && points_.size() > 1;
  const bool is_gzip = points_.back().compression == Compression::gzip;
  has_given_up_ =
      next_.decompresses ||
      !(is_short || (is_gzip && rules_.may_decompress && rest >= 2 * rules_.gzip_spacing));
  has_guessed_ = next_.decompresses = true;
  rules_.spacing = rules_.gzip_spacing;
  next_.spacing = std::min(rules_.spacing, usual_share(Compression::gzip));
}

void FileIndex::plan_splits(InputFile& file) const {
  if (has_given_up_) return;
  const std::uint64_t length = points_.back().offset;
  std::vector<Split> splits{{to_bytes(points_[0]), length}};
  std::uint64_t taken = 0;
  for (const AccessPoint& point : points_) {
    const std::uint64_t begin = point.offset + IndexedStream::margin;
    if (begin >= length || point.offset == std::exchange(taken, point.offset)) continue;
    splits.back().size -= length - begin;
    splits.push_back({to_bytes(point), length - begin});
  }
  if (splits.size() == 1) return;
  file.length = length;
  file.splits = std::make_shared<const std::vector<Split>>(std::move(splits));
}

}  // namespace mr::detail
