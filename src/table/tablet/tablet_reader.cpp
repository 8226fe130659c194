#include "table/tablet/tablet_reader.hpp"

#include "base/errors.hpp"

namespace mr::detail::tables {
namespace {

std::shared_ptr<const re2::RE2> compile_qualifier(const std::string& pattern) {
  re2::RE2::Options options(re2::RE2::Latin1);
  options.set_dot_nl(true);
  options.set_log_errors(false);
  auto compiled = std::make_shared<const re2::RE2>(pattern, options);
  if (!compiled->ok()) refuse("the qualifier's pattern is wrong: " + compiled->error());
  return compiled;
}

}  // namespace

std::vector<FamilyQuery> queries_for(const Schema& schema, const Filter& filter,
                                     const std::string& role) {
  if (filter.versions == 0) refuse("a filter needs at least 1 version");
  for (const std::string& column : filter.columns) {
    const FamilySchema& family = schema.at(std::string_view(column).substr(0, column.find(':')));
    if (!family.lets_read(role)) schema.deny(role, "read", family);
  }
  const auto pattern = filter.qualifier ? compile_qualifier(*filter.qualifier) : nullptr;
  std::vector<FamilyQuery> queries;
  for (const FamilySchema& family : schema.families) {
    const std::string& name = family.rules.name;
    FamilyQuery query{&family, {}, pattern, filter.from, filter.until, filter.versions};
    bool whole = filter.columns.empty() && family.lets_read(role);
    for (const std::string_view column : filter.columns) {
      whole |= column == name;
      if (column.find(':') != name.size() || !column.starts_with(name)) continue;
      std::string encoded;
      append_key_text(encoded, column.substr(name.size() + 1));
      query.qualifiers.insert(std::move(encoded));
    }
    if (whole) query.qualifiers.clear();
    if (whole || !query.qualifiers.empty()) queries.push_back(std::move(query));
  }
  if (queries.empty()) schema.deny(role, "read", schema.families.at(0));
  return queries;
}

TabletReader::TabletReader(TabletView view, const Filter& filter, const std::string& role,
                           SstableCache& cache, ReadMode mode)
    : view_(std::move(view)) {
  mode.readahead =
      std::min(ReadMode{}.readahead, mode.readahead / (view_.state->sstables.size() + 1));
  std::vector<FamilyQuery> queries = queries_for(*view_.schema, filter, role);
  families_.reserve(queries.size());
  for (FamilyQuery& query : queries) families_.emplace_back(view_, std::move(query), cache, mode);
}

void TabletReader::seek(std::string_view start, std::string_view end) {
  for (FamilyReader& family : families_) family.seek(start, end);
  current_ = nullptr;
  row_.clear();
}

const Cell* TabletReader::next() {
  if (current_ != nullptr) current_->next();
  starts_row_ = false;
  if (current_ == nullptr || current_->done() || current_->row() != row_) {
    current_ = nullptr;
    for (FamilyReader& family : families_) {
      if (!family.done() && (current_ == nullptr || family.row() < current_->row()))
        current_ = &family;
    }
    if (current_ == nullptr) return nullptr;
    starts_row_ = current_->row() != row_;
    if (starts_row_) row_ = current_->row();
  }
  cell_ = {row_, current_->column(), current_->time(), current_->entry().value};
  return &cell_;
}

}  // namespace mr::detail::tables
