#include "store/master/log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/checksum.hpp"
#include "base/text.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::string_view frame_magic = "\xf5mrframe";
// The magic, the checksum of all that follows it, the sequence number and the size.
constexpr std::size_t frame_header_size = 32;

struct Frame {
  std::uint64_t sequence = 0;
  std::string_view operations;
};

std::optional<Frame> frame_at(std::string_view bytes) {
  if (bytes.size() < frame_header_size || !bytes.starts_with(frame_magic)) return std::nullopt;
  const auto size = load<std::uint64_t>(bytes.data() + 24);
  if (size > bytes.size() - frame_header_size ||
      checksum(bytes.substr(16, 16 + size)) != load<std::uint64_t>(bytes.data() + 8)) {
    return std::nullopt;
  }
  return Frame{load<std::uint64_t>(bytes.data() + 16), bytes.substr(frame_header_size, size)};
}

bool holds_a_frame(std::string_view bytes) {
  for (std::size_t at = 0; (at = bytes.find(frame_magic, at)) != std::string_view::npos; ++at) {
    if (frame_at(bytes.substr(at))) return true;
  }
  return false;
}

// Empty unless the bytes are just what this release writes.
std::optional<std::vector<Operation>> operations_of(const Frame& frame) {
  try {
    auto operations = from_bytes<std::vector<Operation>>(frame.operations);
    if (to_bytes(operations) == frame.operations) return operations;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::string to_frame(std::uint64_t sequence, const std::vector<Operation>& operations) {
  return frame_of_bytes(sequence, to_bytes(operations));
}

std::string frame_of_bytes(std::uint64_t sequence, std::string_view operations) {
  const std::string rest =
      to_bytes(std::pair(sequence, std::uint64_t{operations.size()})).append(operations);
  return std::string(frame_magic) + to_bytes(checksum(rest)) + rest;
}

void replay(std::string_view log, const std::string& path, std::uint64_t end, Metadata& metadata) {
  const std::string unreadable = quote(path) + " is damaged, or of a later release";
  std::string_view rest = log.substr(std::min(log.size(), log_header.size()));
  // A log is never without its first frame.
  if (!log.starts_with(log_header) || !frame_at(rest)) {
    metadata.damage = unreadable;
    return;
  }
  while (const auto frame = frame_at(rest)) {
    if (frame->sequence >= end) return;
    rest.remove_prefix(frame_header_size + frame->operations.size());
    if (frame->sequence <= metadata.sequence) continue;
    const auto operations = operations_of(*frame);
    if (!operations || frame->sequence != metadata.sequence + 1) {
      metadata.damage =
          operations ? "the log before " + quote(path) + " is missing or cut short" : unreadable;
      return;
    }
    try {
      for (const Operation& operation : *operations) metadata.catalog.apply(operation);
    } catch (const ServiceError& error) {
      metadata.damage =
          fmt::format("{} does not fit the metadata before it: {}", quote(path), error.what());
      return;
    }
    metadata.sequence = frame->sequence;
    metadata.logged_bytes += frame_header_size + frame->operations.size();
  }
  // A kill tears only the last frame.
  if (holds_a_frame(rest)) metadata.damage = quote(path) + " is damaged";
}

}  // namespace mr::detail::chunks
