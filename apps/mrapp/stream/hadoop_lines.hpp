// Lines as Hadoop has them: LF, CRLF and a lone CR each end one.
#pragma once

#include <algorithm>
#include <mr/csv.hpp>
#include <mr/lines.hpp>
#include <optional>

namespace mrapp {

// The size of the whole lines at the start of `bytes`. A CR at the very end may be half of a CRLF.
inline std::size_t whole_lines(std::string_view bytes) {
  if (bytes.ends_with('\r')) bytes.remove_suffix(1);
  return bytes.find_last_of("\r\n") + 1;
}

// Calls visit(line), without the ending.
void for_each_line(std::string_view block, const auto& visit) {
  const bool has_returns = block.find('\r') != std::string_view::npos;
  for (auto [text, ending] : mr::lines(block)) {
    for (std::size_t lone = 0; has_returns && (lone = text.find('\r')) != std::string_view::npos;) {
      visit(text.substr(0, lone));
      text.remove_prefix(lone + 1);
    }
    if (!text.empty() || !ending.empty()) visit(text);
  }
}

// Gives blocks of whole lines, with their endings. A file of CSV is split only between its rows.
class HadoopLines final : public mr::Reader<std::string_view> {
 public:
  // `format` is that of --format.
  explicit HadoopLines(std::string format)
      : format_(std::move(format)),
        rows_({.separator = format_ == "tsv" ? '\t' : '\0', .every_row = true}) {
    if (!format_.empty() && format_ != "lines" && format_ != "csv" && format_ != "tsv")
      throw std::invalid_argument("--format takes lines, csv or tsv");
  }

  mr::Dependencies dependencies(const std::string& path, const std::string& /*selector*/) override {
    return {.method = is_csv(path) ? "split between rows of CSV" : ""};
  }

  mr::ReaderTraits traits() const override {
    return {.text = true,
            .lone_cr_ends_line = true,
            .visits_empty_files = true,
            .one_file_per_task = true,
            .skips_underscores = true,
            .gives_lines = true,
            .splits_compressed = true};
  }

  void start(mr::Cursor& in) override {
    reads_rows_ = is_csv(in.path());
    if (reads_rows_) return rows_.start(in);
    if (in.begin() == 0) return;
    for (in.seek(in.begin() - 1); !in.done();) {
      const std::string_view bytes = in.peek(1);
      const std::size_t ending = bytes.find_first_of("\r\n");
      in.skip(std::min(ending, bytes.size()));
      if (ending != std::string_view::npos) return in.skip(in.peek(2).starts_with("\r\n") ? 2 : 1);
    }
  }

  bool read(mr::Cursor& in, std::string_view& block) override {
    if (reads_rows_) return read_rows(in, block);
    if (in.done()) return false;
    std::string_view bytes = in.peek(1);
    std::size_t size = whole_lines(bytes);
    for (std::size_t seen = 0; size == 0 && seen < bytes.size();) {
      seen = bytes.size();
      bytes = in.peek(seen + 1);
      if (const std::size_t more = whole_lines(bytes.substr(seen - 1))) size = seen - 1 + more;
    }
    block = size == 0 ? bytes : bytes.substr(0, size);
    // The split's last line is the one that holds its last byte.
    const std::size_t last = block.find_first_of("\r\n", in.end() - in.offset() - 1);
    if (last != std::string_view::npos) {
      block = block.substr(0, last + (block.substr(last).starts_with("\r\n") ? 2 : 1));
    }
    std::uint64_t lines = 0;
    for_each_line(block, [&](std::string_view /*line*/) { ++lines; });
    in.mark(in.offset(), lines);
    in.skip(block.size());
    return true;
  }

 private:
  bool is_csv(const std::string& path) const {
    return format_.empty() ? !mr::Csv::suffix_of(path).empty() : format_ != "lines";
  }

  bool read_rows(mr::Cursor& in, std::string_view& block) {
    const std::uint64_t first = in.offset();
    std::uint64_t count = 0;
    joined_.clear();
    for (mr::CsvRow row; joined_.size() < (64 << 10) && rows_.read(in, row); ++count)
      joined_.append(row.text()).append(row.ending());
    in.mark(first, count);
    block = joined_;
    return count > 0;
  }

  std::string format_;
  mr::Csv rows_;
  bool reads_rows_ = false;
  std::string joined_;
};

}  // namespace mrapp
