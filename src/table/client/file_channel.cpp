#include "table/client/file_channel.hpp"

#include "table/files/manifest.hpp"
#include "table/tablet/log_record.hpp"

namespace mr::detail::tables {

FileChannel::FileChannel(Directory directory)
    : directory_(std::move(directory)),
      cache_(SstableCache::make(directory_, 32 * MiB, 16 * MiB)),
      reads_(std::bind_front(&FileChannel::view, this), *cache_, 4 * MiB,
             [this] { read_manifest(); }) {
  read_manifest();
}

void FileChannel::read_manifest() {
  catalog_ = Manifest::read(directory_.metadata);
  indexes_.clear();
  last_view_.reset();
}

void FileChannel::call_method(Rank /*rank*/, Method method, std::string request, Bulk /*bulk*/,
                              Respond then) {
  thread_.run([=, this, request = std::move(request), then = std::move(then)] {
    then(Reply::of([&] { return answer(method, request); }));
  });
}

Reply FileChannel::answer(Method method, const std::string& request) {
  using namespace of_server;
  if (method == method_of<Get>()) return reads_.answer(from_bytes<Get>(request));
  if (std::uint64_t cursor = 0; method == method_of<Scan>())
    return reads_.answer(from_bytes<Scan>(request), cursor);
  if (method == method_of<Locate>()) return {{}, to_bytes(locate(from_bytes<Locate>(request)))};
  if (method == method_of<of_host::GetWhereabouts>())
    return {{}, to_bytes(of_host::Whereabouts{0, 0})};
  if (method != method_of<of_host::GetSchemas>()) refuse("this database is open only for reading");
  const std::string prefix = from_bytes<of_host::GetSchemas>(request).prefix;
  std::vector<Schema> schemas;
  for (const auto& [name, schema] : catalog_.tables) {
    if (name.starts_with(prefix)) schemas.push_back(schema);
  }
  return {{}, to_bytes(schemas)};
}

of_server::Locate::Answer FileChannel::locate(const of_server::Locate& request) const {
  if (!request.tablet) return {{"", {{}, 0}}};
  const std::size_t end = request.key.find('\0');
  const auto tablet =
      find_start(catalog_.tablets, request.key.substr(0, end), request.key.substr(end + 1));
  if (tablet == catalog_.tablets.end()) return {};
  return {{request.key, {tablet->second.rows, 0}}};
}

std::optional<TabletView> FileChannel::view(const std::string& table, std::string_view row) {
  const auto found = find_start(catalog_.tablets, table, row);
  if (found == catalog_.tablets.end()) return std::nullopt;
  if (last_view_ && last_view_->state->key() == found->first) {
    last_view_->now = wall_microseconds();
    return last_view_;
  }
  last_view_.reset();
  const auto memtable = std::make_shared<MemTable>();
  if (const auto owner = catalog_.owners.find(found->first); owner != catalog_.owners.end())
    replay(owner->second, found->second, *memtable);
  return last_view_ = TabletView{std::make_shared<const Schema>(catalog_.schema(table)),
                                 std::make_shared<const TabletState>(found->second),
                                 {memtable}};
}

// Only the first of a server's tablets needs its logs read whole.
void FileChannel::replay(ServerId owner, const TabletState& tablet, MemTable& memtable) {
  // All are opened first, since a flush removes them.
  std::vector<LogReader> logs;
  for (const std::string& name : catalog_.servers.at(owner).logs)
    logs.emplace_back(directory_.log(name));
  const bool is_indexed = indexes_.contains(owner);
  LogIndex index;
  std::string record;
  const auto take_record = [&](std::size_t log) {
    const std::pair place(log, logs[log].offset());
    if (!logs[log].next(record)) return false;
    for_each_mutation(record, [&](const LogRecord& head, const Mutation& mutation, Timestamp time) {
      const auto found = find_start(catalog_.tablets, head.table, mutation.row);
      // The manifest was read before the log, and may not know the table yet.
      if (found == catalog_.tablets.end()) return;
      if (auto& places = index[found->first]; places.empty() || places.back() != place)
        places.push_back(place);
      if (&found->second != &tablet) return;
      memtable.apply(catalog_.schema(tablet.table), mutation, time);
    });
    return true;
  };
  if (is_indexed) {
    for (const auto& [log, offset] : indexes_[owner][tablet.key()]) {
      logs[log].seek(offset);
      take_record(log);
    }
    return;
  }
  for (std::size_t log = 0; log < logs.size(); log += take_record(log) ? 0U : 1U) {
  }
  indexes_[owner] = std::move(index);
}

}  // namespace mr::detail::tables
