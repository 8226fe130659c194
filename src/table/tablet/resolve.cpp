#include "table/tablet/resolve.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail::tables {

std::string resolve_changes(TabletView view, const Mutation& mutation, Timestamp time,
                            SstableCache& cache, Outcome& outcome) {
  using Kind = Change::Kind;
  // A change sees those before it in the mutation, and they may yet all be refused.
  const auto so_far = std::make_shared<MemTable>(UINT64_MAX / 2);
  view.memtables.push_back(so_far);
  std::string resolved;
  const auto make = [&](const Change& change) {
    const std::size_t before = resolved.size();
    change.append_to(resolved);
    so_far->apply(*view.schema, {0, mutation.row, std::string_view(resolved).substr(before)}, time);
  };
  const RowRange row = RowRange::of_row(mutation.row);
  const auto read_column = [&](const Change& change) {
    std::string qualifier;
    append_key_text(qualifier, change.qualifier());
    FamilyReader reader(view, {&view.schema->family_of(change.column), {qualifier}}, cache, {true});
    reader.seek(row.start, row.end);
    return reader;
  };

  outcome = {};
  for (FieldReader fields(mutation.changes); !fields.done();) {
    const Change change = Change::read(fields);
    if (change.kind == Kind::expect || change.kind == Kind::expect_absent) {
      const FamilyReader newest = read_column(change);
      outcome.applied = change.kind == Kind::expect
                            ? !newest.done() && newest.entry().value == change.value
                            : newest.done();
      if (!outcome.applied) return {};
      continue;
    }
    if (change.kind == Kind::add) {
      const FamilyReader newest = read_column(change);
      const std::int64_t before =
          newest.done() ? 0 : Cell{mutation.row, change.column, 0, newest.entry().value}.counter();
      if (__builtin_add_overflow(before, change.time, &outcome.counter))
        refuse("the counter " + excerpt(change.column) + " of the row " + excerpt(mutation.row) +
               " would overflow");
      make({Kind::set, change.column, std::max(time, newest.done() ? 0 : newest.time()),
            counter_bytes(outcome.counter)});
      continue;
    }
    // Versions that the limit has pushed out may still be stored, and this delete would uncover
    // them.
    const std::uint32_t limit = change.kind == Kind::delete_column && change.time > 0
                                    ? view.schema->family_of(change.column).rules.versions
                                    : 0;
    if (limit != 0) {
      FamilyReader version = read_column(change);
      for (std::uint32_t passed = 1; passed < limit && !version.done(); ++passed) version.next();
      if (!version.done()) make({Kind::delete_column, change.column, 0, to_bytes(version.time())});
    }
    make(change);
  }
  return resolved;
}

}  // namespace mr::detail::tables
