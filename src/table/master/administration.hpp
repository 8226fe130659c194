// What each of the master's operations does to the catalog. These use no files, MPI or clock.
#pragma once

#include "table/protocol.hpp"

namespace mr::detail::tables {

struct OperationPlan {
  Edit edit;
  bool compacts = false;  // the table first
  bool pauses = false;    // its writes, meanwhile
  bool unloads = false;   // no server may have its tablets when the edit is made
};

// Refuses what cannot be done. The edit holds only until the catalog changes.
OperationPlan plan_operation(const Catalog& catalog, const of_master::Administer& request,
                             std::uint64_t launch, Timestamp now);

// What the role may read of it. Refuses if that is nothing.
Schema readable_schema(Schema schema, const std::string& role);

}  // namespace mr::detail::tables
