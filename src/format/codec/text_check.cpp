#include "format/codec/text_check.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "mr/detail/record_blocks.hpp"

namespace mr::detail {
namespace {

using namespace std::string_view_literals;

struct BinaryFormat {
  std::string_view signature;
  const char* name;
  const char* remedy;
  bool needs_nul = false;  // somewhere in the head, since text could start with the signature
};

constexpr const char* export_rows = "export it as CSV or JSON Lines";
constexpr const char* unpack_first = "unpack it, or pack it again as tar or zip";
constexpr const char* recompress = "decompress it, or compress it with gzip or zstd instead";
constexpr auto binary_formats = std::to_array<BinaryFormat>({
    {record_file_magic, "a record file", "print it with mrapp cat"},
    {"\x89HDF\r\n", "an HDF5 file", "name a dataset of it to a job such as histogram"},
    {"CDF\1", "a classic netCDF file", "convert it with nccopy -k nc4", true},
    {"CDF\2", "a classic netCDF file", "convert it with nccopy -k nc4", true},
    {"PAR1\x15", "a Parquet file", export_rows},
    {"PAR1", "a Parquet file", export_rows, true},
    {"ARROW1\0"sv, "an Arrow file", export_rows},
    {"FEA1", "an Arrow (Feather) file", export_rows, true},
    {"\xff\xff\xff\xff", "an Arrow stream", export_rows, true},
    {"Obj\1", "an Avro file", export_rows, true},
    {"SEQ\6", "a Hadoop SequenceFile", "convert it with hadoop fs -text"},
    {"SQLite format 3\0"sv, "an SQLite database", export_rows},
    {"\x93NUMPY", "a NumPy array", export_rows},
    {"\xd0\xcf\x11\xe0", "an office document (xls or doc)", "save it as CSV or plain text"},
    {"BAM\1", "a BAM file", "convert it with samtools view or samtools fastq"},
    {"CRAM\2", "a CRAM file", "convert it with samtools view or samtools fastq"},
    {"CRAM\3", "a CRAM file", "convert it with samtools view or samtools fastq"},
    {"BCF\2", "a BCF file", "convert it with bcftools view"},
    {"7z\xbc\xaf\x27\x1c", "a 7z archive", unpack_first},
    {"Rar!\x1a\x07", "a RAR archive", unpack_first},
    {"\x1f\x9d", "compressed with compress (.Z)", recompress},
    {"LZIP\1", "compressed with lzip", recompress},
    {"\x89LZO\0"sv, "compressed with lzop", recompress},
    {"\xff\x06\0\0sNaPpY"sv, "compressed with Snappy", recompress},
});

[[noreturn]] void fail_not_text(const std::string& path, const char* format, const char* remedy) {
  throw Fatal(fmt::format("{} is {}, not text; {}, or give --raw to take its bytes as they are",
                          quote(path), format, remedy));
}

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

std::size_t text_start(const InputStream& stream) {
  return !stream.raw() && stream.head().starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
}

bool is_office_document(const InputStream& stream) {
  const std::string_view head = stream.head();
  constexpr std::size_t first_name_at = 30;
  if (!head.starts_with("PK\3\4") || head.size() < first_name_at) return false;
  for (const std::string_view name : {office_manifest, "_rels/.rels"sv, "docProps/app.xml"sv,
                                      "mimetypeapplication/vnd.oasis.opendocument"sv}) {
    if (head.substr(first_name_at).starts_with(name)) return true;
  }
  return stream.path().ends_with(".xlsx");
}

void fail_office_document(const std::string& path) {
  fail_not_text(path, "an office document (xlsx, docx, ods or the like)",
                "save it as CSV or plain text");
}

void check_text_head(const InputStream& stream, bool lines) {
  if (stream.raw()) return;
  const std::string_view head = stream.head();
  for (const BinaryFormat& format : binary_formats) {
    if (head.starts_with(format.signature) && (!format.needs_nul || head.find('\0') != head.npos)) {
      fail_not_text(stream.path(), format.name, format.remedy);
    }
  }
  if (is_office_document(stream)) fail_office_document(stream.path());
  if (stream.path().ends_with(".snappy") && head.starts_with('\0')) {  // Hadoop's has no signature
    fail_not_text(stream.path(), "compressed with Snappy", "convert it with hadoop fs -text");
  }
  if (const char* encoding = wide_encoding(head, lines)) {
    throw Fatal(fmt::format("{} is {} text; convert it with: iconv -f {} -t UTF-8",
                            quote(stream.path()), encoding, encoding));
  }
}

void check_text_file(InputStream& stream, bool lines) {
  check_text_head(stream, lines);
  std::string text(stream.head());
  if (!lines || stream.raw() || text.find('\r') == std::string::npos) return;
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
