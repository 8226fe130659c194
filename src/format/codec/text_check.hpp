#pragma once

#include <string>
#include <string_view>

#include "format/codec/input_stream.hpp"
#include "mr/lines.hpp"

namespace mr::detail {

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

// Files that were joined leave their byte order marks at the start of lines.
inline std::string_view without_marks(std::string_view line) {
  while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  return line;
}

inline constexpr const char* json_array_advice =
    "this is a JSON array, not JSON Lines; convert the file with jq -c '.[]'";

// To end the message about a file whose first record is too long. Usually empty.
std::string hint_at_long_record(std::string_view head);

// Where a text starts: past its byte order mark.
std::size_t text_start(const InputStream& stream);

// xlsx, docx, ods and their kin are zip archives, whose members are not the user's text. Those of
// Microsoft Office have this member, though not always at their start.
inline constexpr std::string_view office_manifest = "[Content_Types].xml";
bool is_office_document(const InputStream& stream);
[[noreturn]] void fail_office_document(const std::string& path);

// Throws Fatal if the file would be misread as text: it is UTF-16, or in a known binary format.
void check_text_head(const InputStream& stream, bool lines);

// The same before a job starts; with `lines` it looks for a file with only CR endings too.
void check_text_file(InputStream& stream, bool lines);

[[noreturn]] void fail_cr_endings(const std::string& path);

}  // namespace mr::detail
