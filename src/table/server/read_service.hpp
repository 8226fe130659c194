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
  Reply answer(const of_server::Scan& scan);
  // So that they do not keep a memtable that has been flushed.
  void drop_cursors();

 private:
  struct Cursor {
    std::unique_ptr<TabletReader> reader;
    std::deque<RowRange> ranges;       // those that are left, within the tablet
    std::optional<std::string> after;  // the row that follows them
    const Cell* cell = nullptr;        // the next to send
    double used_at = 0;

    void advance();
  };

  Reply guarded(const std::function<Reply()>& work);
  std::optional<Cursor> open_cursor(const of_server::Scan& scan);
  std::uint64_t keep(Cursor cursor);

  const FindView find_;
  SstableCache& cache_;
  const std::size_t readahead_;
  const Work on_gone_;
  std::mutex mutex_;
  std::map<std::uint64_t, Cursor> cursors_;
  std::uint64_t last_cursor_ = random_number() / 2;
};

}  // namespace mr::detail::tables
