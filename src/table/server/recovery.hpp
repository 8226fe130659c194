#pragma once

#include "table/server/server_context.hpp"

namespace mr::detail::tables {

// Seals a dead server's logs, and writes what they hold into new SSTables. Returns its tablets with
// those added.
std::vector<TabletState> recover_tablets(
    of_master::Recovery recovery, const std::map<std::string, of_master::TableOrders>& tables,
    ServerContext& context);

}  // namespace mr::detail::tables
