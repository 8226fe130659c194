#include "format/text_check.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "mr/detail/record_blocks.hpp"

namespace mr::detail {
namespace {

using namespace std::string_view_literals;

// Without a mark it shows as lines of Latin text in which every other byte is NUL.
bool is_unmarked_utf16(std::string_view head, std::size_t high_byte) {
  std::size_t latin = 0;
  bool line_end = false;
  for (std::size_t at = 0; at + 1 < head.size(); at += 2) {
    const char low = head[at + 1 - high_byte];
    if (head[at + high_byte] != '\0' || low == '\0') continue;
    if (low > 0 && low < ' ' && low != '\n' && low != '\r' && low != '\t') return false;
    ++latin;
    line_end |= low == '\n';
  }
  return head.size() % 2 == 0 && line_end && latin * 2 * 4 >= head.size() * 3;
}

const char* wide_encoding(std::string_view head, bool lines) {
  if (head.starts_with("\xff\xfe\0\0"sv) || head.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) return "UTF-16";
  if (!lines || head.find('\0') == std::string_view::npos) return nullptr;
  if (is_unmarked_utf16(head, 1)) return "UTF-16LE";
  if (is_unmarked_utf16(head, 0)) return "UTF-16BE";
  return nullptr;
}

}  // namespace

std::string hint_at_long_record(std::string_view head) {
  head = without_marks(head);
  const bool array = head.starts_with("[{\"") || head.starts_with("[ {\"");
  return array && head.find('\n') == head.npos ? std::string("; ") + json_array_advice : "";
}

void check_text_head(const InputStream& stream, bool lines) {
  if (const char* encoding = wide_encoding(stream.head(), lines)) {
    throw Fatal(fmt::format("{} is {} text; convert it with: iconv -f {} -t UTF-8",
                            quote(stream.path()), encoding, encoding));
  }
  if (stream.head().starts_with(record_file_magic)) {
    throw Fatal(quote(stream.path()) + " is a record file, not text; mrapp cat prints it");
  }
  if (stream.head().starts_with("\x89HDF\r\n")) {
    throw Fatal(quote(stream.path()) + " is an HDF5 file, not text");
  }
}

void check_text_file(InputStream& stream, bool lines) {
  check_text_head(stream, lines);
  std::string text(stream.head());
  if (!lines || text.find('\r') == std::string::npos) return;
  for (std::uint64_t offset = text.size();
       text.find('\n') == std::string::npos && offset < 64 * MiB; offset += text.size()) {
    text.resize(stream.read_at(offset, text.data(), text.size()));
    if (text.empty()) fail_cr_endings(stream.path());
  }
}

void fail_cr_endings(const std::string& path) {
  throw Fatal(quote(path) +
              " has CR but no LF; convert it with tr '\\r' '\\n', or to a job of plain text give "
              "--delimiter '\\r' if CR ends its lines, or --delimiter '\\n' if CR is data");
}

}  // namespace mr::detail
