// FASTA and FASTQ.
#include <algorithm>
#include <array>

#include "format/codec/text_check.hpp"
#include "mr/formats.hpp"

namespace mr {
namespace {

bool is_layout(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }

// Whether all bytes are letters or near them. It has no early exit, so that it is vectorised.
bool has_only_letters(std::string_view line) {
  signed char least = 'A';
  for (const char byte : line) least = std::min(least, static_cast<signed char>(byte));
  return least == 'A';
}

std::string_view without_trailing_blanks(std::string_view text) {
  while (!text.empty() && is_layout(text.back())) text.remove_suffix(1);
  return text;
}

// Where files were joined, a header may follow the byte order mark of its own file.
bool is_header(std::string_view line, char sign) {
  return detail::without_marks(line).starts_with(sign);
}

std::string_view name_in(std::string_view header) {
  return without_trailing_blanks(detail::without_marks(header).substr(1));
}

Line next_line(Cursor& in, std::size_t ahead = 0) { return in.peek_line(ahead).value_or(Line{}); }

void skip_line(Cursor& in) { in.skip(next_line(in).size()); }

void skip_blank_lines(Cursor& in) {
  for (auto line = in.peek_line(0);
       line && without_trailing_blanks(detail::without_marks(line->text)).empty();
       line = in.peek_line(0)) {
    in.skip(line->size());
  }
}

// Adds the bases of a FASTA line that starts `ahead` of the cursor, until `text` has `limit` bytes.
void append_bases(const Cursor& in, std::string& text, std::string_view line, std::size_t ahead = 0,
                  std::size_t limit = std::string::npos) {
  if (has_only_letters(line)) {
    text += line.substr(0, limit - text.size());
    return;
  }
  line = detail::without_marks(line);
  if (line.starts_with(';')) return;  // a comment
  if (line.starts_with('@') || line.starts_with('+')) {
    in.fail(in.offset() + ahead, "FASTQ follows FASTA in this file; give them as separate files");
  }
  for (const char byte : line) {
    if (text.size() == limit) return;
    if (byte == '>') {
      in.fail(in.offset() + ahead, "malformed FASTA: a > is not at the start of its line");
    }
    if (!is_layout(byte)) text += byte;
  }
}

void require_fasta_header(Cursor& in) {
  skip_blank_lines(in);
  const auto line = in.peek_line(0);
  if (!line || is_header(line->text, '>')) return;
  in.fail(in.offset(), is_header(line->text, '@') ? "this is FASTQ, and the job reads FASTA"
                                                  : "malformed FASTA: it does not start with >");
}

void fail_fastq(const Cursor& in, std::uint64_t offset, const char* why) {
  in.fail(offset, std::string("malformed FASTQ: ") + why);
}

void require_fastq_header(const Cursor& in, std::string_view line) {
  if (is_header(line, '@')) return;
  if (is_header(line, '>')) {
    in.fail(in.offset(), "FASTA is here, where FASTQ was expected; give them as separate files");
  }
  fail_fastq(in, in.offset(), "a record does not start with @");
}

bool is_fastq_bases(std::string_view line) {
  return !without_trailing_blanks(line).empty() && !line.starts_with('+') && !is_header(line, '@');
}

// Whether a record that starts in these first bytes of a file has its bases on several lines.
bool is_wrapped(std::string_view head) {
  std::size_t place = 0;  // of the line in its record
  for (const Line line : lines(head)) {
    const std::string_view text = without_trailing_blanks(detail::without_marks(line.text));
    if (place == 0 && text.empty()) continue;
    if (place == 0 && !text.starts_with('@')) return false;
    if (place == 2 && is_fastq_bases(line.text)) return true;
    place = (place + 1) % 4;
  }
  return false;
}

// A record of four lines, as views of the cursor's buffer. Returns its size.
std::size_t peek_fastq(Cursor& in, Sequence& sequence) {
  const auto malformed = [&](const char* why) { fail_fastq(in, in.offset(), why); };
  std::array<std::pair<std::size_t, std::size_t>, 4> lines{};
  std::size_t size = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto line = in.peek_line(size);
    if (i == 0) require_fastq_header(in, line.value_or(Line{}).text);
    // The empty quality line of an empty read may lack its ending.
    if (!line && (i < 3 || lines[1].second > 0)) malformed("the last record is cut short");
    lines[i] = {size, without_trailing_blanks(line.value_or(Line{}).text).size()};
    size += line.value_or(Line{}).size();
  }
  const std::string_view bytes = in.peek(size);
  const auto text = [&](std::size_t i) { return bytes.substr(lines[i].first, lines[i].second); };
  if (!text(2).starts_with('+') || text(1).starts_with('+')) {
    malformed(is_fastq_bases(text(1)) && is_fastq_bases(text(2))
                  ? "this record is wrapped, or lacks its + line. Wrapped FASTQ is read only if "
                    "the file's first records are wrapped; seqtk seq unwraps it"
                  : "a record's third line, and only that, must start with +");
  }
  // The search for a split's first record could take such a line for a header.
  if (is_header(text(1), '@')) malformed("a record's bases start with @");
  if (text(1).size() != text(3).size()) malformed("the bases and the quality differ in length");
  sequence = {name_in(text(0)), text(1), text(3)};
  return size;
}

// A record of any number of lines, joined in `text`. Its quality ends when it is as long as its
// bases.
void read_wrapped_fastq(Cursor& in, std::string& text, Sequence& sequence) {
  const std::uint64_t offset = in.offset();
  const auto take_line = [&] {
    const auto line = in.peek_line(0);
    if (!line) fail_fastq(in, offset, "the last record is cut short");
    if (text.size() + line->size() > in.record_limit()) {
      in.fail(offset, "the read is longer than an eighth of --memory");
    }
    in.skip(line->size());
    return without_trailing_blanks(line->text);
  };
  require_fastq_header(in, next_line(in).text);
  text.clear();
  text = name_in(take_line());
  const std::size_t name_size = text.size();
  for (std::string_view line = take_line(); !line.starts_with('+'); line = take_line()) {
    if (is_header(line, '@')) fail_fastq(in, offset, "a record has no line that starts with +");
    text += line;
  }
  const std::size_t bases = text.size() - name_size;
  while (text.size() < name_size + 2 * bases) text += take_line();
  if (text.size() != name_size + 2 * bases) {
    fail_fastq(in, offset, "the bases and the quality differ in length");
  }
  const std::string_view all = text;
  sequence = {all.substr(0, name_size), all.substr(name_size, bases),
              all.substr(name_size + bases)};
}

}  // namespace

