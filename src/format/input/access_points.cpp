#include "format/input/access_points.hpp"

#include "format/codec/frame_walk.hpp"
#include "format/codec/input_stream.hpp"
#include "format/codec/xz.hpp"

namespace mr::detail {
namespace {

class PointFinder {
 public:
  explicit PointFinder(const IndexRequest& request)
      : request_(request),
        file_(open_input(request.file)),
        walk_(*file_, request.file.size, request.start.compression) {}

  void find(std::vector<AccessPoint>& points) const {
#if MR_CODECS
    if (request_.start.compression == Compression::xz && !request_.decompresses) {
      points = read_xz_index(*file_, request_.file.size);
      return;
    }
#endif
    const std::uint64_t end = std::min(request_.end, request_.file.size);
    const auto start =
        request_.is_certain ? request_.start : walk_.guess_point(request_.start.byte(), end);
    if (!start) return;
    points.emplace_back(*start).offset = 0;
    while (points.back().byte() < end) {
      const AccessPoint& last = points.back();
      const std::uint64_t wanted = (last.byte() / request_.spacing + 1) * request_.spacing;
      AccessPoint next = request_.decompresses ? decompress(last, wanted) : follow(last, wanted);
      if (next.bit == last.bit) return;
      points.push_back(std::move(next));
    }
  }

  bool has_changed() const { return !request_.file.matches(file_->status()); }

 private:
  // Each point is started from in turn, so a member's checksum proves them all.
  AccessPoint decompress(const AccessPoint& from, std::uint64_t byte) const {
    // The size of a buffer decides where gzip's points are found, so --memory must not set it.
    const Budget budget{std::max(request_.memory, 16 * MiB)};
    return Decompressor(from, *file_, budget).pass_to(byte);
  }

  AccessPoint follow(AccessPoint point, std::uint64_t byte) const {
    while (point.byte() < byte) {
      const auto frame = walk_.frame_at(point.byte());
      if (!frame || frame->end - point.byte() == request_.file.size) break;
      if (!frame->data_size && !request_.may_decompress_frames) break;
      point = frame->data_size
                  ? AccessPoint{point.compression, point.offset + *frame->data_size, 8 * frame->end}
                  : decompress(point, frame->end);
    }
    return point;
  }

  const IndexRequest& request_;
  const std::unique_ptr<OpenFile> file_;
  const FrameWalk walk_;
};

}  // namespace

IndexAnswer find_access_points(const IndexRequest& request) {
  IndexAnswer answer{request.number, request.is_certain};
  const PointFinder finder(request);
  try {
    finder.find(answer.points);
  } catch (const CodecError& error) {
    if (finder.has_changed()) fail_changed_input(request.file.path);
    if (request.is_certain) fail_decompression(request.file.path, request.start.compression, error);
  }
  return answer;
}

}  // namespace mr::detail
