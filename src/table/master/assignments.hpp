#pragma once

#include "table/protocol.hpp"

namespace mr::detail::tables {

// Which server has which tablet, and what each is to do next. It turns the servers' requests and
// deaths into edits, with no files, MPI or clock.
class Assignments {
 public:
  using Apply = std::function<void(Edit)>;
  // What an operation needs of its table's servers.
  struct Demand {
    std::string table;
    std::uint64_t compaction = 0;
    bool major = false;
    bool paused = false;
    bool unloaded = false;
  };

  // `apply` must change the catalog.
  Assignments(const Catalog& catalog, Apply apply);

  // All others are dead.
  void set_servers(std::map<ServerId, Rank> alive);
  const std::map<ServerId, Rank>& servers() const { return servers_; }
  void set_demand(Demand demand);
  bool is_met() const;
  // Finds servers for tablets and for the logs of the dead. Its cost grows with the catalog.
  void plan();

  // These two throw ServiceError.
  of_master::Orders orders(const of_master::GetOrders& request);
  void commit(of_master::Commit commit);

  // Whether plan() has anything new to go on.
  bool changed = true;
  std::set<ServerId> unaware;  // of their latest orders

 private:
  void apply(Edit edit);
  void remove_server(ServerId server, Edit& edit);

  const Catalog& catalog_;
  const Apply apply_;
  std::map<ServerId, Rank> servers_;
  std::set<ServerId> left_;
  std::map<ServerId, std::set<TabletKey>> owned_;
  std::set<TabletKey> leaving_;
  std::map<ServerId, ServerId> recoverers_;  // by dead server
  Demand demand_;
};

}  // namespace mr::detail::tables
