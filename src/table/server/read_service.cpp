#include "table/server/read_service.hpp"

namespace mr::detail::tables {
namespace {

// A message ends inside a row only past this size.
constexpr std::size_t largest_page = 4 * MiB;
constexpr std::size_t most_cursors = 16;
constexpr double cursor_seconds = 60;

}  // namespace

// A compaction may have replaced the file, and another try then finds the new one.
Reply ReadService::guarded(const std::function<Reply()>& work) {
  return Reply::of([&]() -> Reply {
    try {
      return work();
    } catch (const IoError& error) {
      if (!error.is_gone()) throw;
      on_gone_();
      return {Fault::absent, error.what()};
    } catch (const ServiceError& error) {
      if (error.fault() != Fault::absent) throw;
      return {Fault::absent, error.what()};
    }
  });
}

Reply ReadService::answer(const of_server::Get& get) {
  const std::string_view rows = get.rows;
  return guarded([&]() -> Reply {
    auto view = find_(get.query.table, FieldReader(rows).text());
    if (!view) return elsewhere();
    TabletReader reader(std::move(*view), get.query.filter, get.query.role, cache_,
                        {true, readahead_});
    auto cells = empty_bulk(0);
    of_server::Get::Answer sizes;
    std::string end;
    for (FieldReader fields(rows); !fields.done() && cells->size() < largest_page;) {
      const std::string_view row = fields.text();
      if (!reader.view().state->rows.contains(row)) return elsewhere();
      const std::size_t before = cells->size();
      reader.seek(row, end.assign(row).append(1, '\0'));
      while (const Cell* const cell = reader.next()) {
        if (cells->size() - before > largest_page) {
          cells->resize(before);
          return {{}, to_bytes(sizes), cells};
        }
        append_cell(*cells, *cell, reader.starts_row());
      }
      // The others are likely to be as large as the first.
      if (sizes.empty() && !fields.done()) {
        const Bulk first = cells;
        cells =
            empty_bulk(std::min(largest_page, first->size() * (rows.size() / (row.size() + 1))));
        *cells += *first;
      }
      sizes.push_back(static_cast<std::uint32_t>(cells->size() - before));
    }
    return {{}, to_bytes(sizes), cells};
  });
}

void ReadService::Cursor::advance() {
  while ((cell = reader->next()) == nullptr && !ranges.empty()) {
    reader->seek(ranges.front().start, ranges.front().end);
    ranges.pop_front();
  }
}

ReadService::Page ReadService::Cursor::make_page() {
  const auto cells = empty_bulk(most_rows == 0 && cell != nullptr ? page_size + 16 * KiB : 0);
  std::size_t row_start = 0;
  for (std::uint64_t rows = 0; cell != nullptr; advance()) {
    const bool starts_row = reader->starts_row();
    if (starts_row && (cells->size() >= page_size || (most_rows != 0 && rows++ == most_rows)))
      return {{std::string(cell->row)}, cells, false};
    if (starts_row) row_start = cells->size();
    if (cells->size() - row_start >= largest_page)
      return {{.next = std::string(cell->row), .open_row = static_cast<std::uint32_t>(row_start)},
              cells,
              false};
    append_cell(*cells, *cell, starts_row);
  }
  return {{after}, cells};
}

std::shared_ptr<ReadService::Cursor> ReadService::open_cursor(const of_server::Scan& scan) {
  auto view = find_(scan.query.table, scan.ranges.at(0).start);
  if (!view) return nullptr;
  auto cursor = std::make_shared<Cursor>();
  for (const RowRange& range : scan.ranges) {
    if (auto own = intersection(range, view->state->rows))
      cursor->ranges.push_back(std::move(*own));
  }
  if (!cursor->ranges.back().end.empty()) cursor->after = cursor->ranges.back().end;
  cursor->most_rows = scan.most_rows;
  // A long scan would push out of the cache all that is read often.
  cursor->reader =
      std::make_unique<TabletReader>(std::move(*view), scan.query.filter, scan.query.role, cache_,
                                     ReadMode{scan.most_rows != 0, readahead_});
  cursor->advance();
  return cursor;
}

Reply ReadService::answer(const of_server::Scan& scan, std::uint64_t& cursor) {
  return guarded([&]() -> Reply {
    std::unique_lock lock(mutex_);
    const auto kept = cursors_.extract(scan.cursor);
    lock.unlock();
    const auto own = kept ? kept.mapped().cursor : open_cursor(scan);
    if (!own) return elsewhere();
    const std::lock_guard reading(own->mutex);
    if (own->failure) std::rethrow_exception(own->failure);
    own->page_size = scan.page_size;
    Page page = own->ahead ? std::move(*own->ahead) : own->make_page();
    own->ahead.reset();
    page.continues = !kept.empty();
    if (!page.is_last) page.cursor = cursor = keep({own, page.open_row.has_value()});
    return {{}, to_bytes<of_server::Page>(page), page.cells};
  });
}

void ReadService::read_ahead(std::uint64_t cursor) {
  std::unique_lock lock(mutex_);
  const auto kept = cursors_.find(cursor);
  if (kept == cursors_.end()) return;
  const auto own = kept->second.cursor;
  lock.unlock();
  const std::lock_guard reading(own->mutex);
  if (own->ahead || own->failure || own->most_rows != 0 || own->page_size > readahead_) return;
  try {
    own->ahead = own->make_page();
  } catch (...) {
    own->failure = std::current_exception();
  }
}

// Between two rows a scan can go on as well without its cursor, so those go first.
std::uint64_t ReadService::keep(Kept kept) {
  const std::lock_guard lock(mutex_);
  if (cursors_.size() == most_cursors) {
    const auto spare =
        std::ranges::find_if(cursors_, [](auto& each) { return !each.second.is_in_row; });
    cursors_.erase(spare != cursors_.end() ? spare : cursors_.begin());
  }
  cursors_.emplace(++last_cursor_, std::move(kept));
  return last_cursor_;
}

void ReadService::drop_cursors() {
  const std::lock_guard lock(mutex_);
  std::erase_if(cursors_, [now = steady_seconds()](const auto& each) {
    return !each.second.is_in_row || now - each.second.used_at > cursor_seconds;
  });
}

}  // namespace mr::detail::tables
