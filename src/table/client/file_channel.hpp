#pragma once

#include "table/server/read_service.hpp"

namespace mr::detail::tables {

// Stands in for all ranks, and answers a client's reads from the database's files. So a database
// can be read with no launch, also while one writes to it. Any thread may call.
class FileChannel final : public RpcChannel {
 public:
  explicit FileChannel(Directory directory);

  void call_method(Rank rank, Method method, std::string request, Bulk bulk, Respond then) override;
  bool is_lost(Rank /*rank*/) override { return false; }

 private:
  // Which records of a server's logs each of its tablets has: the log's number, and an offset.
  using LogIndex = std::map<TabletKey, std::vector<std::pair<std::size_t, std::uint64_t>>>;

  Reply answer(Method method, const std::string& request);
  of_server::Locate::Answer locate(const of_server::Locate& request) const;
  std::optional<TabletView> view(const std::string& table, std::string_view row);
  void replay(ServerId owner, const TabletState& tablet, MemTable& memtable);
  void read_manifest();

  const Directory directory_;
  Catalog catalog_;
  std::map<ServerId, LogIndex> indexes_;
  std::optional<TabletView> last_view_;
  const std::shared_ptr<SstableCache> cache_;
  ReadService reads_;
  Executor thread_{false};  // to which all of the above belongs
};

}  // namespace mr::detail::tables
