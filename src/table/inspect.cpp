#include "table/inspect.hpp"

#include <fmt/format.h>

#include "base/stop.hpp"
#include "base/text.hpp"
#include "table/files/manifest.hpp"
#include "table/mount.hpp"
#include "table/tablet/log_record.hpp"
#include "table/tablet/sstable.hpp"

namespace mr::detail::tables {
namespace {

void count_logs(const Directory& directory, const ServerState& server, TableUse& use) {
  std::vector<LogReader> logs;
  for (const std::string& name : server.logs) logs.emplace_back(directory.log(name));
  const auto count = [&](const LogRecord& head, const Mutation& mutation, Timestamp /*time*/) {
    for (FieldReader fields(mutation.changes); head.table == use.schema.name && !fields.done();) {
      const Change change = Change::read(fields);
      if (const FamilySchema* const family =
              use.schema.find(change.column.substr(0, change.column.find(':')))) {
        use.families[family - use.schema.families.data()].memtable_bytes +=
            mutation.row.size() + change.column.size() + sizeof change.time + change.value.size();
      }
    }
  };
  std::string record;
  for (LogReader& log : logs) {
    while (log.next(record)) for_each_mutation(record, count);
  }
}

void check_tablets(const Catalog& catalog, const Schema& schema, CheckResult& result) {
  std::optional<std::string> next = "";
  bool is_sound = true;
  for (const auto& [key, tablet] : of_table(catalog.tablets, schema.name)) {
    is_sound &= next == tablet.rows.start && key == tablet.key();
    next = tablet.rows.end.empty() ? std::nullopt : std::optional(tablet.rows.end);
    for (const Sstable& sstable : tablet.sstables) {
      is_sound &= tablet.rows.contains(sstable.rows.start) &&
                  std::ranges::count(schema.families, sstable.family, &FamilySchema::id) == 1;
    }
  }
  if (!is_sound || next)
    result.problems.push_back("the manifest's tablets of " + quote(schema.name) +
                              " do not fit together");
}

}  // namespace

TableUse describe_table(const Directory& directory, const std::string& table) {
  const Catalog catalog = Manifest::read(directory.metadata);
  TableUse use{catalog.schema(table)};
  for (const FamilySchema& family : use.schema.families) use.families.push_back({family});
  std::set<std::pair<std::string_view, std::uint64_t>> seen;
  for (const auto& [key, tablet] : of_table(catalog.tablets, table)) {
    ++use.tablets;
    for (const Sstable& sstable : tablet.sstables) {
      if (!seen.emplace(sstable.file, sstable.offset).second) continue;
      FamilyUse& family = *std::ranges::find(use.families, sstable.family,
                                             [](auto& each) { return each.schema.id; });
      ++family.sstables;
      family.disk_bytes += sstable.size;
      family.index_bytes += sstable.index_size;
    }
  }
  std::set<ServerId> servers;
  for (const auto& [key, owner] : of_table(catalog.owners, table)) servers.insert(owner);
  use.servers = servers.size();
  for (const ServerId server : servers) {
    try {
      count_logs(directory, catalog.servers.at(server), use);
    } catch (const IoError& error) {
      if (!error.is_gone()) throw;  // it has just been flushed
    }
  }
  return use;
}

CheckResult check_database(const Directory& directory, const Catalog& catalog, std::uint32_t share,
                           std::uint32_t shares) {
  CheckResult result;
  // By a checksum, since the ranks may have read the manifest at different moments.
  const auto is_ours = [&](const std::string& name) { return checksum(name) % shares == share; };
  // A running launch may remove a file, but only once the manifest no longer names it.
  std::optional<std::string> later_catalog;
  const auto passes = [&](const std::string& name, const std::string& path,
                          const std::function<void()>& verify) {
    if (stop_request() != StopRequest::no) throw Error(Status::stopped, "stopped on a signal");
    const Reply reply = Reply::of(verify);
    if (!reply.fault) return true;
    const auto is_named = [&] {
      return !later_catalog || later_catalog->find(name) != std::string::npos;
    };
    if (!exists(path) && is_named()) later_catalog = to_bytes(Manifest::read(directory.metadata));
    if (is_named()) result.problems.push_back(reply.bytes);
    return !is_named();
  };

  for (const auto& [name, schema] : catalog.tables)
    is_ours(name) ? check_tablets(catalog, schema, result) : void();
  for (const auto& [id, server] : catalog.servers) {
    for (const std::string& name : server.logs) {
      std::uint64_t good = 0;
      const auto read = [&] {
        LogReader log(directory.log(name));
        for (std::string record; good = log.offset(), log.next(record);)
          result.bytes += record.size();
      };
      if (is_ours(name) && !passes(name, directory.log(name), read)) result.bad_logs[name] = good;
    }
  }
  const auto cache = SstableCache::make(directory, 0, 0);
  std::set<std::pair<std::string_view, std::uint64_t>> seen;
  for (const auto& [key, tablet] : catalog.tablets) {
    for (const Sstable& sstable : tablet.sstables) {
      if (!is_ours(sstable.file) || !seen.emplace(sstable.file, sstable.offset).second) continue;
      ++result.sstables;
      result.bytes += sstable.size;
      if (!passes(sstable.file, directory.data(sstable.file),
                  [&] { cache->open(sstable)->verify(); }))
        result.bad_sstables.push_back(sstable);
    }
  }
  for (const auto& [key, job] : catalog.jobs) {
    for (const std::string& file : job.files) {
      if (is_ours(file))
        passes(file, directory.data(file), [&] { status_of(directory.data(file)); });
    }
  }
  return result;
}

CheckResult drop_damaged(const Directory& directory, double timeout) {
  const auto lease = claim_database(directory, timeout);
  const Reply was_whole = Reply::of([&] { Manifest::read(directory.metadata); });
  Manifest manifest(
      directory.metadata, lease->directory(), [] { return true; }, true);
  CheckResult result = check_database(directory, manifest.catalog(), 0, 1);
  if (was_whole.fault) result.problems.push_back(was_whole.bytes);

  Edit edit;
  edit.totals.emplace(manifest.catalog().totals).tidy = false;
  const auto is_bad = [&](const Sstable& sstable) {
    return std::ranges::any_of(result.bad_sstables,
                               [&](const Sstable& bad) { return bad.is(sstable); });
  };
  for (const auto& [key, tablet] : manifest.catalog().tablets) {
    if (std::ranges::none_of(tablet.sstables, is_bad)) continue;
    std::erase_if(edit.tablets[key].emplace(tablet).sstables, is_bad);
    // To load it again may be the repair.
    edit.tables[tablet.table].emplace(manifest.catalog().schema(tablet.table)).last_load = 0;
    result.problems.push_back(
        fmt::format("cells of the table {}, in the rows from {} to {}", quote(tablet.table),
                    tablet.rows.start.empty() ? "its start" : excerpt(tablet.rows.start),
                    tablet.rows.end.empty() ? "its end" : excerpt(tablet.rows.end)));
  }
  for (const auto& [name, good] : result.bad_logs) {
    const std::string path = directory.log(name);
    const std::string staged = join(lease->directory(), name);
    good == 0 ? void(LogWriter(staged)) : write_synced(staged, read_file(path).substr(0, good));
    rename_path(staged, path);
    sync_directory(directory.log());
  }
  manifest.apply(std::move(edit));
  manifest.sync();
  return result;
}

}  // namespace mr::detail::tables
