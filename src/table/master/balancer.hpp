#pragma once

#include "table/protocol.hpp"

namespace mr::detail::tables {

struct Moves {
  std::map<TabletKey, ServerId> assigned;
  std::vector<TabletKey> released;  // their servers are to give them up
};

// Gives a server to each tablet that has none, and takes tablets from servers that have more than
// their share. Each table is spread by itself, since one that is in use is in use all over. Tablets
// in `leaving` count as gone, and those of the table `unloaded` get no server.
Moves balance(const Catalog& catalog, const std::map<ServerId, Rank>& servers,
              const std::set<TabletKey>& leaving, const std::string& unloaded);

}  // namespace mr::detail::tables
