#include "store/client/record_frame.hpp"

#include "base/checksum.hpp"
#include "base/wire.hpp"
#include "mr/store.hpp"

namespace mr {
namespace {

constexpr std::string_view record_magic = "\xf5mr1";

}  // namespace

std::string detail::chunks::frame_record(std::uint64_t writer, std::uint64_t number,
                                         std::string_view record) {
  std::string frame =
      std::string(record_magic) +
      to_bytes(std::tuple(static_cast<std::uint32_t>(record.size()), writer, number));
  frame += to_bytes(checksum_joined({frame, record}));
  return frame += record;
}

void AppendedRecords::start(Cursor& /*in*/) { last_of_writer_.clear(); }

bool AppendedRecords::read(Cursor& in, std::string_view& record) {
  using namespace detail;
  constexpr std::size_t header_size = chunks::record_header_size;
  while (!in.done()) {
    std::string_view bytes = in.peek(header_size);
    if (bytes[0] == '\0') {
      in.skip(std::min(bytes.find_first_not_of('\0'), bytes.size()));
      continue;
    }
    if (bytes.size() < header_size || !bytes.starts_with(record_magic))
      in.fail(in.offset(), "this is not an appended record");
    const auto [size, writer, number, sum] =
        from_bytes<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t, std::uint64_t>>(
            bytes.substr(record_magic.size()));
    bytes = in.peek(header_size + size);
    record = bytes.substr(header_size, size);
    if (record.size() != size ||
        sum != checksum_joined({bytes.substr(0, header_size - sizeof sum), record})) {
      in.fail(in.offset(), "the record is cut short, or fails its checksum");
    }
    in.mark(in.offset() + header_size, 1);
    in.skip(header_size + size);
    std::uint64_t& last = last_of_writer_[writer];
    if (number <= last) continue;
    last = number;
    return true;
  }
  return false;
}

}  // namespace mr