void Fasta::start(Cursor& in) {
  if (in.begin() == 0) return require_fasta_header(in);
  in.skip_to_line();
  while (!in.done() && !is_header(next_line(in).text, '>')) skip_line(in);
}

bool Fasta::read(Cursor& in, Sequence& sequence) {
  if (in.done()) return false;
  const std::uint64_t offset = in.offset();
  const Line header = next_line(in);
  text_ = name_in(header.text);
  const std::size_t name_size = text_.size();
  in.skip(header.size());
  for (auto line = in.peek_line(0); line && !is_header(line->text, '>'); line = in.peek_line(0)) {
    if (text_.size() + line->text.size() > in.record_limit()) {
      in.fail(offset, "the sequence is longer than an eighth of --memory");
    }
    append_bases(in, text_, line->text);
    in.skip(line->size());
  }
  sequence = {std::string_view(text_).substr(0, name_size),
              std::string_view(text_).substr(name_size)};
  return true;
}

// In a wrapped file nothing tells a header from a quality line, but reading from the start.
bool Fastq::can_split(std::string_view head) const { return !is_wrapped(head); }

// A quality line may start with @ too, but two lines after it come bases, and never a +.
void Fastq::start(Cursor& in) {
  wrapped_ = is_wrapped(in.head());
  if (wrapped_ && in.begin() > 0) {
    in.fail(in.begin(), "wrapped FASTQ cannot be split; start again with --overwrite");
  }
  follows_record_ = in.begin() == 0;
  in.skip_to_line();
  for (; in.begin() > 0 && !in.done(); skip_line(in)) {
    const Line first = next_line(in);
    if (!is_header(first.text, '@')) continue;
    const std::size_t third = first.size() + next_line(in, first.size()).size();
    if (next_line(in, third).text.starts_with('+')) return;
  }
}

bool Fastq::read(Cursor& in, Sequence& sequence) {
  if (in.done() && !follows_record_) return false;
  skip_blank_lines(in);
  follows_record_ = false;
  if (in.peek(1).empty()) return false;
  // The next split would pass over a malformed first record in its search, so it is checked here.
  const std::size_t size = wrapped_ ? 0 : peek_fastq(in, sequence);
  if (in.offset() >= in.end()) return false;
  in.mark(in.offset(), 1);
  wrapped_ ? read_wrapped_fastq(in, text_, sequence) : in.skip(size);
  follows_record_ = true;
  return true;
}

bool Bases::can_split(std::string_view head) const { return !is_wrapped(head); }

void Bases::start(Cursor& in) {
  fastq_.reset();
  const std::string_view head = in.head();
  const std::size_t first = head.find_first_not_of("\xef\xbb\xbf\r\n\t ");
  if (first != std::string_view::npos && head[first] == '@') return fastq_.emplace().start(in);
  in.begin() == 0 ? require_fasta_header(in) : in.skip_to_line();
}

bool Bases::read(Cursor& in, std::string_view& bases) {
  if (fastq_) {
    Sequence sequence;
    const bool found = fastq_->read(in, sequence);
    bases = sequence.bases;
    return found;
  }
  for (text_.clear(); text_.empty();) {
    if (in.done()) return false;
    in.mark(in.offset(), 1);
    const Line line = next_line(in);
    if (!is_header(line.text, '>')) append_bases(in, text_, line.text);
    in.skip(line.size());
  }
  const std::size_t wanted = text_.size() + overlap_;
  for (std::size_t ahead = 0; text_.size() < wanted;) {
    const auto next = in.peek_line(ahead);
    if (!next || is_header(next->text, '>')) break;
    append_bases(in, text_, next->text, ahead, wanted);
    ahead += next->size();
  }
  bases = text_;
  return true;
}

}  // namespace mr
