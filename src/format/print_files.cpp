#include <cstdio>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/csv/row_parser.hpp"
#include "format/output_names.hpp"
#include "mr/csv.hpp"
#include "mr/files.hpp"
#include "mr/read_all.hpp"
#include "mr/record_file.hpp"

namespace mr {
namespace {

void print_bytes(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size())
    throw detail::IoError("write to", "standard output", errno);
}

// A file's bytes a piece at a time, or the lines of a record file.
class Pieces final : public Reader<std::string_view> {
 public:
  ReaderTraits traits() const override { return records_.traits(); }
  void start(Cursor& in) override {
    has_records_ = in.path().ends_with(".rec") ||
                   in.peek(detail::record_file_magic.size()).starts_with(detail::record_file_magic);
    if (has_records_) records_.start(in);
  }
  bool read(Cursor& in, std::string_view& piece) override {
    if (has_records_) {
      if (!records_.read(in, line_)) return false;
      piece = line_ += '\n';
      return true;
    }
    piece = in.peek(in.offset() == 0 ? 1 << 20 : 1);  // the first has any header whole
    in.skip(piece.size());
    return !piece.empty();
  }

 private:
  RecordFileAsText records_;
  bool has_records_ = false;
  std::string line_;
};

// Each part of CSV starts with the same header, which is wanted once.
class HeaderFilter {
 public:
  std::string_view rest_of(std::string_view first_piece) {
    if (!header_.empty())
      return first_piece.substr(first_piece.starts_with(header_) ? header_.size() : 0);
    detail::RowParser row;
    if (row.parse(first_piece, false)) header_ = first_piece.substr(0, row.size());
    return first_piece;
  }

 private:
  std::string header_;
};

}  // namespace

void print_files(const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    HeaderFilter headers;
    for (const auto& [path, size, estimate] : list_files(input)) {
      const std::string head = RandomAccessFile(path).read(0, 8);
      if (head.starts_with("\x89HDF\r\n") ||
          (head.starts_with("PAR1") && path.ends_with(".parquet"))) {
        throw detail::Fatal(detail::quote(path) +
                            (head[0] == 'P' ? " is Parquet; read it with DuckDB or pyarrow"
                                            : " is HDF5; print it with h5dump"));
      }
      bool has_header = detail::is_part_name(std::string_view(path).substr(path.rfind('/') + 1)) &&
                        !Csv::suffix_of(path).empty();
      read_all(Pieces{}, {path}, [&](std::string_view piece) {
        print_bytes(std::exchange(has_header, false) ? headers.rest_of(piece) : piece);
      });
    }
  }
  if (std::fflush(stdout) != 0) throw detail::IoError("write to", "standard output", errno);
}

}  // namespace mr
