#pragma once

#include "table/tablet/family_reader.hpp"

namespace mr::detail::tables {

// Turns changes that depend on what the row holds into plain sets and deletes, which a log can
// replay with no reading. They are empty if what was expected does not hold. Throws a refusal for
// an add to what is no counter.
std::string resolve_changes(TabletView view, const Mutation& mutation, Timestamp time,
                            SstableCache& cache, Outcome& outcome);

}  // namespace mr::detail::tables
