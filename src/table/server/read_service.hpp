#pragma once

#include <deque>
#include <mutex>

#include "base/host/machine.hpp"
#include "table/protocol.hpp"
#include "table/tablet/tablet_reader.hpp"

namespace mr::detail::tables {

// Answers gets and scans from views of tablets. Any thread may call.
class ReadService {
 public:
  // The tablet that has the row, if it is served here.
  using FindView =
      std::function<std::optional<TabletView>(const std::string& table, std::string_view row)>;

  // `on_gone` hears that a view has named a file which has since been removed.
  ReadService(
      FindView find, SstableCache& cache, std::size_t readahead, Work on_gone = [] {})
      : find_(std::move(find)),
        cache_(cache),
        readahead_(readahead),
        on_gone_(std::move(on_gone)) {}

  Reply answer(const of_server::Get& get);
  // `cursor` is set if the scan has more pages here.
  Reply answer(const of_server::Scan& scan, std::uint64_t& cursor);
  // Makes that scan's next page, while its last is on the way.
  void read_ahead(std::uint64_t cursor);
  // So that they do not keep a memtable that has been flushed.
  void drop_cursors();

 private:
  struct Page : of_server::Page {
    Bulk cells;
    bool is_last = true;
  };
  struct Cursor {
    std::mutex mutex;
    std::unique_ptr<TabletReader> reader;
    std::deque<RowRange> ranges;       // those that are left, within the tablet
    std::optional<std::string> after;  // the row that follows them
    const Cell* cell = nullptr;        // the next to send
    std::uint64_t most_rows = 0;
    std::uint64_t page_size = 0;
    std::optional<Page> ahead;
    std::exception_ptr failure;  // of that

    void advance();
    Page make_page();
  };
  struct Kept {
    std::shared_ptr<Cursor> cursor;
    bool is_in_row = false;
    double used_at = steady_seconds();
  };

  Reply guarded(const std::function<Reply()>& work);
  std::shared_ptr<Cursor> open_cursor(const of_server::Scan& scan);
  std::uint64_t keep(Kept kept);

  const FindView find_;
  SstableCache& cache_;
  const std::size_t readahead_;
  const Work on_gone_;
  std::mutex mutex_;
  std::map<std::uint64_t, Kept> cursors_;
  std::uint64_t last_cursor_ = random_number() / 2;
};

}  // namespace mr::detail::tables
