// One map for lines, for delimited or fixed records, and for rows of CSV.
#pragma once

#include "row_format.hpp"

namespace mrapp {

struct InputRecord {
  std::string_view text;
  std::string_view ending;  // with which to write it
  std::uint64_t offset = 0;
  const mr::CsvRow* row = nullptr;
  RowsAsFirstFile* rows = nullptr;
};

// Calls visit(const InputRecord&, out), and the visitor's setup and teardown.
template <class Visit>
class EachRecord {
 public:
  EachRecord(const RowLayout& layout, const mr::Options& options, Visit visit)
      : is_lines_(!layout.is_csv() && options.record_size == 0 && options.delimiter.empty()),
        ending_(layout.is_csv() ? layout.header.ending : options.delimiter),
        layout_(layout),
        rows_(layout.header),
        visit_(std::move(visit)) {}

  bool takes_blocks() const { return is_lines_; }

  void setup(auto& out) {
    if constexpr (requires { visit_.setup(out); }) visit_.setup(out);
  }
  void teardown(auto& out) {
    if constexpr (requires { visit_.teardown(out); }) visit_.teardown(out);
  }

  void operator()(std::string_view text, auto& out) {
    if (!is_lines_) return visit_(InputRecord{text, ending_, out.offset()}, out);
    layout_.check_lines(out);
    std::uint64_t offset = out.offset();
    for (const mr::Line line : mr::lines(text)) {
      const char* const ending = line.ending.empty() ? "\n" : line.ending.data();
      // Views are copied in halves, as they were just stored: one wide load would stall the CPU.
      visit_(InputRecord{{line.text.data(), line.text.size()},
                         {ending, std::max<std::size_t>(line.ending.size(), 1)},
                         offset},
             out);
      offset += line.size();
    }
  }
  void operator()(const mr::CsvRow& row, auto& out) {
    visit_(InputRecord{rows_.text_of(row), ending_, out.offset(), &row, &rows_}, out);
  }

 private:
  bool is_lines_;
  std::string ending_;
  RowLayout layout_;
  RowsAsFirstFile rows_;
  Visit visit_;
};

// All that a stage needs in order to read the program's inputs.
struct RecordInput {
  RowLayout layout;
  mr::Options options;
  mr::Csv csv;

  RecordInput(const RowFormat& format, const mr::Options& given)
      : layout(format.layout()), options(given), csv(format.reader()) {}

  template <class Job, class Visit>
  Job map(Job job, Visit visit) const {
    const EachRecord<Visit> each(layout, options, std::move(visit));
    return layout.is_csv()       ? job.map(csv, each)
           : each.takes_blocks() ? job.map_blocks(each)
                                 : job.map(each);
  }
};

// A reduce that writes each value as it is, under the header.
struct WriteValues {
  std::string first_line;

  void setup(mr::ReduceOutput& out) const { out.append(first_line); }
  void operator()(std::uint64_t /*key*/, auto& records, mr::ReduceOutput& out) const {
    for (const std::string_view record : records) out.write(record);
  }
};

// The record with its ending. It lasts until `storage` changes.
inline std::string_view with_ending(const InputRecord& record, std::string& storage) {
  if (record.ending.data() == record.text.data() + record.text.size())
    return {record.text.data(), record.text.size() + record.ending.size()};
  return storage.assign(record.text).append(record.ending);
}

}  // namespace mrapp
