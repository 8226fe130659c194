// Cells and mutations as JSON Lines. docs/tables.md gives their form.
#pragma once

#include <functional>

#include "mr/cells.hpp"
#include "mr/error.hpp"
#include "mr/formats.hpp"

namespace mr::detail::tables {

// With its line feed.
void append_json(std::string& text, const Cell& cell);

// Its calls throw a refusal that names the cause.
class CellParser {
 public:
  CellParser();
  CellParser(const CellParser& /*other*/) : CellParser() {}
  CellParser& operator=(const CellParser&) = delete;
  ~CellParser();

  // The views last until the next call.
  Cell cell(std::string_view line);
  RowMutation mutation(std::string_view line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A reader of lines that are each a cell, or each a mutation. `check` may refuse a record.
template <class Record>
class TableLines final : public mr::Reader<Record> {
 public:
  explicit TableLines(std::function<void(const Record&)> check) : check_(std::move(check)) {}

  ReaderTraits traits() const override { return {.text = true}; }
  void start(Cursor& in) override { in.skip_to_line(); }
  bool read(Cursor& in, Record& record) override {
    while (!in.done()) {
      const std::uint64_t offset = in.offset();
      const Line line = in.peek_line(0).value_or(Line{});
      in.skip(line.size());
      if (Json::is_blank(line.text)) continue;
      in.mark(offset, 1);
      try {
        if constexpr (std::is_same_v<Record, Cell>) {
          record = parser_.cell(line.text);
        } else {
          record = parser_.mutation(line.text);
        }
        check_(record);
      } catch (const Error& error) {
        in.fail(offset, error.what());
      }
      return true;
    }
    return false;
  }

 private:
  CellParser parser_;
  std::function<void(const Record&)> check_;
};

}  // namespace mr::detail::tables
