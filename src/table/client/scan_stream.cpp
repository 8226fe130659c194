#include "table/client/scan_stream.hpp"

#include <numeric>

#include "base/buffer.hpp"
#include "base/text.hpp"

namespace mr::detail::tables {
namespace {

constexpr std::size_t first_page_size = 64 * KiB;
constexpr std::size_t usual_page_size = 1 * MiB;
constexpr std::size_t ranges_in_a_request = 256;
constexpr std::size_t rows_in_a_get = 256;
constexpr std::size_t gets_in_flight = 64;

std::deque<RowRange> in_order_and_apart(std::vector<RowRange> ranges) {
  std::ranges::sort(ranges, {}, &RowRange::start);
  std::deque<RowRange> merged;
  for (RowRange& range : ranges) {
    if (!range.contains(range.start)) continue;
    if (merged.empty() || !merged.back().contains(range.start)) {
      merged.push_back(std::move(range));
    } else if (range.end.empty() || !merged.back().contains(range.end)) {
      merged.back().end = std::move(range.end);
    }
  }
  return merged;
}

Row scan_row(const std::shared_ptr<Client>& client, const of_server::Query& query,
             std::string_view row) {
  const auto cells = std::make_shared<std::string>();
  ScanStream scan(client, query, {RowRange::of_row(row)}, 0);
  while (const Cell* const cell = scan.next()) append_cell(*cells, *cell, cells->empty());
  return to_row(cells, *cells);
}

}  // namespace

ScanStream::ScanStream(std::shared_ptr<Client> client, of_server::Query query,
                       std::vector<RowRange> ranges, std::uint64_t limit)
    : client_(std::move(client)),
      request_{.query = std::move(query), .most_rows = limit, .page_size = first_page_size},
      ranges_(in_order_and_apart(std::move(ranges))),
      rows_left_(limit == 0 ? UINT64_MAX : limit) {}

const Cell* ScanStream::next() {
  while (cells_.done()) {
    if (ranges_.empty() || (rows_left_ == 0 && !given_)) return nullptr;
    take_page();
  }
  if (!read_cell(cells_, cell_)) return &cell_;
  if (rows_left_ > 0) return --rows_left_, &cell_;
  ranges_.clear();
  cells_ = FieldReader();
  return nullptr;
}

void ScanStream::ask(Patience& patience) {
  const std::string_view row = ranges_.front().start;
  asked_ = client_->group(request_.query.table, {&row, 1}, patience).at(0).tablet;
  request_.ranges.assign(
      ranges_.begin(),
      ranges_.begin() + static_cast<std::ptrdiff_t>(std::min(ranges_in_a_request, ranges_.size())));
  reply_ = client_->channel().start(asked_.rank.value_or(0), request_);
}

void ScanStream::take_page() {
  Patience patience(*client_);
  Reply reply;
  do {
    if (reply.fault == Fault::unreachable) client_->forget(request_.query.table, asked_);
    if (reply.fault) patience.pause(reply);
    if (!reply_.valid()) ask(patience);
    reply = patience.await(std::move(reply_));
  } while (reply.fault);
  const auto page = reply.as<of_server::Page>();
  if (cell_.row.data() != row_.data()) cell_.row = row_.assign(cell_.row);
  page_ = reply.bulk ? reply.bulk : std::make_shared<const std::string>();

  std::string_view bytes = *page_;
  if (given_ && !page.continues) repeated_.emplace();
  if (repeated_) pass_over_repeated(bytes, page.open_row == 0U);
  if (!page.open_row) {
    given_.reset();
  } else if (given_ && *page.next == row_) {
    given_->add(bytes);
  } else {
    given_.emplace().add(std::string_view(*page_).substr(*page.open_row));
  }
  cells_ = FieldReader(bytes);

  while (!ranges_.empty() &&
         (!page.next || (!ranges_.front().end.empty() && ranges_.front().end <= *page.next)))
    ranges_.pop_front();
  if (ranges_.empty() || !page.next) return;
  ranges_.front().start = std::max(ranges_.front().start, *page.next);
  request_.cursor = page.cursor;
  request_.page_size = std::min<std::uint64_t>(2 * request_.page_size, usual_page_size);
  if (request_.most_rows == 0) ask(patience);
}

// If the row now starts with just what has been given of it, the rest fits that.
void ScanStream::pass_over_repeated(std::string_view& bytes, bool row_goes_on) {
  if (!given_ || !repeated_) return;
  const std::string_view again = bytes.substr(0, given_->size - repeated_->size);
  repeated_->add(again);
  bytes.remove_prefix(again.size());
  if (repeated_->size < given_->size && row_goes_on) return;
  if (repeated_->size < given_->size || repeated_->sum.value() != given_->sum.value()) {
    ranges_.clear();
    throw Error(Status::failed,
                "the large row " + excerpt(row_) +
                    " changed while it was scanned, and its tablet moved; scan it again");
  }
  repeated_.reset();
}

std::vector<Row> get_rows(const std::shared_ptr<Client>& client, const of_server::Query& query,
                          std::span<const std::string_view> rows) {
  struct Asked {
    TabletLocation tablet;
    std::vector<std::uint32_t> members;
    std::future<Reply> reply;
  };
  std::ranges::for_each(rows, require_row_key);
  std::vector<Row> found(rows.size());
  std::vector<std::uint32_t> left(rows.size());
  std::iota(left.begin(), left.end(), 0);
  for (Patience patience(*client); !left.empty();) {
    // In order, so that neighbours share their blocks.
    std::ranges::sort(left, {}, [&](std::uint32_t index) { return rows[index]; });
    const std::vector<std::uint32_t> wanted = std::exchange(left, {});
    std::vector<std::string_view> keys(wanted.size());
    std::ranges::transform(wanted, keys.begin(), [&](std::uint32_t index) { return rows[index]; });

    std::deque<Asked> asked;
    Reply failure;
    const auto take_first = [&] {
      auto [tablet, members, coming] = std::move(asked.front());
      asked.pop_front();
      const Reply reply = patience.await(std::move(coming));
      std::size_t taken = 0;
      if (reply.fault) {
        if (reply.fault == Fault::unreachable) client->forget(query.table, tablet);
        if (!failure.fault || reply.fault != Fault::unreachable) failure = reply;
      } else {
        FieldReader cells(reply.bulk ? *reply.bulk : std::string_view());
        for (const std::uint32_t size : reply.as<of_server::Get::Answer>())
          found[members[taken++]] = to_row(reply.bulk, cells.bytes(size));
        if (taken == 0) found[members[taken++]] = scan_row(client, query, rows[members[0]]);
        patience.renew();
      }
      left.insert(left.end(), members.begin() + static_cast<std::ptrdiff_t>(taken), members.end());
    };
    for (const Client::Group& group : client->group(query.table, keys, patience)) {
      for (std::size_t first = 0; first < group.members.size(); first += rows_in_a_get) {
        Asked& next = asked.emplace_back(Asked{group.tablet});
        of_server::Get get{query};
        for (std::size_t at = first; at < std::min(first + rows_in_a_get, group.members.size());
             ++at) {
          next.members.push_back(wanted[group.members[at]]);
          put_text(get.rows, keys[group.members[at]]);
        }
        next.reply = client->channel().start(group.tablet.rank.value_or(0), get);
        if (asked.size() == gets_in_flight) take_first();
      }
    }
    while (!asked.empty()) take_first();
    if (failure.fault) patience.pause(failure);
  }
  return found;
}

}  // namespace mr::detail::tables
