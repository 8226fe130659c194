#include "table/tablet/sstable.hpp"

#include "base/errors.hpp"

namespace mr::detail::tables {

#if MR_TABLES

void require_tables_built() {}

#else

void require_tables_built() {
  refuse("this build has no tables, which need LevelDB; build with -DMR_TABLES=ON");
}

std::unique_ptr<SstableWriter> SstableWriter::make(File&, std::uint64_t, const Schema&,
                                                   const FamilySchema&) {
  return require_tables_built(), nullptr;
}

std::shared_ptr<SstableCache> SstableCache::make(Directory, std::size_t, std::size_t) {
  return require_tables_built(), nullptr;
}

#endif

}  // namespace mr::detail::tables
