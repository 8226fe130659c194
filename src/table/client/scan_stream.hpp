#pragma once

#include <deque>

#include "table/client/client.hpp"

namespace mr::detail::tables {

// What has been given of a row that did not fit in a page.
struct OpenRow {
  RunningChecksum sum;
  std::uint64_t size = 0;

  void add(std::string_view bytes) {
    sum.add(bytes);
    size += bytes.size();
  }
};

// The cells of some ranges of a table, a page at a time. It asks for the next page while its caller
// reads this one. For one thread at a time.
class ScanStream {
 public:
  // With a `limit`, only so many rows.
  ScanStream(std::shared_ptr<Client> client, of_server::Query query, std::vector<RowRange> ranges,
             std::uint64_t limit);

  // Null at the end. It lasts until the next call.
  const Cell* next();

 private:
  void ask(Patience& patience);
  void take_page();
  void pass_over_repeated(std::string_view& bytes, bool row_goes_on);

  const std::shared_ptr<Client> client_;
  of_server::Scan request_;
  std::deque<RowRange> ranges_;  // what is left
  std::uint64_t rows_left_;
  TabletLocation asked_;
  std::future<Reply> reply_;

  Bulk page_;
  FieldReader cells_;
  Cell cell_;
  std::string row_;
  std::optional<OpenRow> given_;
  std::optional<OpenRow> repeated_;  // by a server that had to start that row again
};

// One for each of `rows`, in their order.
std::vector<Row> get_rows(const std::shared_ptr<Client>& client, const of_server::Query& query,
                          std::span<const std::string_view> rows);

}  // namespace mr::detail::tables
