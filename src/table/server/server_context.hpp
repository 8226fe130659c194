#pragma once

#include "lock/lock_session.hpp"
#include "table/server/master_link.hpp"
#include "table/server/tablet_set.hpp"

namespace mr::detail::tables {

// How a server's --memory is shared out. The rest is for messages, cursors and compactions.
struct ServerBudget {
  static constexpr std::uint64_t minimum = 4 * MiB;
  std::uint64_t total = minimum;

  // There are two. More would only make a dead server's tablets wait longer.
  std::size_t memtable() const { return std::min<std::uint64_t>(total / 5, 128 * MiB); }
  std::size_t indexes() const { return total / 8; }
  std::size_t blocks() const { return total * 5 / 8 - 2 * memtable(); }
  std::size_t waiting_writes() const { return std::min<std::uint64_t>(total / 16, 32 * MiB); }
  std::size_t readahead() const { return total / 128; }  // of one cursor
};

// What the parts of one tablet server share.
struct ServerContext {
  const Launch& launch;
  const locks::LockSession& session;
  MasterLink master;
  // Runs work whose failure ends all writing here, and returns how it ended.
  std::function<Reply(const Work&)> attempt;
  const ServerBudget budget{launch.memory};
  const std::shared_ptr<SstableCache> cache =
      SstableCache::make(launch.directory, budget.indexes(), budget.blocks());
  TabletSet tablets{};
  std::atomic<std::uint64_t> files{0};  // that it has named

  NewFiles new_files() { return {launch.directory, master.server(), files}; }
};

}  // namespace mr::detail::tables
